//! Opens the database that the options name.

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::options::Options;
use crate::postgres::{PrivatePostgres, Purpose};
use crate::store::Store;

/// Fields drop in order: Postgres has stopped before its throwaway folder is removed.
pub(crate) struct Database {
    pub(crate) store: Store,
    _private: Option<PrivatePostgres>,
    _throwaway: Option<TempDir>,
}

impl Database {
    pub(crate) async fn open(options: &Options, purpose: Purpose) -> Result<Self> {
        // Decided first, so that generated data can never reach a database that is kept.
        let throwaway = options
            .demo
            .map(|_| TempDir::with_prefix("firstcall-demo-"));
        let throwaway = throwaway
            .transpose()
            .context("cannot make a temporary folder")?;
        let variable = |name| std::env::var(name).ok().filter(|url| !url.is_empty());
        let url = variable("DATABASE_URL");
        let read_url = variable("DATABASE_READ_URL");
        let ready = |store: Store| match purpose {
            Purpose::Serve => store,
            _ => store.without_time_limits(),
        };
        let folder = match (&throwaway, url) {
            (Some(folder), _) => folder.path().to_owned(),
            (None, None) if read_url.is_some() => {
                bail!("DATABASE_READ_URL needs DATABASE_URL, the database that it is a replica of")
            }
            (None, None) => options.data_dir()?,
            (None, Some(url)) => {
                let read_url = if purpose == Purpose::Serve {
                    read_url
                } else {
                    None
                };
                return Ok(Self {
                    store: ready(Store::at_url(&url, read_url.as_deref()).await?),
                    _private: None,
                    _throwaway: None,
                });
            }
        };
        tracing::info!(folder = %folder.display(), "using the private database");
        let private = PrivatePostgres::start(&folder, purpose)?;
        let store = Store::at_socket(&private.socket_folder()).await.map(ready);
        Ok(Self {
            store: store.with_context(|| {
                format!("the private database did not start. {}", private.log_tail())
            })?,
            _private: Some(private),
            _throwaway: throwaway,
        })
    }

    pub(crate) async fn close(self) {
        // A query that is still running must not hold up the exit.
        let _ = tokio::time::timeout(std::time::Duration::from_secs(2), self.store.close()).await;
    }
}
