//! Ctrl-C and SIGTERM. While a [`Guard`] lives they only raise a flag, so that children are
//! killed and scratch files removed. At other times they end the program at once, as usual.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

struct Flags {
    unguarded: Arc<AtomicBool>,
    raised: Arc<AtomicBool>,
}

static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let unguarded = Arc::default();
    let raised = Arc::default();
    for signal in [SIGINT, SIGTERM] {
        // If this fails the signal just ends the program, and the children die with it.
        let _ = flag::register_conditional_default(signal, Arc::clone(&unguarded))
            .and_then(|_| flag::register(signal, Arc::clone(&raised)));
    }
    Flags { unguarded, raised }
});

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub(crate) struct Interrupted;

pub(super) struct Guard(&'static Flags);

impl Guard {
    pub(super) fn new() -> Self {
        FLAGS.unguarded.store(false, Ordering::SeqCst);
        Self(&FLAGS)
    }

    pub(super) fn check(&self) -> Result<(), Interrupted> {
        if self.0.raised.load(Ordering::SeqCst) {
            Err(Interrupted)
        } else {
            Ok(())
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.unguarded.store(true, Ordering::SeqCst);
    }
}
