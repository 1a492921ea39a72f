//! Files that the user names.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use firstcall_report::{SecretKey, SignedReport, limits};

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
    SignedReport::read(&read(file)?).with_context(|| file.display().to_string())
}

/// Fails if `file` holds a private key. If that were overwritten, its reports could never be
/// deleted.
pub(crate) fn refuse_key_file(file: &Path) -> Result<()> {
    let is_key = file.is_file() && read(file).is_ok_and(|jwk| SecretKey::from_jwk(&jwk).is_ok());
    ensure!(
        !is_key,
        "{} holds a private key; name another file",
        file.display()
    );
    Ok(())
}

/// Fails if `file` holds anything but a report. With its name left out, `explain --report` would
/// take the next word, which may be the user's script.
pub(crate) fn refuse_other_content(file: &Path) -> Result<()> {
    refuse_key_file(file)?;
    let is_other = |bytes: Vec<u8>| !bytes.is_empty() && SignedReport::read(&bytes).is_err();
    ensure!(
        !(file.is_file() && read(file).is_ok_and(is_other)),
        "{} exists and is not a report; name another file, or remove it",
        file.display()
    );
    Ok(())
}

pub(crate) fn write_report(file: &Path, signed: &SignedReport) -> Result<()> {
    refuse_key_file(file)?;
    std::fs::write(file, signed.to_json() + "\n")
        .with_context(|| format!("cannot write {}", file.display()))
}

/// Refuses a path for a report that could never be a file.
pub(crate) fn check_output(file: &Path) -> Result<()> {
    match file
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
    {
        _ if file == Path::new("-") => {
            bail!("the report needs the name of a file; --json prints the payload")
        }
        _ if file.is_dir() => bail!(
            "the report needs the name of a file, and {} is a folder",
            file.display()
        ),
        Some(folder) if !folder.is_dir() => {
            bail!(
                "the report cannot be saved in {}, which is not a folder",
                folder.display()
            )
        }
        _ => refuse_key_file(file),
    }
}

/// `report.json` becomes `report-gpu1.json`.
pub(crate) fn numbered(file: &Path, device: u32) -> PathBuf {
    let mut name = file.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-gpu{device}"));
    if let Some(ending) = file.extension() {
        name.push(".");
        name.push(ending);
    }
    file.with_file_name(name)
}

/// Fails where [`write_report`] would, and leaves the file as it is.
pub(crate) fn check_writable(file: &Path) -> Result<()> {
    let tried = match file.metadata() {
        Ok(found) if found.is_file() => File::options().append(true).open(file),
        // Opening a pipe would wait for its reader.
        Ok(_) => return Ok(()),
        Err(_) => tempfile::tempfile_in(Path::new(".").join(file).with_file_name("")),
    };
    tried
        .map(drop)
        .with_context(|| format!("cannot write {}", file.display()))
}
