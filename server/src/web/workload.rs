//! Tells whether the server is busy making answers, and has a flood of uploads give way to them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A server is busy once it has worked this much longer than it has rested.
const BUSY_AFTER: Duration = Duration::from_secs(1);
/// It is also busy while it makes more answers than this at once. One browser asks for fewer.
const FEW_ANSWERS: usize = 8;
/// Until the server has rested for as long as it has worked, at most this many uploads a second are
/// stored for each core. A burst between two answers would leave work that slows the next answer.
const UPLOADS_FOR_A_CORE: u32 = 50;
/// No upload waits longer for its turn.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Workload {
    account: Mutex<Account>,
    /// When the latest upload was let through. Those that wait for the lock keep their order.
    last_upload: tokio::sync::Mutex<Instant>,
    between_uploads: Duration,
}

struct Account {
    /// The answers that are being made.
    making: usize,
    /// The time spent making answers, less the time spent resting.
    worked: Duration,
    /// When `worked` was last brought up to date.
    at: Instant,
    /// Set when a visitor finds the server busy, and cleared once `worked` is down to [`BUSY_AFTER`].
    has_crowd: bool,
}

/// Counts as an answer in the making until it is dropped, also if the visitor leaves.
pub(super) struct Making(Arc<Workload>);

/// What to do about an outdated answer that a visitor has asked for.
pub(super) enum Renewal {
    /// The server is busy, so the visitor gets the outdated answer.
    Declined,
    /// There is a crowd, so the visitor gets the outdated answer while a new one is made.
    InBackground(Making),
    /// The visitor waits for a new answer.
    Now(Making),
}

impl Workload {
    pub(super) fn new() -> Self {
        let account = Account {
            making: 0,
            worked: Duration::ZERO,
            at: Instant::now(),
            has_crowd: false,
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as u32;
        Self {
            account: Mutex::new(account),
            last_upload: Instant::now().into(),
            between_uploads: Duration::from_secs(1) / (UPLOADS_FOR_A_CORE * cores),
        }
    }

    /// Waits until the next upload may be stored. It never waits for an answer to be finished.
    pub(super) async fn turn_to_upload(&self) {
        let turn = async {
            let mut last = self.last_upload.lock().await;
            if !self.account().is_rested() {
                tokio::time::sleep_until((*last + self.between_uploads).into()).await;
            }
            *last = Instant::now();
        };
        let _ = tokio::time::timeout(LONGEST_WAIT, turn).await;
    }

    pub(super) fn start_making(self: &Arc<Self>) -> Making {
        self.account().making += 1;
        Making(self.clone())
    }

    pub(super) fn is_busy(&self) -> bool {
        self.account().is_busy()
    }

    pub(super) fn renew(self: &Arc<Self>) -> Renewal {
        let mut account = self.account();
        if account.is_busy() {
            account.has_crowd = true;
            return Renewal::Declined;
        }
        account.making += 1;
        let making = Making(self.clone());
        if account.has_crowd {
            Renewal::InBackground(making)
        } else {
            Renewal::Now(making)
        }
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        let mut account = self.account.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let passed = now - std::mem::replace(&mut account.at, now);
        account.pass(passed);
        account
    }
}

impl Account {
    fn pass(&mut self, time: Duration) {
        self.worked = match self.making {
            0 => self.worked.saturating_sub(time),
            _ => (self.worked + time).min(2 * BUSY_AFTER),
        };
        self.has_crowd &= self.worked > BUSY_AFTER;
    }

    fn is_rested(&self) -> bool {
        self.making == 0 && self.worked.is_zero()
    }

    fn is_busy(&self) -> bool {
        self.making > FEW_ANSWERS || (self.making > 0 && self.worked > BUSY_AFTER)
    }
}

impl Drop for Making {
    fn drop(&mut self) {
        self.0.account().making -= 1;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn only_lasting_work_or_a_queue_makes_a_server_busy() {
        let mut account = Workload::new().account.into_inner().unwrap();
        let mut is_busy_after = |making, millis| {
            account.making = making;
            account.pass(Duration::from_millis(millis));
            account.is_busy()
        };
        assert!(!is_busy_after(6, 300));
        assert!(is_busy_after(1, 60_000));
        assert!(!is_busy_after(0, 1));
        assert!(is_busy_after(1, 1));
        assert!(!is_busy_after(0, 2_000));
        assert!(!is_busy_after(6, 300));
        assert!(is_busy_after(20, 1));
    }

    #[test]
    fn once_a_visitor_finds_the_server_busy_it_renews_in_the_background_until_it_has_rested() {
        let workload = Arc::new(Workload::new());
        let pass = |seconds| workload.account().pass(Duration::from_secs(seconds));
        let making = workload.start_making();
        pass(60);
        drop(making);
        let alone = workload.renew();
        assert!(matches!(alone, Renewal::Now(_)));
        assert!(matches!(workload.renew(), Renewal::Declined));
        drop(alone);
        assert!(matches!(workload.renew(), Renewal::InBackground(_)));
        pass(2);
        assert!(matches!(workload.renew(), Renewal::Now(_)));
    }

    #[tokio::test]
    async fn uploads_wait_for_each_other_only_until_the_server_has_rested_from_an_answer() {
        let workload = Arc::new(Workload {
            between_uploads: Duration::from_secs(3600),
            ..Workload::new()
        });
        let is_let_through = || workload.turn_to_upload().now_or_never().is_some();
        assert!(is_let_through() && is_let_through());
        let making = workload.start_making();
        assert!(!is_let_through());
        workload.account().pass(Duration::from_secs(2));
        drop(making);
        assert!(!is_let_through());
        workload.account().pass(Duration::from_secs(2));
        assert!(is_let_through());
    }
}
