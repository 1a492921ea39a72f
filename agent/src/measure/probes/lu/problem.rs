//! One matrix: its factorisation on the device, and the check of the result on the host.

use firstcall_report::{Nanos, Outcome};

use crate::measure::child::blas::{Blas, Matrix};
use crate::measure::child::cuda::{Buffer, Cuda};
use crate::measure::child::timed;
use crate::measure::protocol::ProbeError;

/// Rounding leaves a residual near 1e-15; one wrong element leaves one above 1e-7.
const RESIDUAL_LIMIT: f64 = 1e-10;

pub(super) struct LuProblem {
    n: usize,
    /// By columns, as cuBLAS has it.
    original: Vec<f64>,
    factors: Vec<f64>,
    buffer: Buffer,
}

impl LuProblem {
    pub(super) fn new(cuda: &Cuda, n: usize) -> Result<Self, ProbeError> {
        let bytes = n * n * size_of::<f64>();
        if cuda.free_bytes()? < 2 * bytes {
            let reason = "the GPU has too little free memory for this size";
            return Err(ProbeError::new(Outcome::Skipped, reason));
        }
        // The same matrix everywhere, so that every machine makes the same row swaps.
        let mut random = fastrand::Rng::with_seed(n as u64);
        Ok(Self {
            n,
            original: (0..n * n).map(|_| random.f64() - 0.5).collect(),
            factors: vec![0.0; n * n],
            buffer: cuda.allocate(bytes)?,
        })
    }

    /// Factorises the matrix afresh. Gives the total, the pivot searches and the pivot downloads.
    pub(super) fn solve(&mut self, cuda: &Cuda, blas: &Blas) -> Result<[Nanos; 3], ProbeError> {
        let a =
            Matrix::new(self.buffer, self.n).ok_or_else(|| ProbeError::failed("N is too large"))?;
        cuda.upload(self.buffer, &self.original)?;
        cuda.synchronize()?;
        let mut swaps = Vec::with_capacity(self.n);
        let mut searches = Nanos(0);
        let mut copies = Nanos(0);
        let ((), total) = timed(|| {
            for k in 0..self.n - 1 {
                let (row, search) = timed(|| blas.pivot_row(a, k))?;
                // Download before the swap, so that the time does not include other queued work.
                let (pivot, copy) = timed(|| blas.element(a, row, k))?;
                if row != k {
                    blas.swap_rows(a, k, row)?;
                }
                blas.eliminate(a, k, pivot)?;
                swaps.push(row);
                searches.0 += search.0;
                copies.0 += copy.0;
            }
            cuda.synchronize()
        })?;
        cuda.download(&mut self.factors, self.buffer)?;
        let residual = residual(&self.original, &self.factors, &swaps);
        if residual.is_nan() || residual > RESIDUAL_LIMIT {
            let reason = format!("the factorisation is wrong: its residual is {residual:.1e}");
            return Err(ProbeError::failed(reason));
        }
        Ok([total, searches, copies])
    }
}

/// ‖PAx − LUx‖ / (‖A‖ ‖x‖) for one random x, which tests every element in N² steps where
/// multiplying L by U would take N³.
fn residual(original: &[f64], factors: &[f64], swaps: &[usize]) -> f64 {
    let n = swaps.len() + 1;
    let x: Vec<f64> = (0..n).map(|_| 0.5 + fastrand::f64()).collect();
    let add = |sum: &mut [f64], column: &[f64], scale: f64| {
        sum.iter_mut()
            .zip(column)
            .for_each(|(sum, value)| *sum += value * scale);
    };
    let mut ax = vec![0.0; n];
    let mut ux = vec![0.0; n];
    for (j, (a, lu)) in original.chunks(n).zip(factors.chunks(n)).enumerate() {
        add(&mut ax, a, x[j]);
        add(&mut ux[..=j], lu, x[j]);
    }
    let mut lux = ux.clone();
    for (j, lu) in factors.chunks(n).enumerate() {
        add(&mut lux[j + 1..], &lu[j + 1..], ux[j]);
    }
    for (k, row) in swaps.iter().enumerate() {
        ax.swap(k, *row);
    }
    let norm = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
    add(&mut lux, &ax, -1.0);
    norm(&lux) / (norm(original) * norm(&x))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_residual_tells_a_right_factorisation_from_a_wrong_one() {
        // [1 2; 4 4] with its rows swapped is [1 0; 1/4 1] times [4 4; 0 1].
        let a = [1.0, 4.0, 2.0, 4.0];
        assert!(residual(&a, &[4.0, 0.25, 4.0, 1.0], &[1]) < RESIDUAL_LIMIT);
        assert!(residual(&a, &[4.0, 0.25, 4.0, 1.0], &[0]) > RESIDUAL_LIMIT);
        assert!(residual(&a, &[4.0, 0.25, 4.0, 1.001], &[1]) > RESIDUAL_LIMIT);
    }
}
