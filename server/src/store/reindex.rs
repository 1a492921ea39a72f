//! Makes every run and vote again from the signed bytes, while the site stays up.
//!
//! Reports are taken in the order of their contributors, so that each is recounted about once.
//! Every step is a short transaction that records how far the work has come, so it can be stopped
//! at any moment.

use std::time::Duration;

use firstcall_report::Timestamp;
use sqlx::{Connection, PgConnection};

use super::reports::reassemble;
use super::{Lock, Result, Store, rows};
use crate::votes::StoredRun;

/// Names the rules that runs and votes are made by: `build.rs` hashes their source.
const RULES: &str = env!("FIRSTCALL_RULES");
const REPORTS_A_STEP: i64 = 500;
const BETWEEN_TRIES: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
pub(crate) struct Progress {
    /// What is being done, such as "reading reports".
    pub(crate) stage: &'static str,
    /// From 0 to 1.
    pub(crate) share: f64,
}

type Watcher<'a> = &'a mut (dyn FnMut(Progress) + Send);

impl Store {
    /// Goes on from where an interrupted run stopped. Returns the number of reports.
    pub(crate) async fn reindex(&self, watcher: Watcher<'_>) -> Result<u64> {
        let mut connection = self.lock_reindexing(watcher).await?;
        let reports = self.reindex_with(&mut connection, watcher).await?;
        connection.close().await?;
        Ok(reports)
    }

    /// Reindexes if the runs and votes were made by other rules than this server's.
    pub(crate) async fn reindex_if_stale(&self, watcher: Watcher<'_>) -> Result<()> {
        if is_current(&mut *self.pool.acquire().await?).await? {
            return Ok(());
        }
        let mut connection = self.lock_reindexing(watcher).await?;
        // A server that started at the same time may have done it while this one waited.
        if !is_current(&mut connection).await? {
            self.reindex_with(&mut connection, watcher).await?;
        }
        Ok(connection.close().await?)
    }

    /// A connection that holds the lock until it is closed.
    async fn lock_reindexing(&self, watcher: Watcher<'_>) -> Result<PgConnection> {
        let mut connection = self.background.acquire().await?.detach();
        let lock = || sqlx::query_scalar!("SELECT pg_try_advisory_lock($1)", Lock::Reindex.key());
        while lock().fetch_one(&mut connection).await? != Some(true) {
            let stage = "waiting for another reindex";
            watcher(Progress { stage, share: 0.0 });
            tokio::time::sleep(BETWEEN_TRIES).await;
        }
        Ok(connection)
    }

    async fn reindex_with(
        &self,
        connection: &mut PgConnection,
        watcher: Watcher<'_>,
    ) -> Result<u64> {
        let begin = sqlx::query!(
            "UPDATE derivation SET reindexing = $1, last_contributor = '', last_seq = 0
             WHERE reindexing IS DISTINCT FROM $1",
            RULES
        );
        begin.execute(&mut *connection).await?;
        let counts = sqlx::query!(
            r#"SELECT count(*) AS "all!",
                      count(*) FILTER (WHERE (contributor, seq) <= (last_contributor, last_seq)) AS "done!"
               FROM reports, derivation"#,
        );
        let counts = counts.fetch_one(&mut *connection).await?;
        let mut done = counts.done.unsigned_abs();
        loop {
            let share = (done as f64 / counts.all.max(1) as f64).min(1.0);
            watcher(Progress {
                stage: "reading reports",
                share,
            });
            // Recounting one step's contributors overlaps with reading the next step's reports.
            match tokio::try_join!(step(connection), self.recount_all())? {
                (0, ()) => break,
                (reports, ()) => done += reports,
            }
        }
        // The steps miss keys with votes and no reports, and copies that were read before their original.
        let missed = sqlx::query!(
            "INSERT INTO recount_queue (contributor)
             SELECT contributor FROM votes WHERE NOT EXISTS (SELECT FROM reports WHERE contributor = votes.contributor)
             UNION
             SELECT contributor FROM runs JOIN reports USING (seq) JOIN first_senders AS first USING (samples)
             WHERE first.seq <> runs.seq",
        );
        missed.execute(&mut *connection).await?;
        self.recount_all().await?;
        let finish = sqlx::query!("UPDATE derivation SET rules = $1, reindexing = NULL", RULES);
        finish.execute(&mut *connection).await?;
        Ok(counts.all.unsigned_abs())
    }
}

