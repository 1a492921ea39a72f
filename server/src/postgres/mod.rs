//! The private database: a real Postgres that the server creates, runs and stops.
//!
//! A data folder holds `lock`, `postgres.log` and the cluster, `postgres/`. The only way in is
//! the unix socket inside the cluster's folder, which nobody but its owner and root can enter.

mod binaries;
mod folder;
mod locks;
mod supervisor;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::Signal;

use binaries::Binaries;
use folder::Folder;
use supervisor::Supervisor;

/// Postgres's "fast" shutdown: roll back, checkpoint, exit.
const FAST_SHUTDOWN: Signal = Signal::SIGINT;

pub(crate) const USER: &str = "firstcall";
pub(crate) const DATABASE: &str = "postgres";
/// Only names the socket file: nothing listens on TCP.
pub(crate) const PORT: u16 = 5432;

/// Added to a new cluster's `postgresql.conf`, where its operator can change them. Votes are
/// rewritten every second under load, so their old versions must be cleared away promptly.
const SETTINGS: &str = "
shared_buffers = 512MB
max_wal_size = 2GB
autovacuum_naptime = 10s
# The values of a failed statement are reports, which may be deleted later.
log_error_verbosity = terse
";

/// What the database is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Creates it if need be. Refuses one that is running: it would vanish with the other server.
    Serve,
    /// An operator's command needs it to exist, and works beside a running server.
    Maintain,
    /// An import creates it if need be, and works beside a running server.
    Load,
}

/// Fields drop in order: Postgres has stopped before the lock is given up.
pub(crate) struct PrivatePostgres {
    _supervisor: Option<Supervisor>,
    cluster: Folder,
    log: PathBuf,
    _lock: File,
}

impl PrivatePostgres {
    /// Returns once Postgres has been spawned; it takes connections a moment later.
    pub(crate) fn start(data_dir: &Path, purpose: Purpose) -> Result<Self> {
        let shown = data_dir.display();
        ensure!(
            purpose != Purpose::Maintain || data_dir.join("postgres").exists(),
            "{shown} holds no database; pass the server's --data-dir or DATABASE_URL"
        );
        let lock = create_private(data_dir)
            .and_then(|()| File::create(data_dir.join("lock")))
            .with_context(|| format!("cannot write to {shown}; choose another --data-dir"))?;
        let cluster = data_dir.join("postgres");
        let log = data_dir.join("postgres.log");
        let (supervisor, cluster) = match lock.try_lock() {
            Ok(()) => {
                let binaries = prepare(&cluster)?;
                locks::remove_stale(&cluster);
                let cluster = Folder::open(&cluster)?;
                (Some(run(&binaries, &cluster, &log)?), cluster)
            }
            Err(TryLockError::WouldBlock) if purpose != Purpose::Serve => {
                (None, Folder::open(&cluster)?)
            }
            Err(TryLockError::WouldBlock) => bail!(
                "another firstcall-server is using {shown}; stop it, or choose another --data-dir"
            ),
            Err(TryLockError::Error(error)) => bail!("cannot lock {shown}: {error}"),
        };
        Ok(Self {
            _supervisor: supervisor,
            cluster,
            log,
            _lock: lock,
        })
    }

    pub(crate) fn socket_folder(&self) -> PathBuf {
        self.cluster.path()
    }

    /// Postgres's last words, for when it does not come up.
    pub(crate) fn log_tail(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(6)..].join("\n");
        format!("{} ends:\n{tail}", self.log.display())
    }
}

fn create_private(path: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Creates the cluster if there is none, and finds the programs that can run it.
fn prepare(cluster: &Path) -> Result<Binaries> {
    if let Ok(version) = fs::read_to_string(cluster.join("PG_VERSION")) {
        return Binaries::find(binaries::major_in(&version));
    }
    let binaries = Binaries::find(None)?;
    // Built aside and renamed, so that an interrupted first start leaves no half-made cluster.
    let unfinished = cluster.with_extension("new");
    if unfinished.exists() {
        fs::remove_dir_all(&unfinished)?;
    }
    create_private(&unfinished)?;
    let folder = Folder::open(&unfinished)?;
    let output = folder
        .command(&binaries.path("initdb"))?
        .args(["--username", USER, "--auth=trust", "--encoding=UTF8"])
        .args(["--locale=C", "--pgdata"])
        .arg(folder.path())
        .output()
        .context("cannot run `initdb`")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`initdb` failed: {complaint}");
    let mut settings = File::options()
        .append(true)
        .open(unfinished.join("postgresql.conf"))?;
    settings.write_all(SETTINGS.as_bytes())?;
    settings.sync_all()?;
    fs::rename(&unfinished, cluster)
        .with_context(|| format!("{} exists but is no database", cluster.display()))?;
    // Unless the new name is on disk, a power cut would leave a cluster that the next start removes.
    File::open(cluster.join(".."))?.sync_all()?;
    Ok(binaries)
}

fn run(binaries: &Binaries, cluster: &Folder, log: &Path) -> Result<Supervisor> {
    let log = File::options().create(true).append(true).open(log)?;
    let mut command = cluster.command(&binaries.path("postgres"))?;
    command
        .args(["-c", "listen_addresses=", "-c", "log_checkpoints=off"])
        .args(["-p", &PORT.to_string(), "-D"])
        .arg(cluster.path())
        .arg("-k")
        .arg(cluster.path())
        .stdout(log.try_clone()?)
        .stderr(log);
    Supervisor::start(command)
}
