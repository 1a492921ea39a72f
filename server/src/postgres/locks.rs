//! Postgres believes its lock files while any process has the id in them. In a restored backup,
//! or after a container's restart, that is often some other process.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub(super) fn remove_stale(cluster: &Path) {
    let _ = fs::remove_file(cluster.join(format!(".s.PGSQL.{}.lock", super::PORT)));
    let pid_file = cluster.join("postmaster.pid");
    let text = fs::read_to_string(&pid_file).unwrap_or_default();
    let pid = text.lines().next().unwrap_or("none");
    if is_surely_no_postmaster(Path::new("/proc"), pid, cluster) {
        let _ = fs::remove_file(pid_file);
    }
}

/// A postmaster works in its cluster's folder. One that is still shutting down keeps its lock.
fn is_surely_no_postmaster(proc: &Path, pid: &str, cluster: &Path) -> bool {
    // There may be no `/proc`, or a container may have that of its host, with other ids.
    let own_id = std::process::id().to_string();
    if !fs::read_link(proc.join("self")).is_ok_and(|id| id == Path::new(&own_id)) {
        return false;
    }
    let identity = |path: &Path| fs::metadata(path).map(|found| (found.dev(), found.ino()));
    match identity(&proc.join(pid).join("cwd")) {
        Ok(folder) => identity(cluster).is_ok_and(|own| own != folder),
        Err(error) => error.kind() == ErrorKind::NotFound,
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_a_proc_with_our_own_ids_can_show_a_lock_to_be_stale() {
        let folder = tempfile::tempdir().unwrap();
        let proc = folder.path();
        let cluster = folder.path().join("cluster");
        for name in ["cluster", "7", "8"] {
            fs::create_dir(proc.join(name)).unwrap();
        }
        symlink(&cluster, proc.join("7/cwd")).unwrap();
        symlink("/", proc.join("8/cwd")).unwrap();
        let stale = || ["7", "8", "9"].map(|pid| is_surely_no_postmaster(proc, pid, &cluster));
        assert_eq!(stale(), [false; 3]);

        symlink((std::process::id() + 1).to_string(), proc.join("self")).unwrap();
        assert_eq!(stale(), [false; 3]);

        fs::remove_file(proc.join("self")).unwrap();
        symlink(std::process::id().to_string(), proc.join("self")).unwrap();
        assert_eq!(stale(), [false, true, true]);
    }
}
