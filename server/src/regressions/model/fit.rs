//! Fits each stratum's baseline, and the sizes of steps at given positions.
//!
//! The cost of a term is its squared residual, up to a limit (the biweight loss of Fearnhead and
//! Rigaill, 2019). That cost has local minima, so the fit approaches it from least squares by way
//! of Huber's weights.

use std::ops::Range;

use super::median::{weighted_median, weighted_median_near};
use super::method::LARGEST_RESIDUAL;
use super::parents::Parents;
use super::terms::{Stratum, Term};

/// A round seldom moves a median by more than this many standard deviations.
const USUAL_MOVE: f32 = 0.1;

#[derive(Clone, Copy)]
enum Round {
    LeastSquares,
    Huber,
    DropWildValues,
}

impl Round {
    fn weight(self, residual: f32) -> f32 {
        match self {
            Self::LeastSquares => 1.0,
            Self::Huber => 1.0 / residual.abs().max(1.0),
            Self::DropWildValues => f32::from(residual.abs() < LARGEST_RESIDUAL as f32),
        }
    }
}

pub(super) struct Fit<'a> {
    pub(super) parents: &'a Parents,
    /// Ascending. The steps cut the tree into segments: segment 0 has the root, and segment `k + 1`
    /// begins at step `k`.
    pub(super) positions: Vec<u32>,
    /// The level of each segment. The first is 0.
    pub(super) levels: Vec<f64>,
    /// The segment of each position.
    segments: Vec<u32>,
    covariance: Vec<Vec<f64>>,
    /// For each term, in standard deviations.
    residuals: Vec<f32>,
    /// For each stratum, its median in the latest round.
    medians: Vec<Option<f32>>,
    pub(super) cost: f64,
}

pub(super) fn cost(term: &Term, residual: f64) -> f64 {
    f64::from(term.weight) * (residual * residual).min(LARGEST_RESIDUAL * LARGEST_RESIDUAL)
}

impl<'a> Fit<'a> {
    pub(super) fn new(strata: &[&Stratum], parents: &'a Parents, mut positions: Vec<u32>) -> Self {
        use Round::{DropWildValues, Huber, LeastSquares};
        positions.sort_unstable();
        positions.dedup();
        let mut segments = vec![0; parents.len()];
        for own in parents.positions() {
            segments[own as usize] = match positions.binary_search(&own) {
                Ok(step) => step as u32 + 1,
                Err(_) => segments[parents.of(own) as usize],
            };
        }
        let mut fit = Self {
            parents,
            segments,
            levels: vec![0.0; positions.len() + 1],
            positions,
            covariance: Vec::new(),
            residuals: vec![0.0; strata.iter().map(|one| one.len()).sum()],
            medians: vec![None; strata.len()],
            cost: 0.0,
        };
        if fit.positions.is_empty() {
            fit.find_baselines(strata);
        } else {
            for round in [LeastSquares, Huber, Huber] {
                fit.find_levels(strata, round);
                fit.find_baselines(strata);
            }
            let huber = (fit.levels.clone(), fit.covariance.clone());
            let errors: Vec<_> = (0..fit.positions.len())
                .map(|step| fit.standard_error(step))
                .collect();
            fit.find_levels(strata, DropWildValues);
            // Where a few values all disagree, dropping the wild ones leaves nothing to estimate from.
            let is_lost = |(step, error): (usize, &f64)| fit.standard_error(step) > 10.0 * error;
            if errors.iter().enumerate().any(is_lost) {
                (fit.levels, fit.covariance) = huber;
            } else {
                fit.find_baselines(strata);
            }
        }
        let of_stratum = |(stratum, residuals): (&Stratum, &[f32])| {
            let terms = stratum.terms().zip(residuals);
            let costs = terms.map(|((term, _), &residual)| cost(term, residual.into()));
            costs.sum::<f64>()
        };
        fit.cost = fit.residuals(strata).map(of_stratum).sum();
        fit
    }

    /// Each of the strata that were fitted, with the residuals of its terms.
    pub(super) fn residuals<'s>(
        &self,
        strata: &[&'s Stratum],
    ) -> impl Iterator<Item = (&'s Stratum, &[f32])> {
        with_ranges(strata).map(|(stratum, range)| (stratum, &self.residuals[range]))
    }

    /// As [`residuals`](Self::residuals), but only of the strata that can show a step.
    pub(super) fn comparable<'s>(
        &self,
        strata: &[&'s Stratum],
    ) -> impl Iterator<Item = (&'s Stratum, &[f32])> {
        let all = self.residuals(strata);
        all.filter(|(stratum, _)| stratum.has_several_positions())
    }

    pub(super) fn without(&self, strata: &[&Stratum], step: usize) -> Self {
        let mut positions = self.positions.clone();
        positions.remove(step);
        Self::new(strata, self.parents, positions)
    }

    /// The segment that a step leaves.
    pub(super) fn before(&self, step: usize) -> usize {
        self.segment(self.parents.of(self.positions[step]))
    }

    /// The steps that leave the segment that `step` begins.
    pub(super) fn next_steps(&self, step: usize) -> impl Iterator<Item = usize> {
        (step + 1..self.positions.len()).filter(move |&next| self.before(next) == step + 1)
    }

    pub(super) fn size(&self, step: usize) -> f64 {
        self.levels[step + 1] - self.levels[self.before(step)]
    }

    pub(super) fn standard_error(&self, step: usize) -> f64 {
        let of = &self.covariance;
        let [a, b] = [self.before(step), step + 1];
        (of[a][a] + of[b][b] - 2.0 * of[a][b]).max(0.0).sqrt()
    }

    pub(super) fn segment(&self, position: u32) -> usize {
        self.segments[position as usize] as usize
    }

