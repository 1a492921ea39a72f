//! Who listens on a TCP port. No connection is made, so the server sees nothing.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use super::tree::{Process, ProcessTree};

#[derive(PartialEq)]
pub(super) struct Listener {
    /// What a descriptor for it links to, in `/proc`.
    link: PathBuf,
    user: u32,
}

pub(super) fn listeners(port: u16) -> Vec<Listener> {
    const LISTEN: &str = "0A";
    let suffix = format!(":{port:04X}");
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(File::open);
    let lines = tables
        .into_iter()
        .flatten()
        .flat_map(|table| BufReader::new(table).lines().map_while(Result::ok));
    let parse = |line: String| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTEN, _, _, _, user, _, inode, ..] if local.ends_with(&suffix) => {
            Some(Listener {
                link: format!("socket:[{inode}]").into(),
                user: user.parse().ok()?,
            })
        }
        _ => None,
    };
    lines.filter_map(parse).collect()
}

impl Listener {
    pub(super) fn belongs_to(&self, tree: &ProcessTree) -> bool {
        let (ours, others) = tree.members_and_others();
        let holds = |process: &Process| self.is_open_in(&process.folder).unwrap_or(false);
        if ours.iter().any(holds) {
            return true;
        }
        // A process that has gained privileges hides its descriptors. The socket is taken to be its
        // own if the user is the same, and no process that can be seen has it.
        let may_hold = |process: &Process| {
            let open = self.is_open_in(&process.folder);
            process.user == self.user
                && open.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        };
        ours.iter().any(may_hold) && !others.iter().any(holds)
    }

    fn is_open_in(&self, process: &Path) -> io::Result<bool> {
        for descriptor in fs::read_dir(process.join("fd"))? {
            match descriptor?.path().read_link() {
                Ok(link) if link == self.link => return Ok(true),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
                _ => {}
            }
        }
        Ok(false)
    }
}
