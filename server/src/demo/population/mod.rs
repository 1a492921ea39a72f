//! Made-up contributors and their reports, for the demonstration and for benchmarks.
//!
//! A report is a function of the population and its index alone, so any range can be made on any
//! thread in constant memory. Every report says that it is synthetic. The driver versions are
//! invented, and the keys are derived from a public seed: they protect nothing.

mod cards;
mod dice;
mod drivers;
mod machine;
mod probes;
mod systems;
#[cfg(test)]
mod tests;
mod timings;

use firstcall_report::{Error, Report, SecretKey, SignedReport, Timestamp};

use dice::{Dice, Stream};
use machine::DemoMachine;

const SEED: u64 = 0x6669_7273_7463_616c;

/// The reports are spread evenly over this time, which ends at `now`.
const HISTORY_SECONDS: u64 = 540 * 24 * 3600;

/// The share of repeat uploads that come from the few keys that test every night.
const NIGHTLY_SHARE: f64 = 0.05;

/// One key in this many tests every night.
const KEYS_PER_NIGHTLY: u64 = 1000;

/// How long a contributor typically takes to come back, as a share of the history.
const RETURN_AFTER: f64 = 0.12;

#[derive(Clone, Debug)]
pub struct Population {
    reports: u64,
    keys: u64,
    now: Timestamp,
    variety: Variety,
}

/// How many different things the population has, and how large its reports are.
#[derive(Clone, Copy, Debug)]
struct Variety {
    cards: usize,
    systems: usize,
    /// Driver releases for Linux, and as many again for Windows.
    releases: usize,
    /// Every report has every metric, at the agent's sample counts.
    full_size: bool,
}

impl Population {
    /// Small enough to load at start, and dense enough for the planted regressions to be found.
    pub(crate) fn demo(now: Timestamp) -> Self {
        let variety = Variety {
            cards: 24,
            systems: 8,
            releases: 6,
            full_size: false,
        };
        Self {
            reports: 2400,
            keys: 900,
            now,
            variety,
        }
    }

    /// A site in its first months: a few users on each card and release.
    pub(crate) fn young(now: Timestamp) -> Self {
        let variety = Variety {
            cards: 6,
            systems: 4,
            releases: 18,
            full_size: false,
        };
        Self {
            reports: 160,
            keys: 130,
            now,
            variety,
        }
    }

    /// A busy site: some 300 cards, 150 drivers and 20 systems, and a key for every five reports.
    pub fn benchmark(reports: u64, now: Timestamp) -> Self {
        let variety = Variety {
            cards: 300,
            systems: systems::ALL.len(),
            releases: 74,
            full_size: true,
        };
        Self {
            reports,
            keys: reports.div_ceil(5),
            now,
            variety,
        }
    }

    pub fn size(&self) -> u64 {
        self.reports
    }

    /// The report at `index`, which is below [`size`](Self::size). Later ones were measured later.
    pub fn signed(&self, index: u64) -> Result<SignedReport, Error> {
        SignedReport::sign(&self.report(index), &self.key(index))
    }

    pub fn key(&self, index: u64) -> SecretKey {
        SecretKey::from_seed(Dice::new(Stream::Key, self.contributor(index)).bytes())
    }

    /// Past [`size`](Self::size), keys go on arriving and returning, but time stands still.
    pub fn report(&self, index: u64) -> Report {
        let progress = ((index + 1) as f64 / self.reports as f64).min(1.0);
        let age = (HISTORY_SECONDS as f64 * (1.0 - progress)) as i64;
        let second = (self.now.as_second() - age).max(0);
        let measured_at = Timestamp::from_second(second).unwrap_or(self.now);

        let machine = DemoMachine::of(self.contributor(index), self.variety);
        let release = machine.release(progress, self.variety);
        let mut dice = Dice::new(Stream::Run, index);
        let mut report = machine.describe(&release, measured_at, &mut dice);
        probes::run(&mut report, &machine, &release, self.variety, &mut dice);
        report
    }

    /// New keys arrive at a steady rate, and between them earlier ones come back.
    fn contributor(&self, index: u64) -> u64 {
        let newest_at = |index: u64| {
            (u128::from(index) * u128::from(self.keys) / u128::from(self.reports)) as u64
        };
        let newest = newest_at(index);
        if index == 0 || newest != newest_at(index - 1) {
            return newest;
        }
        let mut dice = Dice::new(Stream::Contributor, index);
        if dice.chance(NIGHTLY_SHARE) {
            return dice.below(newest / KEYS_PER_NIGHTLY + 1) * KEYS_PER_NIGHTLY;
        }
        let back = self.keys as f64 * RETURN_AFTER * dice.factor(0.8);
        newest - back as u64 % (newest + 1)
    }
}