    /// Sets the residuals. A baseline is the mean of the values that are near their median.
    fn find_baselines(&mut self, strata: &[&Stratum]) {
        let level = |&segment: &u32| self.levels[segment as usize] as f32;
        let levels: Vec<_> = self.segments.iter().map(level).collect();
        let unexplained =
            |term: &Term| term.value - (levels[term.to as usize] - levels[term.from as usize]);
        let mut values = Vec::new();
        for ((stratum, range), latest) in with_ranges(strata).zip(&mut self.medians) {
            // With one position, its residuals are the same in every round.
            if latest.is_some() && !stratum.has_several_positions() {
                continue;
            }
            let (of_singles, of_pairs) = self.residuals[range].split_at_mut(stratum.singles.len());
            values.clear();
            let singles = of_singles.iter_mut().zip(&stratum.singles);
            values.extend(singles.map(|(residual, term)| {
                *residual = unexplained(term);
                (*residual, term.weight)
            }));
            let median = match *latest {
                Some(guess) => weighted_median_near(&mut values, guess, USUAL_MOVE * stratum.noise),
                None => weighted_median(&mut values),
            };
            *latest = Some(median);
            let reach = LARGEST_RESIDUAL as f32 * stratum.noise;
            let near = values
                .iter()
                .filter(|(value, _)| (value - median).abs() < reach);
            let (sum, weight) = near.fold((0.0, 0.0), |(sum, all), (value, weight)| {
                (sum + weight * (value - median), all + weight)
            });
            let baseline = median + sum / f32::max(weight, f32::MIN_POSITIVE);
            for residual in of_singles {
                *residual = (*residual - baseline) / stratum.noise;
            }
            for (residual, term) in of_pairs.iter_mut().zip(&stratum.pairs) {
                *residual = unexplained(term) / stratum.pair_noise;
            }
        }
    }

    /// Weighted least squares, with the baselines eliminated by centring each stratum.
    fn find_levels(&mut self, strata: &[&Stratum], round: Round) {
        let count = self.levels.len();
        let mut matrix = vec![vec![0.0; count]; count];
        let mut right = vec![0.0; count];
        let mut weights = vec![0.0; count];
        let mut sums = vec![0.0; count];
        for (stratum, residuals) in self.comparable(strata) {
            weights.fill(0.0);
            sums.fill(0.0);
            let (of_singles, of_pairs) = residuals.split_at(stratum.singles.len());
            let weigh = |term: &Term, noise: f32, residual: f32| {
                let weight = term.precision(noise) * f64::from(round.weight(residual));
                (weight, weight * f64::from(term.value))
            };
            // Neighbours mostly share a segment, so each run of them is added up first.
            let (mut to, mut run) = (0, (0.0, 0.0));
            for (term, &residual) in stratum.singles.iter().zip(of_singles) {
                if self.segment(term.to) != to {
                    (weights[to], sums[to]) = run;
                    to = self.segment(term.to);
                    run = (weights[to], sums[to]);
                }
                let (weight, weighted) = weigh(term, stratum.noise, residual);
                run = (run.0 + weight, run.1 + weighted);
            }
            (weights[to], sums[to]) = run;
            for (term, &residual) in stratum.pairs.iter().zip(of_pairs) {
                let [from, to] = [term.from, term.to].map(|end| self.segment(end));
                if from != to {
                    let (weight, weighted) = weigh(term, stratum.pair_noise, residual);
                    join(&mut matrix, from, to, weight);
                    right[to] += weighted;
                    right[from] -= weighted;
                }
            }
            let (total, sum): (f64, f64) = (weights.iter().sum(), sums.iter().sum());
            for row in (0..count).filter(|&row| weights[row] > 0.0) {
                matrix[row][row] += weights[row];
                for (cell, weight) in matrix[row].iter_mut().zip(&weights) {
                    *cell -= weights[row] * weight / total;
                }
                right[row] += sums[row] - weights[row] * sum / total;
            }
        }
        // A very weak pull towards no step gives a size to the steps that no stratum spans.
        const PULL: f64 = 1e-3;
        for step in 0..count - 1 {
            join(&mut matrix, self.before(step), step + 1, PULL);
        }
        // Only differences between levels are determined, so this holds the first at 0.
        matrix[0][0] += 1.0;
        self.covariance = inverse(matrix);
        let level = |row: &Vec<f64>| row.iter().zip(&right).map(|(a, b)| a * b).sum();
        self.levels = self.covariance.iter().map(level).collect();
    }
}

/// Each stratum with the range of its residuals.
fn with_ranges<'s>(strata: &[&'s Stratum]) -> impl Iterator<Item = (&'s Stratum, Range<usize>)> {
    strata.iter().scan(0, |end, &stratum| {
        *end += stratum.len();
        Some((stratum, *end - stratum.len()..*end))
    })
}

/// Adds an observation of the difference between two levels to the normal equations.
fn join(matrix: &mut [Vec<f64>], a: usize, b: usize, weight: f64) {
    for (row, column, sign) in [(a, a, 1.0), (b, b, 1.0), (a, b, -1.0), (b, a, -1.0)] {
        matrix[row][column] += sign * weight;
    }
}

/// Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
fn inverse(mut matrix: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for index in 0..matrix.len() {
        let pivot = std::mem::replace(&mut matrix[index][index], 1.0);
        let pivot_row: Vec<_> = matrix[index].iter().map(|cell| cell / pivot).collect();
        for row in &mut matrix {
            let factor = std::mem::take(&mut row[index]);
            row.iter_mut()
                .zip(&pivot_row)
                .for_each(|(cell, other)| *cell -= factor * other);
        }
        matrix[index] = pivot_row;
    }
    matrix
}
