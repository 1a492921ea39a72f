//! A thread whose panic does not end the agent, and with it the command.
//!
//! The shipped agent cannot unwind: it aborts once the panic hook returns. So on such a thread the
//! hook never returns, and what the thread owns is never dropped.

use std::cell::Cell;
use std::sync::{Once, mpsc};
use std::{io, panic, thread};

type OnPanic = Box<dyn FnOnce(String)>;

thread_local! {
    static ON_PANIC: Cell<Option<OnPanic>> = const { Cell::new(None) };
}

pub(super) struct Isolated<T>(io::Result<mpsc::Receiver<Result<T, String>>>);

impl<T: Send + 'static> Isolated<T> {
    pub(super) fn spawn(work: impl FnOnce() -> T + Send + 'static) -> Self {
        static HOOK: Once = Once::new();
        HOOK.call_once(set_hook);
        let (done, result) = mpsc::channel();
        let spawned = thread::Builder::new().spawn(move || {
            let failed = done.clone();
            ON_PANIC.set(Some(Box::new(move |why| _ = failed.send(Err(why)))));
            let _ = done.send(Ok(work()));
        });
        Self(spawned.map(|_| result))
    }

    /// Waits for the result, or says why there is none.
    pub(super) fn join(self) -> Result<T, String> {
        let result = self.0.map_err(|error| error.to_string())?;
        result.recv().map_err(|error| error.to_string())?
    }
}

fn set_hook() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let Ok(Some(report)) = ON_PANIC.try_with(Cell::take) else {
            return usual(panic);
        };
        report(panic.to_string().replace('\n', " "));
        loop {
            thread::park();
        }
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "a_panic_is_reported_and_its_thread_goes_no_further";
    const IN_CHILD: &str = "FIRSTCALL_TEST_PANIC";
    const PASSED: i32 = 42;

    /// It runs in a process of its own, because the harness cannot end while a hook is running.
    #[test]
    fn a_panic_is_reported_and_its_thread_goes_no_further() {
        if std::env::var_os(IN_CHILD).is_none() {
            let mut child = std::process::Command::new(std::env::current_exe().unwrap());
            let ran = child
                .args([NAME, "--nocapture"])
                .env(IN_CHILD, "1")
                .output()
                .unwrap();
            return assert_eq!(ran.status.code(), Some(PASSED), "{ran:?}");
        }
        let (held, watched) = mpsc::channel::<()>();
        let failing = Isolated::<()>::spawn(move || {
            let _held = held;
            panic!("planted")
        });
        let reported = failing.join().is_err_and(|why| why.ends_with("planted"));
        // Tests unwind where the shipped agent aborts, and unwinding would drop the sender.
        let dropped = watched.recv_timeout(std::time::Duration::from_millis(200));
        let parked = dropped == Err(mpsc::RecvTimeoutError::Timeout);
        eprintln!("reported: {reported}, parked: {parked}");
        std::process::exit(if reported && parked { PASSED } else { 1 });
    }
}
