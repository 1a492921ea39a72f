//! Commits uploads.

use std::sync::atomic::Ordering::Relaxed;

use firstcall_report::SignedReport;
use futures_util::TryFutureExt;
use sqlx::{Connection, PgConnection};

use super::connect::in_time;
use super::{Error, Lock, Result, Store, rows};
use crate::identity::Dimension;
use crate::votes::{Network, StoredRun};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Insertion {
    Shown,
    /// Stored, under an operator's decision that covers it.
    Hidden,
    /// It is there already, or was deleted: [`Store::presence`] tells which.
    Skipped,
}

impl Store {
    /// Returns once the report is committed. `run` is marked if its samples are a copy.
    pub(crate) async fn insert_report(
        &self,
        signed: &SignedReport,
        run: &mut StoredRun,
        network: Option<Network>,
    ) -> Result<Insertion> {
        let id = signed.id();
        let key = signed.key();
        let insert = sqlx::query!(
            r#"WITH report AS (
                   INSERT INTO reports (id, contributor, agent, protected, payload, signature, card, network, names)
                   SELECT $1, $2, $3, $4, $5, $6, $7, $9, $10 FROM pg_advisory_xact_lock_shared($11)
                   ON CONFLICT (id) DO NOTHING RETURNING seq, hidden_by
               ), run AS (
                   INSERT INTO runs
                   SELECT run.* FROM report,
                       json_populate_record(json_populate_record(NULL::runs, json_build_object('seq', seq)), $8::text::json) AS run
                   RETURNING seq, samples
               ), sender AS (
                   -- The update changes nothing. It makes the statement return the row that was there.
                   INSERT INTO first_senders SELECT samples, sha256(samples || $2), seq FROM run WHERE samples IS NOT NULL
                   ON CONFLICT (samples) DO UPDATE SET seq = first_senders.seq
                   RETURNING owner <> sha256(samples || $2) AS is_copy
               )
               SELECT hidden_by IS NOT NULL AS "hidden!", (SELECT is_copy FROM sender) FROM report"#,
            id.as_bytes(),
            key.as_bytes(),
            signed.report().agent,
            signed.protected(),
            signed.payload(),
            signed.signature(),
            run.setup.get(Dimension::Card),
            rows::run_to_json(signed.report(), run).to_string(),
            network.map(|network| network.0),
            &run.name_keys(),
            Lock::Uploads.key(),
        );
        let inserted = in_time(insert.fetch_optional(&self.uploads).err_into()).await;
        let has_failed = matches!(inserted, Err(Error::Unavailable(_)));
        self.upload_failed.store(has_failed, Relaxed);
        let Some(inserted) = inserted? else {
            return Ok(Insertion::Skipped);
        };
        if inserted.is_copy == Some(true) {
            run.mark_as_copy();
        }
        Ok(if inserted.hidden {
            Insertion::Hidden
        } else {
            Insertion::Shown
        })
    }

    /// The key of the hash that stands for a sender's network.
    pub(crate) async fn network_secret(&self) -> Result<Vec<u8>> {
        let select = sqlx::query_scalar!("SELECT secret FROM network_secret");
        Ok(select.fetch_one(&self.pool).await?)
    }

    /// A database with a full disk still answers. So after a failed upload, and until one
    /// succeeds, this writes two megabytes and rolls them back.
    pub(super) async fn check_disk_space(&self, connection: &mut PgConnection) -> Result<()> {
        if self.upload_failed.load(Relaxed) {
            let mut transaction = connection.begin().await?;
            let fill = "CREATE TEMPORARY TABLE room AS SELECT repeat('x', 1000) FROM generate_series(1, 2000)";
            sqlx::raw_sql(fill).execute(&mut *transaction).await?;
            transaction.rollback().await?;
            self.upload_failed.store(false, Relaxed);
        }
        Ok(())
    }
}
