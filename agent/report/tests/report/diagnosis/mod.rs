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

/// Each line parses as shell, and has no placeholder to fill in.
#[cfg(unix)]
fn assert_whole_shell(lines: impl IntoIterator<Item = String>) {
    for line in lines {
        let parsed = std::process::Command::new("sh")
            .args(["-n", "-c", &line])
            .status();
        assert!(
            parsed.unwrap().success() && !line.contains(['<', '…']),
            "{line}"
        );
    }
}
