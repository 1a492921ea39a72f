//! Votes as the model takes them.

use std::sync::Arc;

use firstcall_hardware::DriverOs;
use firstcall_report::{Platform, stats};
use foldhash::HashMap;

use super::method::NETWORK_WEIGHT;
use super::noise;
use super::tree::ReleaseTree;
use crate::identity::grouping::DriverVersion;
use crate::identity::{Dimension, Names, Series, Setup};
use crate::votes::{ENOUGH_NETWORKS, ExtractedVotes, Selection};

/// A run that fails cannot tell its other conditions, so failures are compared within these alone.
pub(super) const KNOWN_OF_A_FAILURE: [Dimension; 6] = [
    Dimension::Card,
    Dimension::Driver,
    Dimension::Branch,
    Dimension::Os,
    Dimension::Platform,
    Dimension::KernelModule,
];

/// What is modelled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Response {
    /// The logarithm of the time.
    Time,
    /// 1 for a failure, and otherwise 0.
    Failure,
}

/// One machine's value at one position, or the difference between its values at two. A position is
/// a release, or one side of a comparison.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    /// The term shows the steps that reach `to`, less those that reach `from`. `from` is the root
    /// unless the term is a pair.
    pub(super) from: u32,
    pub(super) to: u32,
    pub(super) value: f32,
    /// A key's single values have a weight of 1 between them. Its pairs have 1 for each step.
    pub(super) weight: f32,
    pub(super) contributor: u32,
    pub(super) network: u32,
}

impl Term {
    /// How a step adds to its value: 1, 0 or -1. `is_reached` says which positions the step reaches.
    pub(super) fn sign(&self, is_reached: &[bool]) -> f64 {
        let [from, to] = [self.from, self.to].map(|end| u8::from(is_reached[end as usize]));
        f64::from(to) - f64::from(from)
    }

    pub(super) fn precision(&self, noise: f32) -> f64 {
        f64::from(self.weight / (noise * noise))
    }
}

/// The terms of one card in like conditions, which share a baseline.
#[derive(Default)]
pub(super) struct Stratum {
    /// An index into [`ExtractedVotes::strata`].
    pub(super) index: u32,
    /// Both lists are sorted by `to`, and then by `from`. A fit needs at least one single value.
    pub(super) singles: Vec<Term>,
    pub(super) pairs: Vec<Term>,
    /// The standard deviation of a single value, and of a pair.
    pub(super) noise: f32,
    pub(super) pair_noise: f32,
}

impl Stratum {
    pub(super) fn len(&self) -> usize {
        self.singles.len() + self.pairs.len()
    }

    /// The single values and then the pairs, each with its noise.
    pub(super) fn terms(&self) -> impl Iterator<Item = (&Term, f32)> {
        let singles = self.singles.iter().map(|term| (term, self.noise));
        singles.chain(self.pairs.iter().map(|term| (term, self.pair_noise)))
    }

    /// The single values at each position.
    pub(super) fn cells(&self) -> impl Iterator<Item = &[Term]> {
        self.singles.chunk_by(|a, b| a.to == b.to)
    }

    /// A stratum with one position cannot show a step, since its baseline would absorb it.
    pub(super) fn has_several_positions(&self) -> bool {
        self.singles[0].to != self.singles[self.singles.len() - 1].to
    }
}

/// Whose releases a platform has, from the platform's key.
pub(crate) fn driver_os(platform: &str) -> DriverOs {
    platform
        .parse()
        .map_or(DriverOs::Linux, Platform::driver_os)
}

/// The votes on one series of one platform, placed in the tree of releases.
pub(crate) struct Releases {
    pub(super) platform: String,
    pub(super) series: Series,
    pub(super) tree: Arc<ReleaseTree>,
    pub(super) votes: ExtractedVotes,
    /// For each of the votes' keys, its position in the tree.
    pub(super) positions: Vec<Option<u32>>,
}

/// `votes` must all be on `platform`. Cards and drivers that are not listed yet are left out.
pub(crate) fn releases(
    votes: &Selection<'_>,
    platform: &str,
    series: &Series,
    names: &Names,
) -> Releases {
    let mut strata = vec![Dimension::Card, Dimension::Generation];
    strata.extend(Setup::LIKE_CONDITIONS);
    // Linux distributions share a driver and a kernel. Each release of Windows has its own driver model.
    strata.extend((platform == "windows").then_some(Dimension::Os));
    let mut votes = votes.extract(series, Dimension::Driver, &strata);
    let has_card = |stratum| {
        let card = votes.strata.get(stratum, Dimension::Card);
        card.is_some_and(|card| names.is_listed(Dimension::Card, card))
    };
    let has_card: Vec<_> = (0..votes.strata.len() as u32).map(has_card).collect();
    votes.votes.retain(|vote| has_card[vote.stratum as usize]);
    let version = |key: &String| {
        if !names.is_listed(Dimension::Driver, key) {
            return None;
        }
        DriverVersion::parse(key)
    };
    Releases::new(
        platform,
        series,
        votes.keys.iter().map(version).collect(),
        votes,
    )
}