/// A new database has nothing derived, so it takes on this server's rules as it is.
async fn is_current(connection: &mut PgConnection) -> Result<bool> {
    let check = sqlx::query_scalar!(
        r#"WITH adopted AS (
               UPDATE derivation SET rules = $1 WHERE rules = '' AND NOT EXISTS (SELECT FROM reports) RETURNING rules
           )
           SELECT coalesce((SELECT rules FROM adopted), rules) = $1 AS "current!" FROM derivation"#,
        RULES,
    );
    Ok(check.fetch_one(connection).await?)
}

/// Makes the runs of the next reports, and queues their contributors. Returns how many there were.
async fn step(connection: &mut PgConnection) -> Result<u64> {
    let mut transaction = connection.begin().await?;
    // No decision is made or lifted while this step applies them.
    let lock = sqlx::query!("LOCK TABLE decisions IN ROW SHARE MODE");
    lock.execute(&mut *transaction).await?;
    // The lock keeps a report from being deleted before its run is written.
    let mut reports = sqlx::query!(
        r#"SELECT seq, protected, payload, signature,
                  floor(extract(epoch FROM received_at))::bigint AS "received_at!"
           FROM reports
           WHERE (contributor, seq) > ((SELECT last_contributor FROM derivation), (SELECT last_seq FROM derivation))
           ORDER BY contributor, seq LIMIT $1 FOR KEY SHARE"#,
        REPORTS_A_STEP,
    )
    .fetch(&mut *transaction);
    let mut seqs = Vec::new();
    let mut runs = Vec::new();
    let mut last = None;
    while let Some(row) = futures_util::TryStreamExt::try_next(&mut reports).await? {
        let signed = reassemble(row.protected, row.payload, row.signature)?;
        let received_at = Timestamp::from_second(row.received_at).unwrap_or_default();
        let derived = StoredRun::of(signed.report(), received_at);
        let mut run = rows::run_to_json(signed.report(), &derived);
        run["seq"] = row.seq.into();
        runs.push(run.to_string());
        seqs.push(row.seq);
        last = Some((signed.key(), row.seq));
        // The recount runs in the same task. Without a turn, its wait for a connection could time out.
        tokio::task::yield_now().await;
    }
    drop(reports);
    let Some((last_contributor, last_seq)) = last else {
        return Ok(0);
    };
    let remove = sqlx::query!("DELETE FROM runs WHERE seq = ANY($1)", &seqs);
    remove.execute(&mut *transaction).await?;
    // A report keeps a former key that a decision names, so that the decision still covers it.
    let write = sqlx::query!(
        "WITH written AS (
             INSERT INTO runs
             SELECT run.* FROM unnest($1::text[]) AS json, json_populate_record(NULL::runs, json::json) AS run
             RETURNING seq, card, array_remove(ARRAY[card, driver, os], NULL) COLLATE \"default\" AS names, samples
         ), named AS (
             SELECT seq, written.card, written.names || ARRAY(
                 SELECT name FROM decisions WHERE name = ANY(reports.names) AND name <> ALL(written.names) ORDER BY name
             ) AS names
             FROM written JOIN reports USING (seq) WHERE reports.seq = ANY($2)
         ), regrouped AS (
             UPDATE reports SET card = named.card, names = named.names FROM named
             WHERE reports.seq = ANY($2) AND reports.seq = named.seq
               AND (reports.card, reports.names) IS DISTINCT FROM (named.card, named.names)
         ), senders AS (
             INSERT INTO first_senders
             SELECT DISTINCT ON (samples) samples, sha256(samples || contributor), seq FROM written JOIN reports USING (seq)
             WHERE samples IS NOT NULL AND reports.seq = ANY($2) ORDER BY samples, seq
             ON CONFLICT (samples) DO UPDATE SET owner = excluded.owner, seq = excluded.seq
             WHERE excluded.seq < first_senders.seq
         ), queued AS (
             INSERT INTO recount_queue (contributor) SELECT DISTINCT contributor FROM reports WHERE seq = ANY($2)
         )
         UPDATE derivation SET last_contributor = $3, last_seq = $4",
        &runs,
        &seqs,
        last_contributor.as_bytes(),
        last_seq,
    );
    write.execute(&mut *transaction).await?;
    let decide = sqlx::query!(
        "UPDATE reports SET hidden_by = hiding_decision(id, contributor, agent, received_at, network, names)
         WHERE seq = ANY($1)
           AND hidden_by IS DISTINCT FROM hiding_decision(id, contributor, agent, received_at, network, names)",
        &seqs,
    );
    decide.execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(seqs.len() as u64)
}
