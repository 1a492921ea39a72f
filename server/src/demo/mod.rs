//! Fills a throwaway database with generated reports.

mod population;

use anyhow::Result;
use firstcall_report::Timestamp;
use tokio::task::JoinSet;

use crate::store::Store;
use crate::votes::StoredRun;
pub use population::Population;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum DemoSite {
    /// 2,400 reports on 24 cards
    Grown,
    /// 160 reports on 6 cards and 18 releases
    Young,
}

/// Enough to keep signing going while other inserts wait for the disk.
const LOADERS: u64 = 4;

/// Returns once every summary is complete. `store` must be the one that `--demo` opened.
pub(crate) async fn fill(store: &Store, site: DemoSite) -> Result<()> {
    let population = match site {
        DemoSite::Grown => Population::demo(Timestamp::now()),
        DemoSite::Young => Population::young(Timestamp::now()),
    };
    tracing::info!(reports = population.size(), "generating synthetic data");
    let mut loaders = JoinSet::new();
    for first in 0..LOADERS {
        let store = store.clone();
        let population = population.clone();
        loaders.spawn(async move {
            for index in (first..population.size()).step_by(LOADERS as usize) {
                let signed = population.signed(index)?;
                store
                    .insert_report(
                        &signed,
                        &mut StoredRun::of(signed.report(), Timestamp::now()),
                        None,
                    )
                    .await?;
            }
            anyhow::Ok(())
        });
    }
    loaders
        .join_all()
        .await
        .into_iter()
        .collect::<Result<()>>()?;
    store.recount_all().await?;
    Ok(())
}
