//! The release files that a server offers.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::Stream;
use futures_util::stream::try_unfold;
use sha2::{Digest, Sha256};

pub(crate) const SUMS: &str = "SHA256SUMS";
const PIECE_BYTES: usize = 64 * 1024;

/// By name. A name holds nothing that a URL or a shell would act on.
#[derive(Default)]
pub(crate) struct Downloads(pub(crate) BTreeMap<String, Download>);

pub(crate) struct Download {
    pub(crate) sha256: String,
    pub(crate) bytes: u64,
    /// Kept open, so that the sum still fits when a new release has taken the file's name.
    file: Arc<File>,
}

impl Downloads {
    /// Takes the files whose names begin with `firstcall`, so that a wrong folder leaks little.
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        let entries =
            fs::read_dir(folder).with_context(|| format!("cannot read --downloads {shown}"))?;
        let listed = fs::read_to_string(folder.join(SUMS)).unwrap_or_default();
        let listed = listed.lines().filter_map(|line| line.split_once(' '));
        let listed: BTreeMap<_, _> = listed
            .map(|(sum, name)| (name.trim_start_matches([' ', '*']), sum))
            .collect();
        let mut all = BTreeMap::new();
        for entry in entries {
            let entry = entry?;
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_plain = name
                .bytes()
                .all(|c| c.is_ascii_alphanumeric() || b"-_.+".contains(&c));
            if !(name.starts_with("firstcall") && is_plain && path.is_file()) {
                continue;
            }
            let download =
                Download::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let fits = listed
                .get(name.as_str())
                .is_none_or(|sum| **sum == download.sha256);
            ensure!(
                fits,
                "{} does not match its line in {SUMS}; copy it again",
                path.display()
            );
            all.insert(name, download);
        }
        ensure!(
            !all.is_empty(),
            "{shown} holds no release files; scripts/release builds them into dist/"
        );
        Ok(Self(all))
    }

    /// As `sha256sum` writes them.
    pub(crate) fn sums(&self) -> String {
        self.0
            .iter()
            .map(|(name, file)| format!("{}  {name}\n", file.sha256))
            .collect()
    }
}

impl Download {
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut hasher = Sha256::new();
        let mut bytes = 0;
        while let Some(piece) = piece(&file, bytes)? {
            hasher.update(&piece);
            bytes += piece.len() as u64;
        }
        let sha256 = data_encoding::HEXLOWER.encode(&hasher.finalize());
        Ok(Self {
            sha256,
            bytes,
            file: file.into(),
        })
    }

    pub(crate) fn content(&self) -> impl Stream<Item = io::Result<Vec<u8>>> + use<> {
        try_unfold((self.file.clone(), 0), async |(file, offset)| {
            let read = move || {
                let next = |piece: Vec<u8>| {
                    let end = offset + piece.len() as u64;
                    (piece, (file.clone(), end))
                };
                Ok(piece(&file, offset)?.map(next))
            };
            tokio::task::spawn_blocking(read).await?
        })
    }
}

fn piece(file: &File, offset: u64) -> io::Result<Option<Vec<u8>>> {
    let mut piece = vec![0; PIECE_BYTES];
    let length = file.read_at(&mut piece, offset)?;
    piece.truncate(length);
    Ok((length > 0).then_some(piece))
}
