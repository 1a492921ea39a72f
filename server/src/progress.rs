//! Tells the operator how far a reindex has come.

use std::time::{Duration, Instant};

use crate::store::Progress;

const EVERY: Duration = Duration::from_secs(5);

/// Logs each new stage at once, and then now and again with the time that the stage has left.
pub(crate) fn logger() -> impl FnMut(Progress) + Send {
    let mut current: Option<(Progress, Instant)> = None;
    let mut logged = Instant::now();
    move |progress| {
        let stage = progress.stage;
        let percent = (progress.share * 100.0).floor();
        match current {
            Some((first, began)) if first.stage == stage => {
                if logged.elapsed() < EVERY {
                    return;
                }
                let pace = began.elapsed().as_secs_f64() / (progress.share - first.share);
                match (pace * (1.0 - progress.share)).ceil() {
                    left if left.is_finite() && left >= 0.0 => {
                        tracing::info!("{stage}: {percent}%, about {left} s left");
                    }
                    _ => tracing::info!("{stage}: {percent}%"),
                }
            }
            _ => {
                current = Some((progress, Instant::now()));
                tracing::info!("{stage}: {percent}%");
            }
        }
        logged = Instant::now();
    }
}