impl Releases {
    /// `of_keys` has the version of each of the votes' keys.
    pub(super) fn new(
        platform: &str,
        series: &Series,
        of_keys: Vec<Option<DriverVersion>>,
        votes: ExtractedVotes,
    ) -> Self {
        let tree = ReleaseTree::new(driver_os(platform), of_keys.iter().flatten().copied());
        let position = |version: Option<_>| tree.position(version?);
        Self {
            platform: platform.to_owned(),
            series: series.clone(),
            positions: of_keys.into_iter().map(position).collect(),
            tree: Arc::new(tree),
            votes,
        }
    }

    pub(super) fn strata(&self, response: Response) -> Vec<Stratum> {
        strata(&self.votes, &self.positions, response)
    }

    pub(super) fn card(&self, stratum: u32) -> &str {
        let card = self.votes.strata.get(stratum, Dimension::Card);
        card.unwrap_or_default()
    }
}

/// `positions` places each of the votes' keys. Votes with no place are left out.
pub(super) fn strata(
    votes: &ExtractedVotes,
    positions: &[Option<u32>],
    response: Response,
) -> Vec<Stratum> {
    let indexes = 0..votes.strata.len() as u32;
    let joined = match response {
        Response::Time => indexes.clone().collect(),
        Response::Failure => votes.strata.first_alike(&KNOWN_OF_A_FAILURE),
    };
    let mut sizes = vec![0; joined.len()];
    for vote in &votes.votes {
        let is_placed = positions[vote.key as usize].is_some();
        sizes[joined[vote.stratum as usize] as usize] += usize::from(is_placed);
    }
    let empty = |(index, size)| Stratum {
        index,
        singles: Vec::with_capacity(size),
        ..Stratum::default()
    };
    let mut strata: Vec<_> = indexes.zip(sizes).map(empty).collect();

    let mut own = Vec::new();
    let mut networks = Vec::new();
    for of_key in votes.votes.chunk_by(|a, b| a.contributor == b.contributor) {
        own.clear();
        own.extend(of_key.iter().filter_map(|vote| {
            let value = match response {
                Response::Time => vote.median?.max(1.0).ln(),
                Response::Failure => f32::from(u8::from(vote.failed?)),
            };
            let term = Term {
                from: 0,
                to: positions[vote.key as usize]?,
                value,
                weight: 1.0,
                contributor: vote.contributor,
                network: vote.network,
            };
            Some((joined[vote.stratum as usize], term))
        }));
        if let Some((_, first)) = own.first() {
            networks.push(first.network);
            add_terms_of_key(&mut own, &mut strata);
        }
    }
    strata.retain(|stratum| !stratum.singles.is_empty());

    let shares = shares_of_crowded_networks(networks);
    for stratum in &mut strata {
        for terms in [&mut stratum.singles, &mut stratum.pairs] {
            if !shares.is_empty() {
                for term in &mut *terms {
                    term.weight *= shares.get(&term.network).unwrap_or(&1.0);
                }
            }
            terms.sort_unstable_by_key(order);
            terms.shrink_to_fit();
        }
    }
    noise::measure(&mut strata, response);
    strata
}

/// By position. The rest of the order is arbitrary, but the same on every server. One number is
/// quicker to compare than four.
fn order(term: &Term) -> u128 {
    let scrambled = term.value.to_bits().wrapping_mul(0x9e37_79b9);
    let parts = [
        term.to,
        term.from,
        scrambled.rotate_left(16),
        term.weight.to_bits(),
    ];
    parts
        .into_iter()
        .fold(0, |all, part| all << 32 | u128::from(part))
}

/// The weight that is left to each key of the networks that have too many. `networks` has each key's.
fn shares_of_crowded_networks(mut networks: Vec<u32>) -> HashMap<u32, f32> {
    networks.sort_unstable();
    let all = networks.chunk_by(u32::eq);
    if all.clone().take(ENOUGH_NETWORKS).count() < ENOUGH_NETWORKS {
        return HashMap::default();
    }
    let shares = all.map(|keys| (keys[0], NETWORK_WEIGHT as f32 / keys.len() as f32));
    shares.filter(|(_, share)| *share < 1.0).collect()
}

/// `own` are a key's values, each with its stratum. One key on one stratum is taken to be one machine.
fn add_terms_of_key(own: &mut Vec<(u32, Term)>, strata: &mut [Stratum]) {
    let place = |(stratum, term): &(u32, Term)| u64::from(*stratum) << 32 | u64::from(term.to);
    own.sort_unstable_by_key(place);
    for same in own.chunk_by_mut(|a, b| place(a) == place(b)) {
        if same.len() > 1 {
            let median = stats::median_of(same.iter().map(|(_, term)| f64::from(term.value)));
            same[0].1.value = median.unwrap_or_default() as f32;
        }
    }
    own.dedup_by_key(|one| place(one));
    let machines = own.chunk_by(|a, b| a.0 == b.0);
    let paired_machines = machines.filter(|machine| machine.len() > 1).count();
    let weight = 1.0 / own.len() as f32;
    for &(stratum, term) in &*own {
        strata[stratum as usize]
            .singles
            .push(Term { weight, ..term });
    }
    for &[(before, earlier), (stratum, later)] in own.array_windows() {
        if before == stratum {
            strata[stratum as usize].pairs.push(Term {
                from: earlier.to,
                value: later.value - earlier.value,
                weight: 1.0 / paired_machines as f32,
                ..later
            });
        }
    }
}
