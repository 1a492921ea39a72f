//! The model on generated sites, whose truth is known.

mod alike;
mod branches;
mod crowd;
mod examples;
mod simulation;

use firstcall_report::Nanos;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;

use super::Analysis;
use super::terms::Releases;
use crate::identity::grouping::DriverVersion;
use crate::identity::{Series, Setup};
use crate::regressions::advice::{DriverKnowledge, Recommendation};
use crate::regressions::publication::Published;
use crate::votes::{ExtractedVote, ExtractedVotes, Setups};

const CARDS: u32 = 6;
const RELEASES: u32 = 20;

fn release(number: u32) -> DriverVersion {
    DriverVersion::parse(&format!("570.{}.01", 10 + number)).unwrap()
}

/// Cards 0 and 1 are of one generation, 2 and 3 of the next, and so on.
fn card(number: u32) -> Setup {
    Setup::parse(&format!(
        "card=card-{number} generation=generation-{}",
        number / 2
    ))
}

#[derive(Clone, Copy)]
struct User {
    key: u32,
    network: u32,
    card: u32,
    is_persistent: bool,
    /// An index into its site's versions.
    release: u32,
    /// Its time over the usual time of its card and conditions. `None` for a failure.
    factor: Option<f64>,
}

struct Site {
    random: Pcg64,
    /// The standard deviation of the logarithm of machines' times.
    spread: f64,
    users: Vec<User>,
    versions: Vec<DriverVersion>,
    /// The releases with which a simulated regression begins.
    planted: Vec<DriverVersion>,
}

impl Site {
    /// Its releases are invented ones of one branch.
    fn new(seed: u64, spread: f64) -> Self {
        Self {
            random: Pcg64::seed_from_u64(seed),
            spread,
            users: Vec::new(),
            versions: (0..RELEASES).map(release).collect(),
            planted: Vec::new(),
        }
    }

    fn noise(&mut self, spread: f64) -> f64 {
        (self.random.sample::<f64, _>(StandardNormal) * spread).exp()
    }

    /// Adds users with one report each, on random cards and on random ones of `releases`.
    fn add(&mut self, count: usize, releases: std::ops::Range<u32>, factor: f64) -> &mut [User] {
        let first = self.users.len();
        for key in first as u32..(first + count) as u32 {
            let user = User {
                key,
                network: key,
                card: self.random.random_range(0..CARDS),
                is_persistent: true,
                release: self.random.random_range(releases.clone()),
                factor: Some(factor * self.noise(self.spread)),
            };
            self.users.push(user);
        }
        &mut self.users[first..]
    }

    fn releases(&self, series: &Series) -> Releases {
        let mut users = self.users.clone();
        users.sort_by_key(|user| user.key);
        let vote = |user: &User| {
            let usual =
                1e8 * 1.5_f64.powi(user.card as i32) * if user.is_persistent { 1.0 } else { 8.0 };
            ExtractedVote {
                key: user.release,
                stratum: user.card * 2 + u32::from(user.is_persistent),
                contributor: user.key,
                network: user.network,
                median: user
                    .factor
                    .map(|factor| Nanos::from_f64(usual * factor).0 as f32),
                failed: Some(user.factor.is_none()),
            }
        };
        let persistence = |index: u32| ["off", "on"][index as usize % 2];
        let strata = (0..2 * CARDS).map(|index| {
            card(index / 2).with(crate::identity::Dimension::Persistence, persistence(index))
        });
        let votes = ExtractedVotes {
            keys: Vec::new(),
            strata: Setups::of(&strata.collect::<Vec<_>>()),
            votes: users.iter().map(vote).collect(),
        };
        let mut measured = vec![None; self.versions.len()];
        for user in &users {
            measured[user.release as usize] = Some(self.versions[user.release as usize]);
        }
        Releases::new("linux", series, measured, votes)
    }

    fn knowledge(&self) -> DriverKnowledge {
        knowledge([self.releases(&Series::headline())])
    }
}

fn knowledge(all: impl IntoIterator<Item = Releases>) -> DriverKnowledge {
    let parts = all.into_iter().map(Analysis::of);
    let analysis = parts.fold(Analysis::default(), Analysis::and);
    let (events, coverage) = analysis.finish();
    let events = events.into_iter().map(|event| Published {
        id: 0,
        event,
        entries: Vec::new(),
    });
    DriverKnowledge {
        events: events.collect(),
        coverage,
    }
}

fn advice(knowledge: &DriverKnowledge, number: u32, machine: &Setup) -> Recommendation {
    knowledge
        .advise(release(number), "linux", machine)
        .reason
        .recommendation()
}
