//! Which releases have a change: those that descend from its start, and from none of its ends.

use std::sync::Arc;

use firstcall_hardware::DriverVersion;
use serde::{Deserialize, Serialize};

use super::place::WidePlace;
use super::tree::{ReleaseTree, Whereabouts};

/// Without a known fix, a change is not held against branches more than about two years later.
const MOST_MAJOR_NUMBERS: u32 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Presence {
    Absent,
    /// The release comes after the last that is known not to have it, and before any sure end.
    Possible,
    /// The release has it by the best estimate.
    Likely,
    Known,
}

/// A later step that takes a change back.
pub(super) struct End {
    pub(super) place: WidePlace,
    /// There is enough evidence to clear the releases after it.
    pub(super) is_sure: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Reach {
    pub(super) tree: Arc<ReleaseTree>,
    /// For each position.
    presence: Vec<Presence>,
}

impl Reach {
    /// `measured` has the positions of the terms that can show the change.
    pub(super) fn new(
        tree: &Arc<ReleaseTree>,
        start: &WidePlace,
        ends: &[End],
        measured: impl Iterator<Item = u32>,
    ) -> Self {
        let parents = &tree.parents;
        let may_have_begun = parents.below([start.earliest]);
        let has_likely_begun = parents.below([start.best]);
        let has_begun = parents.below(start.known.iter().copied());
        let may_have_ended = parents.below(ends.iter().map(|end| end.place.earliest));
        let has_likely_ended = parents.below(ends.iter().map(|end| end.place.best));
        let sure_ends = ends.iter().filter(|end| end.is_sure);
        let has_ended = parents.below(sure_ends.flat_map(|end| end.place.known.iter().copied()));
        let is_measured = parents.above(measured);
        let presence = (0..parents.len()).map(|at| {
            if at == start.first_after() as usize {
                Presence::Known
            } else if !may_have_begun[at] || has_ended[at] {
                Presence::Absent
            } else if !has_likely_begun[at] || has_likely_ended[at] || !is_measured[at] {
                Presence::Possible
            } else if !has_begun[at] || may_have_ended[at] {
                Presence::Likely
            } else {
                Presence::Known
            }
        });
        Self {
            tree: tree.clone(),
            presence: presence.collect(),
        }
    }

    /// The releases that are known to have it, ordered by number.
    pub(super) fn known(&self) -> impl DoubleEndedIterator<Item = DriverVersion> {
        let all = self.tree.parents.positions();
        all.filter(|&at| self.presence[at as usize] == Presence::Known)
            .map(|at| self.tree.version(at))
    }

    pub(super) fn presence(&self, driver: DriverVersion) -> Presence {
        let at = |position: u32| self.presence[position as usize];
        let presence = match self.tree.find(driver) {
            Whereabouts::At(position) => at(position),
            Whereabouts::Between([a, b]) if at(a).max(at(b)) > Presence::Absent => {
                at(a).min(at(b)).max(Presence::Possible)
            }
            Whereabouts::After(parent) => at(parent).min(Presence::Possible),
            Whereabouts::Between(_) | Whereabouts::BeforeAll => Presence::Absent,
        };
        let is_far_after = |last: DriverVersion| driver.major() > last.major() + MOST_MAJOR_NUMBERS;
        if presence == Presence::Possible && self.known().next_back().is_some_and(is_far_after) {
            return Presence::Absent;
        }
        presence
    }
}
