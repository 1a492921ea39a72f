//! Reading the files that the user names.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use firstcall_report::{SignedReport, limits};

/// The start of a file, or of standard input for `-`: one byte more than any reader accepts.
pub(crate) fn read(file: &Path) -> Result<Vec<u8>> {
    let read = || -> std::io::Result<Vec<u8>> {
        let source: Box<dyn Read> = match file.to_str() {
            Some("-") => Box::new(std::io::stdin()),
            _ => Box::new(File::open(file)?),
        };
        let mut bytes = Vec::new();
        source
            .take(limits::FILE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}

pub(crate) fn read_report(file: &Path) -> Result<SignedReport> {
    let name = file.display();
    let signed = SignedReport::read_saved(&read(file)?).with_context(|| name.to_string())?;
    if let Some(cause) = &signed.report().unread {
        crate::ui::note(&format!(
            "{name}: a part that this version cannot read is left out: {cause}."
        ));
    }
    Ok(signed)
}
