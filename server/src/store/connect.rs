//! Reaching the database, and how long to wait for it.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection};

use super::replica::Replica;
use super::{Error, Result, Store, is_transient};
use crate::postgres;

const REQUEST_CONNECTIONS: u32 = 10;
/// Few, so that a flood of uploads leaves the database time to count them.
const UPLOAD_CONNECTIONS: u32 = 4;
/// One for each background job.
const BACKGROUND_CONNECTIONS: u32 = 5;
/// How long a request waits for a connection before it is told that the database is away.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
/// A database that has frozen or been cut off cancels nothing, so the server gives up by itself.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(12);
/// A connection that has been idle for longer is tried before it is used.
const TRUSTED_FOR: Duration = Duration::from_millis(300);
/// How long a starting server waits for a database that does not answer, as it may be starting too.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(20);
/// How long it waits for one that answers "not yet", as it does while it recovers from a crash.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(600);
/// The SQLSTATE of "not yet".
const CANNOT_CONNECT_NOW: &str = "57P03";

/// For every connection.
const SETTINGS: [&str; 7] = [
    // Compiling a query, or starting helpers for it, would take longer than running it.
    "jit = off",
    "max_parallel_workers_per_gather = 0",
    // The best plan depends on the filter's keys, and on tables that grow from nothing.
    "plan_cache_mode = force_custom_plan",
    "random_page_cost = 1.1",
    // A server that vanishes with a worker's lock gives it up within half a minute.
    "tcp_keepalives_idle = 10",
    "tcp_keepalives_interval = 5",
    "tcp_keepalives_count = 4",
];
/// For the connections that answer requests.
const TIME_LIMIT: &str = "statement_timeout = '10s'";

impl Store {
    /// Reads go to `read_url` while it keeps up with `url`.
    pub(crate) async fn at_url(url: &str, read_url: Option<&str>) -> anyhow::Result<Self> {
        let replica = read_url.map(|url| parse("DATABASE_READ_URL", url));
        let store = Self::connect(parse("DATABASE_URL", url)?, replica.transpose()?).await;
        store.context("cannot use the database that DATABASE_URL names")
    }

    pub(crate) async fn at_socket(folder: &Path) -> anyhow::Result<Self> {
        let options = PgConnectOptions::new_without_pgpass()
            .socket(folder)
            .port(postgres::PORT)
            .username(postgres::USER)
            .database(postgres::DATABASE)
            .ssl_mode(PgSslMode::Disable);
        Self::connect(options, None).await
    }

    /// Waits for the database and migrates it. The migrator's lock lets servers start together.
    async fn connect(
        options: PgConnectOptions,
        replica: Option<PgConnectOptions>,
    ) -> anyhow::Result<Self> {
        let options = named(options);
        let mut connection = wait_for(&options).await?;
        apply(&mut connection, &[]).await?;
        let migrated = sqlx::migrate!("../migrations").run(&mut connection).await;
        migrated.context("cannot migrate the database")?;
        connection.close().await?;

        let requests = || pool_of(REQUEST_CONNECTIONS, &[TIME_LIMIT]);
        let pool = requests().connect_lazy_with(options.clone());
        let replica =
            replica.map(|replica| Replica::watch(requests(), named(replica), pool.clone()).into());
        // An upload is one statement whose best plan is always the same.
        let uploads = pool_of(UPLOAD_CONNECTIONS, &[TIME_LIMIT, "plan_cache_mode = auto"]);
        // A batch of votes leaves a buffer of megabytes behind.
        let background = pool_of(BACKGROUND_CONNECTIONS, &[]).after_release(|connection, _| {
            connection.shrink_buffers();
            Box::pin(async { Ok(true) })
        });
        Ok(Self {
            pool,
            uploads: uploads.connect_lazy_with(options.clone()),
            background: background.connect_lazy_with(options),
            replica,
            upload_failed: Arc::default(),
        })
    }

    /// For an operator's command, whose queries may take any time.
    pub(crate) fn without_time_limits(self) -> Self {
        Self {
            pool: self.background.clone(),
            ..self
        }
    }
}

/// The URL may hold a password, so no message repeats it.
fn parse(variable: &str, url: &str) -> anyhow::Result<PgConnectOptions> {
    let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
    anyhow::ensure!(is_postgres, "{variable} must begin with postgres://");
    url.parse()
        .with_context(|| format!("{variable} is not a valid URL"))
}

/// PgBouncer refuses a connection that begins with any setting but the name.
fn named(options: PgConnectOptions) -> PgConnectOptions {
    let options = options.application_name("firstcall-server");
    options.extra_float_digits(None).disable_statement_logging()
}

async fn apply(connection: &mut PgConnection, more_settings: &[&str]) -> sqlx::Result<()> {
    let all = SETTINGS.iter().chain(more_settings);
    let statements: Vec<_> = all.map(|setting| format!("SET {setting}")).collect();
    let statements = sqlx::raw_sql(AssertSqlSafe(statements.join("; ")));
    statements.execute(connection).await.map(drop)
}

fn pool_of(connections: u32, more_settings: &'static [&'static str]) -> PgPoolOptions {
    PgPoolOptions::new()
        .after_connect(move |connection, _| Box::pin(apply(connection, more_settings)))
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
        .before_acquire(|connection, known| {
            Box::pin(
                async move { Ok(known.idle_for < TRUSTED_FOR || connection.ping().await.is_ok()) },
            )
        })
}

async fn wait_for(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    let longest_wait = |error: &sqlx::Error| match error {
        sqlx::Error::Database(error)
            if error.code().is_some_and(|code| code == CANNOT_CONNECT_NOW) =>
        {
            RECOVERY_TIMEOUT
        }
        _ => SILENCE_TIMEOUT,
    };
    let started = Instant::now();
    let mut warned = false;
    loop {
        let attempt = tokio::time::timeout(SILENCE_TIMEOUT, options.connect()).await;
        match attempt.unwrap_or_else(|_| Err(no_answer())) {
            Err(error) if is_transient(&error) && started.elapsed() < longest_wait(&error) => {
                if started.elapsed() > ACQUIRE_TIMEOUT && !std::mem::replace(&mut warned, true) {
                    tracing::warn!(%error, "waiting for the database");
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            outcome => return outcome,
        }
    }
}

fn no_answer() -> sqlx::Error {
    std::io::Error::new(std::io::ErrorKind::TimedOut, "it does not answer").into()
}

/// Gives up on work that waits for the database for longer than any query may take.
pub(super) async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    within(ANSWER_TIMEOUT, work).await
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.map_err(|_| Error::Unavailable(no_answer()))?
}
