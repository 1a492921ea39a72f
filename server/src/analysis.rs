//! Runs the model on every platform and series, and on the site's lists. It uses all cores, without
//! holding up any visitor.

use std::sync::Arc;

use rayon::prelude::*;
use tokio::sync::oneshot;

use crate::identity::{Dimension, Filter, Series};
use crate::regressions::model::{self, Analysis};
use crate::regressions::ranking::{Ranking, SITE_WIDE};
use crate::votes::VoteTable;

/// Each series is read from the latest votes, so that no old snapshot is kept for long. Unless it
/// `is_urgent`, the work gives way to the server's other threads. It stops if the future is dropped.
pub(crate) async fn run(
    latest_votes: impl Fn() -> Arc<VoteTable> + Send + Sync + 'static,
    is_urgent: bool,
) -> (Analysis, Vec<Ranking>) {
    let (send, receive) = oneshot::channel();
    let threads = rayon::ThreadPoolBuilder::new()
        .thread_name(|_| "analysis".to_owned())
        .start_handler(move |_| give_way(!is_urgent))
        // The panic has been printed, and dropping `send` passes it on.
        .panic_handler(drop)
        .build()
        .expect("threads can be started");
    threads.spawn(move || {
        let analyse = |(platform, series): (String, Series)| {
            if send.is_closed() {
                return Analysis::default();
            }
            let votes = latest_votes();
            let on_platform = votes.select(&on(&platform));
            let releases = model::releases(&on_platform, &platform, &series, &votes.names());
            drop(on_platform);
            drop(votes);
            if send.is_closed() {
                return Analysis::default();
            }
            Analysis::of(releases)
        };
        let parts = parts(&latest_votes()).into_par_iter().with_max_len(1);
        let analysis = parts.map(analyse).reduce(Analysis::default, Analysis::and);
        let lists = SITE_WIDE.into_iter().take_while(|_| !send.is_closed());
        let rankings = lists
            .filter_map(|by| Ranking::of(&latest_votes(), by))
            .collect();
        let _ = send.send((analysis, rankings));
    });
    receive.await.expect("the analysis does not panic")
}

fn on(platform: &str) -> Filter {
    Filter::counted().with(Dimension::Platform, platform)
}

/// Each platform with each of its standard series.
fn parts(votes: &VoteTable) -> Vec<(String, Series)> {
    let mut parts = Vec::new();
    for platform in votes.names().in_order(Dimension::Platform) {
        let all = votes.select(&on(&platform.key)).series().into_keys();
        let standard = all.filter(Series::is_standard);
        parts.extend(standard.map(|series| (platform.key.clone(), series)));
    }
    parts
}

/// Only Linux gives each thread a priority of its own.
fn give_way(should: bool) {
    const NICENESS: i32 = 10;
    if should && cfg!(target_os = "linux") {
        let _ = rustix::process::nice(NICENESS);
    }
}
