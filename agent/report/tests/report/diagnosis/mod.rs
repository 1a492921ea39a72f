//! The diagnosis, on constructed machines and traces. None of these figures was measured.

mod certainty;
mod examples;
mod experiments;
mod failed_programs;
mod fixes;
mod instructions;
mod known_errors;
mod machines;
mod programs;
mod scenario;
mod verdict;
mod waits;
