//! Notices a call stack that goes through the same compiler more than once.

use std::collections::BTreeMap;

use firstcall_report::Nanos;
use firstcall_report::trace::Kind;

use super::Sample;

/// A briefer visit to a compiler's back end is not counted as a compilation.
const SHORTEST: Nanos = Nanos::from_millis(50);
const MOST_SITES: usize = 4_096;

/// A compiler, and the call stack that led to it.
type Site = (String, u64);

#[derive(Default)]
pub(super) struct Recompiles {
    /// The sites that have finished a compilation, and whether each has begun another.
    sites: BTreeMap<Site, bool>,
    /// The site that is in a back end, and since when.
    current: Option<(Site, Nanos)>,
}

impl Recompiles {
    /// Whether `sample` is of a compiler that has begun a second compilation for the same site.
    pub(super) fn observe(&mut self, time: Nanos, sample: &Sample) -> bool {
        let activity = &sample.activity;
        // A compiler's own imports, reads and first calls into the driver do not end its work.
        if matches!(activity.kind, Kind::Import | Kind::Read | Kind::Driver) {
            return false;
        }
        let site = activity.subject.clone().zip(sample.site);
        let site = site.filter(|_| activity.kind == Kind::Compile);
        let compiling = site.as_ref().filter(|_| !sample.outside_back_end);
        if let Some((ended, since)) = self.current.take_if(|(site, _)| Some(&*site) != compiling)
            && time.saturating_sub(since) >= SHORTEST
            && self.sites.len() < MOST_SITES
        {
            self.sites.entry(ended).or_default();
        }
        if let Some(site) = compiling.filter(|_| self.current.is_none()) {
            self.sites
                .entry(site.clone())
                .and_modify(|again| *again = true);
            self.current = Some((site.clone(), time));
        }
        site.is_some_and(|site| self.sites.get(&site) == Some(&true))
    }
}
