//! How well each release has been measured, which is what tells "no change" from "too few to tell".

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::finding::{DriverFinding, EventKind, Step};
use super::fit::Fit;
use super::method::{FINE_FAILURES, FINE_RATIO, LARGEST_RESIDUAL, SMALLEST_RATIO, Z_BOUND};
use super::reach::Presence;
use super::terms::{Releases, Stratum, Term};
use crate::identity::Setup;
use crate::identity::grouping::DriverVersion;
use crate::votes::ENOUGH_NETWORKS;

/// The first call on one release.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub(crate) contributors: usize,
    /// It is not much slower than other releases in like conditions, and seldom fails.
    pub(crate) is_fine: bool,
    /// Enough independent machines have also been measured, in like conditions, on other releases.
    pub(crate) is_comparable: bool,
    /// The cards that it was measured on, each with whether its figures there agree with `is_fine`.
    pub(crate) cards: BTreeMap<String, bool>,
}

/// A release against the others in its strata, and its failures.
#[derive(Clone, Copy, Default)]
struct Sums {
    weighted_difference: f64,
    precision: f64,
    failed: f64,
    attempts: f64,
}

impl Sums {
    /// Whether the slowdown is small even `z` standard errors above its estimate.
    fn rules_out_harm(&self, z: f64) -> bool {
        let bound = (self.weighted_difference + z * self.precision.sqrt()) / self.precision;
        self.precision > 0.0
            && bound < FINE_RATIO.ln()
            && self.failed <= FINE_FAILURES * self.attempts
    }
}

pub(super) fn of_releases(
    releases: &Releases,
    mut times: Vec<Stratum>,
    failures: &[Stratum],
    findings: &[DriverFinding],
) -> BTreeMap<DriverVersion, Coverage> {
    let tree = &releases.tree;
    // Only the single values that have no regression are kept.
    for stratum in &mut times {
        let setup = releases.votes.strata.setup(stratum.index);
        let is_own = |one: &&DriverFinding| one.kind == EventKind::Slower && one.may_affect(&setup);
        let regressions: Vec<_> = findings.iter().filter(is_own).collect();
        let is_regressed = |term: &Term| {
            let driver = tree.version(term.to);
            let mut all = regressions.iter();
            all.any(|one| one.presence(driver) >= Presence::Likely)
        };
        stratum.singles.retain(|term| !is_regressed(term));
        stratum.pairs = Vec::new();
    }
    let others: Vec<_> = times.iter().filter(|one| one.len() > 0).collect();
    // Releases after an improvement are held to the improved level.
    let improvements = findings
        .iter()
        .filter(|one| one.scope == Setup::default())
        .flat_map(|one| {
            let overshoots = |fix: &&Step| {
                one.kind == EventKind::Slower
                    && fix.estimate.ratio * one.start.estimate.ratio * SMALLEST_RATIO < 1.0
            };
            let start = (one.kind == EventKind::Faster).then_some(&one.start);
            start.into_iter().chain(one.fixes.iter().filter(overshoots))
        });
    let positions = improvements.filter_map(|step| tree.position(step.likely));
    let fit = Fit::new(&others, &tree.parents, positions.collect());
    // For each release, the networks whose timings can be compared with another release's.
    let mut networks = vec![HashSet::default(); tree.parents.len()];

    let mut sums = HashMap::<(u32, Option<&str>), Sums>::default();
    let mut add = |stratum: &Stratum, position: u32, change: &dyn Fn(&mut Sums)| {
        for card in [None, Some(releases.card(stratum.index))] {
            change(sums.entry((position, card)).or_default());
        }
    };
    for (stratum, residuals) in fit.residuals(&others) {
        let mut residuals = residuals.iter();
        if stratum.has_several_positions() {
            for term in &stratum.singles {
                networks[term.to as usize].insert(term.network);
            }
        }
        let weigh = |term: &Term, residual: &f32| {
            // The cap is never below a doubling, so very slow users show even where noise is low.
            let limit = (LARGEST_RESIDUAL * f64::from(stratum.noise)).max(std::f64::consts::LN_2);
            let difference = f64::from(residual * stratum.noise).clamp(-limit, limit);
            let precision = term.precision(stratum.noise);
            (difference * precision, precision)
        };
        let cells = stratum.cells().map(|cell| {
            let weighed = cell
                .iter()
                .zip(&mut residuals)
                .map(|(term, residual)| weigh(term, residual));
            (
                &cell[0],
                weighed.fold((0.0, 0.0), |all, one| (all.0 + one.0, all.1 + one.1)),
            )
        });
        let cells: Vec<_> = cells.collect();
        let (whole_sum, whole) = cells
            .iter()
            .fold((0.0, 0.0), |all, (_, one)| (all.0 + one.0, all.1 + one.1));
        for (term, (sum, precision)) in cells {
            add(stratum, term.to, &|sums| {
                sums.weighted_difference += sum - whole_sum * precision / whole;
                sums.precision += precision * (1.0 - precision / whole);
            });
        }
    }
    let mut contributors = vec![HashSet::default(); tree.parents.len()];
    for stratum in failures {
        for cell in stratum.cells() {
            contributors[cell[0].to as usize].extend(cell.iter().map(|term| term.contributor));
            add(stratum, cell[0].to, &|sums| {
                for term in cell {
                    sums.failed += f64::from(term.weight * term.value);
                    sums.attempts += f64::from(term.weight);
                }
            });
        }
    }

    let mut all = BTreeMap::<_, Coverage>::new();
    for ((position, card), sums) in sums {
        let coverage = all.entry(tree.version(position)).or_default();
        let [contributors, networks] =
            [&contributors, &networks].map(|all| &all[position as usize]);
        match card {
            Some(card) => drop(
                coverage
                    .cards
                    .insert(card.to_owned(), sums.rules_out_harm(0.0)),
            ),
            None => {
                coverage.is_comparable = networks.len() >= ENOUGH_NETWORKS;
                coverage.is_fine = coverage.is_comparable && sums.rules_out_harm(Z_BOUND);
            }
        }
        coverage.contributors = contributors.len();
    }
    all
}
