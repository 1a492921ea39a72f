//! The diagnosis, on constructed machines and traces. None of these figures was measured.

mod certainty;
mod examples;
mod experiments;
mod failed_programs;
mod fixes;
mod known_errors;
#[cfg(target_os = "linux")]
mod lines;
mod machines;
mod programs;
mod scenario;
mod snapshots;
mod verdict;
mod waits;
