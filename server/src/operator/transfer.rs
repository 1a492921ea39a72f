//! `export` and `import`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use firstcall_report::text::count;
use firstcall_report::{Error as FileError, ReportId, limits, saved_json};
use futures_util::{Stream, TryStreamExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::archive::{self, Tombstone};
use crate::ingest::{Ingest, Refusal};
use crate::store::Store;

/// Enough to keep checking signatures while other inserts wait for the disk.
const AT_ONCE: usize = 16;
const COMPLAINTS_SHOWN: usize = 20;
const LINES_BETWEEN_NOTES: usize = 50_000;

pub(super) async fn export(store: &Store, after: Option<ReportId>) -> Result<()> {
    let reports = archive::reports(store.clone(), after).await?;
    write(reports.context(archive::NO_SUCH_START)?).await
}

pub(super) async fn export_deletions(store: &Store) -> Result<()> {
    write(archive::deletions(store.clone())).await
}

async fn write(pieces: impl Stream<Item = crate::store::Result<String>>) -> Result<()> {
    let mut pieces = pin!(pieces);
    while let Some(piece) = pieces.try_next().await? {
        io::stdout().write_all(piece.as_bytes())?;
    }
    Ok(io::stdout().flush()?)
}

/// So that a mistyped name is found before a database is made.
pub(super) fn check_readable(files: &[PathBuf]) -> Result<()> {
    let mut named = files.iter().filter(|path| *path != Path::new("-"));
    named.try_for_each(|path| {
        path.metadata()
            .map(drop)
            .with_context(|| format!("cannot read {}", path.display()))
    })
}

#[derive(Default)]
struct ImportTotals {
    new: usize,
    known: usize,
    deleted: usize,
    refused: usize,
}

enum LineOutcome {
    New,
    Known,
    Deleted,
    Blank,
}

/// A bad line is named and passed over. Importing a file again adds only what is missing.
pub(super) async fn import(store: &Store, files: &[PathBuf]) -> Result<()> {
    let ingest = Ingest::new(store.clone(), None, &[], false).await?;
    let mut totals = ImportTotals::default();
    for path in files {
        let mut lines = lines_of(path);
        let mut running = JoinSet::new();
        let mut number = 0;
        while let Some(line) = lines.recv().await {
            let line = line.with_context(|| format!("cannot read {}", path.display()))?;
            number += 1;
            let store = store.clone();
            let ingest = ingest.clone();
            running.spawn(async move { (number, take(&store, &ingest, &line).await) });
            if running.len() >= AT_ONCE
                && let Some(done) = running.join_next().await
            {
                totals.add(path, done?)?;
            }
            if number % LINES_BETWEEN_NOTES == 0 {
                tracing::info!(lines = number, "importing");
            }
        }
        while let Some(done) = running.join_next().await {
            totals.add(path, done?)?;
        }
    }
    store.recount_all().await?;
    let ImportTotals {
        new,
        known,
        deleted,
        refused,
    } = totals;
    println!(
        "Imported {}: {known} known already, {deleted} deleted.",
        count(new, "new report")
    );
    ensure!(
        refused == 0,
        "{} could not be imported",
        count(refused, "line")
    );
    Ok(())
}

async fn take(store: &Store, ingest: &Ingest, line: &[u8]) -> Result<LineOutcome, Refusal> {
    if let Some(Tombstone { deleted }) = tombstone(line) {
        let is_new = store.delete_report(deleted).await?;
        return Ok(if is_new {
            LineOutcome::Deleted
        } else {
            LineOutcome::Known
        });
    }
    match ingest.import(line).await {
        Ok(receipt) if receipt.is_new => Ok(LineOutcome::New),
        Ok(_) | Err(Refusal::Deleted) => Ok(LineOutcome::Known),
        Err(Refusal::File(FileError::Empty)) => Ok(LineOutcome::Blank),
        Err(refusal) => Err(refusal),
    }
}

fn tombstone(line: &[u8]) -> Option<Tombstone> {
    // A longer line is a report, which need not be parsed twice.
    const LONGEST: usize = 200;
    if line.len() > LONGEST {
        return None;
    }
    serde_json::from_value(saved_json(line).ok()?).ok()
}

impl ImportTotals {
    fn add(
        &mut self,
        path: &Path,
        (line, outcome): (usize, Result<LineOutcome, Refusal>),
    ) -> Result<()> {
        match outcome {
            Ok(LineOutcome::New) => self.new += 1,
            Ok(LineOutcome::Known) => self.known += 1,
            Ok(LineOutcome::Deleted) => self.deleted += 1,
            Ok(LineOutcome::Blank) => {}
            Err(Refusal::Store(error)) => {
                return Err(error).context("the import stopped; run it again to go on");
            }
            Err(refusal) => {
                self.refused += 1;
                if self.refused <= COMPLAINTS_SHOWN {
                    eprintln!("{}, line {line}: {refusal}", path.display());
                }
            }
        }
        Ok(())
    }
}

/// Read on a thread of its own, so that Ctrl-C works while stdin is silent.
fn lines_of(path: &Path) -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let path = path.to_owned();
    let (sender, receiver) = mpsc::channel(AT_ONCE);
    std::thread::spawn(move || {
        if let Err(error) = read_lines(&path, |line| sender.blocking_send(Ok(line)).is_ok()) {
            let _ = sender.blocking_send(Err(error));
        }
    });
    receiver
}

fn read_lines(path: &Path, mut wanted: impl FnMut(Vec<u8>) -> bool) -> io::Result<()> {
    let mut file: Box<dyn BufRead> = match path.to_str() {
        Some("-") => Box::new(io::stdin().lock()),
        _ => Box::new(BufReader::new(File::open(path)?)),
    };
    if file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        return Err(io::Error::other(
            "it is compressed; pipe it through gunzip to `import -`",
        ));
    }
    let mut file = BufReader::new(DecodeReaderBytes::new(file));
    loop {
        // One byte over the limit is enough to have the line refused by name.
        let most = limits::FILE_BYTES as u64 + 1;
        let mut line = Vec::new();
        if file.by_ref().take(most).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        if line.pop_if(|last| *last == b'\n').is_none() {
            file.skip_until(b'\n')?;
        }
        if !wanted(line) {
            return Ok(());
        }
    }
}
