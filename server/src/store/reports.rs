//! The signed reports themselves.

use firstcall_report::{ReportId, SignedReport, Timestamp};
use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};

use super::{Among, Error, Result, Store, fixed, rows};
use crate::votes::StoredRun;

pub(crate) struct StoredReport {
    pub(crate) signed: SignedReport,
    pub(crate) run: StoredRun,
    pub(crate) received_at: Timestamp,
}

impl Store {
    /// `None` unless it is shown: [`Store::presence`] tells why.
    pub(crate) async fn report(&self, id: ReportId) -> Result<Option<StoredReport>> {
        let found = select(&mut *self.reader().await?, id).await?;
        if found.is_none() && self.replica.is_some() {
            // It may not have reached the replica yet.
            return select(&mut *self.pool.acquire().await?, id).await;
        }
        Ok(found)
    }

    /// The latest uploads, newest first, of one card or of all.
    pub(crate) async fn recent(
        &self,
        card: Option<&str>,
        limit: i64,
    ) -> Result<Vec<(ReportId, StoredRun)>> {
        let among = Among {
            card,
            ..Among::default()
        };
        let listed = self.list_reports(among, None, limit).await?.into_iter();
        Ok(listed.map(|report| (report.id, report.run)).collect())
    }

    /// The latest uploads that count, with one of these drivers and one of these cards.
    pub(crate) async fn latest_on(
        &self,
        platform: &str,
        drivers: &[String],
        cards: &[&str],
        limit: i64,
    ) -> Result<Vec<(ReportId, StoredRun)>> {
        let select = sqlx::query(
            "SELECT found.* FROM (SELECT DISTINCT unnest($2::text[]) AS wanted) AS drivers, LATERAL (
                 SELECT id, runs.*, false AS is_copy FROM runs JOIN reports USING (seq)
                 WHERE driver = wanted AND platform = $1 AND runs.card = ANY($3) AND standing = 'counted'
                   AND hidden_by IS NULL AND NOT is_copy(samples, contributor)
                 ORDER BY seq DESC LIMIT $4
             ) AS found ORDER BY seq DESC LIMIT $4",
        );
        let select = select.bind(platform).bind(drivers).bind(cards).bind(limit);
        let found = select.fetch_all(&mut *self.reader().await?).await?;
        let report = |row: &PgRow| Ok((ReportId::from_bytes(row.try_get("id")?), rows::run(row)?));
        found.iter().map(report).collect()
    }
}

async fn select(connection: &mut PgConnection, id: ReportId) -> Result<Option<StoredReport>> {
    let select = sqlx::query(
        "SELECT protected, payload, signature, floor(extract(epoch FROM received_at))::bigint AS received_at, runs.*,
                is_copy(samples, contributor)
         FROM reports JOIN runs USING (seq) WHERE id = $1 AND hidden_by IS NULL",
    );
    let Some(row) = select
        .bind(id.as_bytes())
        .fetch_optional(connection)
        .await?
    else {
        return Ok(None);
    };
    let part = |column| row.try_get(column);
    Ok(Some(StoredReport {
        signed: reassemble(part("protected")?, part("payload")?, part("signature")?)?,
        run: rows::run(&row)?,
        received_at: received_at(&row)?,
    }))
}

pub(super) fn received_at(row: &PgRow) -> Result<Timestamp> {
    Ok(Timestamp::from_second(row.try_get("received_at")?).unwrap_or_default())
}

pub(super) fn reassemble(
    protected: Vec<u8>,
    payload: Vec<u8>,
    signature: Vec<u8>,
) -> Result<SignedReport> {
    SignedReport::from_stored(protected, payload, fixed(signature)?)
        .map_err(|error| Error::Unreadable(error.to_string()))
}
