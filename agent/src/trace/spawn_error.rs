//! The error for a command that cannot be started.

use std::io::ErrorKind;
use std::process::Command;

use crate::ui;

#[derive(Debug, thiserror::Error)]
#[error("cannot run {0}: {1}")]
pub(crate) struct SpawnError(String, std::io::Error);

impl SpawnError {
    pub(super) fn new(command: &Command, error: std::io::Error) -> Self {
        Self(ui::quoted(&command.get_program().to_string_lossy()), error)
    }

    /// The exit status that a shell gives for this error.
    pub(crate) fn exit_status(&self) -> u8 {
        match self.1.kind() {
            ErrorKind::NotFound => 127,
            _ => 126,
        }
    }
}
