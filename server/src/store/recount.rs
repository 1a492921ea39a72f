//! Brings the votes into line with the reports.
//!
//! All of a contributor's votes are made afresh from its runs. Uploads, deletions, hidings and
//! reindexing are therefore one case, and doing the work twice is harmless.

use std::collections::BTreeMap;

use firstcall_report::PublicKey;
use futures_util::TryStreamExt;
use sqlx::PgConnection;

use super::{Lock, Result, Store, rows};
use crate::votes::vote::MOST_RUNS;
use crate::votes::{Network, VoteCounter};

/// A batch takes contributors from this many rows of the queue, until they have this many runs.
const BATCH_QUEUED: i64 = 300;
const BATCH_RUNS: i64 = 700;

impl Store {
    /// Works through one batch of the queue. `false` if the queue was empty.
    pub(crate) async fn recount(&self) -> Result<bool> {
        let any = sqlx::query_scalar!(r#"SELECT EXISTS (SELECT FROM recount_queue) AS "any!""#);
        if !any.fetch_one(&self.background).await? {
            return Ok(false);
        }
        let mut transaction = self.background.begin().await?;
        Lock::Votes.take(&mut transaction).await?;
        let (contributors, has_removal) = take_batch(&mut transaction).await?;
        if !contributors.is_empty() {
            replace_votes(&mut transaction, &contributors).await?;
            log_change(&mut transaction, &contributors, has_removal).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// Works through all that is in the queue now. Later arrivals are left to the servers.
    pub(crate) async fn recount_all(&self) -> Result<()> {
        let last = sqlx::query_scalar!("SELECT max(number) FROM recount_queue");
        let last = last.fetch_one(&self.background).await?;
        let first = || sqlx::query_scalar!("SELECT min(number) FROM recount_queue");
        while first()
            .fetch_one(&self.background)
            .await?
            .is_some_and(|first| Some(first) <= last)
        {
            self.recount().await?;
        }
        Ok(())
    }

    /// Drops the changes that are over five minutes old, and with them the keys of deleted reports.
    /// The newest of those is only emptied. A server that starts after a long stop follows the log
    /// from there, and would load all votes again if that change were gone.
    pub(crate) async fn trim_vote_changes(&self) -> Result<()> {
        let mut transaction = self.background.begin().await?;
        Lock::Votes.take(&mut transaction).await?;
        let trim = sqlx::query!(
            "WITH last_old AS (
                 UPDATE vote_changes SET contributors = '{}'
                 WHERE number = (SELECT max(number) FROM vote_changes WHERE made_at < now() - interval '5 minutes')
                 RETURNING number
             )
             DELETE FROM vote_changes WHERE number < (SELECT number FROM last_old)"
        );
        trim.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}

/// Gives the contributors, and whether one has had a report deleted or hidden. A report that is
/// committed after this has its own row in the queue, so none is missed.
async fn take_batch(transaction: &mut PgConnection) -> Result<(Vec<Vec<u8>>, bool)> {
    let take = sqlx::query!(
        r#"WITH waiting AS (
               SELECT contributor, min(number) AS number,
                      (SELECT count(*) FROM (
                           SELECT FROM reports WHERE contributor = queued.contributor LIMIT $2
                       ) AS some_reports) AS runs
               FROM (SELECT * FROM recount_queue ORDER BY number LIMIT $1) AS queued GROUP BY contributor
           ), batch AS (
               SELECT contributor
               FROM (SELECT contributor, sum(runs) OVER (ORDER BY number) - runs AS earlier FROM waiting) AS sums
               WHERE earlier < $2
           ), taken AS (
               DELETE FROM recount_queue WHERE contributor = ANY(ARRAY(SELECT contributor FROM batch))
               RETURNING is_removal
           )
           SELECT ARRAY(SELECT contributor FROM batch) AS "contributors!",
                  EXISTS (SELECT FROM taken WHERE is_removal) AS "has_removal!""#,
        BATCH_QUEUED,
        BATCH_RUNS,
    );
    let batch = take.fetch_one(transaction).await?;
    Ok((batch.contributors, batch.has_removal))
}

async fn replace_votes(transaction: &mut PgConnection, contributors: &[Vec<u8>]) -> Result<()> {
    let mut counters = BTreeMap::<PublicKey, (Option<Network>, VoteCounter)>::new();
    let select = sqlx::query(
        "SELECT queued.contributor, run.*, false AS is_copy
         FROM unnest($1::bytea[]) AS queued (contributor), LATERAL (
             SELECT runs.*, network FROM reports JOIN runs USING (seq)
             WHERE contributor = queued.contributor AND hidden_by IS NULL ORDER BY seq DESC LIMIT $2
         ) AS run
         WHERE NOT is_copy(samples, queued.contributor)",
    );
    let mut runs = select
        .bind(contributors)
        .bind(MOST_RUNS as i64)
        .fetch(&mut *transaction);
    while let Some(row) = runs.try_next().await? {
        let (network, counter) = counters.entry(rows::contributor(&row)?).or_default();
        *network = network.or(rows::network(&row)?);
        counter.add(rows::run(&row)?);
    }
    drop(runs);

    let votes = counters.into_iter().flat_map(|(key, (network, counter))| {
        counter
            .votes()
            .into_iter()
            .map(move |vote| rows::vote_to_json(key, network, &vote).to_string())
    });
    let replace = sqlx::query!(
        "WITH earlier AS (DELETE FROM votes WHERE contributor = ANY($1))
         INSERT INTO votes
         SELECT vote.* FROM unnest($2::text[]) AS json, json_populate_record(NULL::votes, json::json) AS vote",
        contributors,
        &votes.collect::<Vec<_>>(),
    );
    replace.execute(transaction).await?;
    Ok(())
}

async fn log_change(
    transaction: &mut PgConnection,
    contributors: &[Vec<u8>],
    has_removal: bool,
) -> Result<()> {
    let insert = sqlx::query!(
        "INSERT INTO vote_changes (contributors, has_removal) VALUES ($1, $2)",
        contributors,
        has_removal,
    );
    insert.execute(transaction).await?;
    Ok(())
}
