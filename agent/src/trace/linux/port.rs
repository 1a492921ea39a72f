//! Who listens on a TCP port. No connection is made, so the server sees nothing.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use procfs::net::TcpState;

use super::tree::{ListedProcess, ProcessTree};

#[derive(PartialEq)]
pub(super) struct Listener {
    /// What a descriptor for it links to, in `/proc`.
    link: PathBuf,
    user: u32,
}

pub(super) fn listeners(port: u16) -> Vec<Listener> {
    let tables = [procfs::net::tcp(), procfs::net::tcp6()];
    let sockets = tables.into_iter().flatten().flatten();
    sockets
        .filter(|socket| socket.state == TcpState::Listen && socket.local_address.port() == port)
        .map(|socket| Listener {
            link: format!("socket:[{}]", socket.inode).into(),
            user: socket.uid,
        })
        .collect()
}

impl Listener {
    pub(super) fn belongs_to(&self, tree: &ProcessTree) -> bool {
        let (ours, others) = tree.members_and_others();
        let holds = |process: &ListedProcess| self.is_open_in(&process.folder).unwrap_or(false);
        if ours.iter().any(holds) {
            return true;
        }
        // A process that has gained privileges hides its descriptors. The socket is taken to be its
        // own if the user is the same, and no process that can be seen has it.
        let may_hold = |process: &ListedProcess| {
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
