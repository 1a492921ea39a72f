//! The order of the export, in which a follower misses no report.

use firstcall_report::{ReportId, SignedReport};
use sqlx::PgConnection;

use super::reports::reassemble;
use super::{Lock, Result, Store};

const PLACED_AT_ONCE: i64 = 10_000;

/// A stretch of the export.
pub(crate) struct Piece {
    /// Those that are shown, which may be none. A restored report stands at its latest place.
    pub(crate) reports: Vec<SignedReport>,
    pub(crate) last_place: i64,
}

impl Store {
    /// Gives a place to every report that has been committed or restored until now.
    pub(crate) async fn extend_export(&self) -> Result<()> {
        let any = sqlx::query_scalar!(r#"SELECT EXISTS (SELECT FROM export_queue) AS "any!""#);
        let mut has_more = any.fetch_one(&self.pool).await?;
        while has_more {
            let mut transaction = self.pool.begin().await?;
            Lock::Export.take(&mut transaction).await?;
            let place = sqlx::query!(
                "WITH taken AS (
                     DELETE FROM export_queue
                     WHERE number = ANY(ARRAY(SELECT number FROM export_queue ORDER BY number LIMIT $1))
                     RETURNING number, id
                 )
                 INSERT INTO export_order (id) SELECT id FROM taken ORDER BY number",
                PLACED_AT_ONCE,
            );
            let placed = place.execute(&mut *transaction).await?.rows_affected();
            transaction.commit().await?;
            has_more = placed == PLACED_AT_ONCE.unsigned_abs();
        }
        Ok(())
    }

    /// A report's place, whether it is shown, hidden or deleted. A restored one has several, and a
    /// follower may have seen it at any of them, so this is the first.
    pub(crate) async fn place_in_export(&self, id: ReportId) -> Result<Option<i64>> {
        let select = sqlx::query_scalar!(
            "SELECT min(place) FROM export_order WHERE id = $1",
            id.as_bytes()
        );
        Ok(select.fetch_one(&self.pool).await?)
    }

    /// What follows the place `after`, until the payloads pass `bytes`. `None` at the end.
    pub(crate) async fn export_piece(&self, after: i64, bytes: i64) -> Result<Option<Piece>> {
        let found = select(&mut *self.reader().await?, after, bytes).await?;
        if found.is_none() && self.replica.is_some() {
            // The latest places may not have reached the replica yet.
            return select(&mut *self.pool.acquire().await?, after, bytes).await;
        }
        Ok(found)
    }
}

/// It looks at a fixed number of places, so that a hidden flood makes no query slow.
async fn select(connection: &mut PgConnection, after: i64, bytes: i64) -> Result<Option<Piece>> {
    let select = sqlx::query!(
        r#"SELECT place, protected AS "protected?", payload AS "payload?", signature AS "signature?" FROM (
               SELECT *, sum(size) OVER (ORDER BY place) - size AS earlier
               FROM (SELECT * FROM export_order WHERE place > $1 ORDER BY place LIMIT 128) AS own
               LEFT JOIN LATERAL (
                   SELECT protected, payload, signature FROM reports
                   WHERE id = own.id AND hidden_by IS NULL
                     AND own.place = (SELECT max(place) FROM export_order WHERE id = own.id)
                   LIMIT 1
               ) AS shown ON true, coalesce(octet_length(payload), 0) AS size
           ) AS summed WHERE earlier < $2 ORDER BY place"#,
        after,
        bytes,
    );
    let rows = select.fetch_all(connection).await?;
    let Some(last_place) = rows.last().map(|row| row.place) else {
        return Ok(None);
    };
    let reports = rows
        .into_iter()
        .filter_map(|row| Some(reassemble(row.protected?, row.payload?, row.signature?)));
    Ok(Some(Piece {
        reports: reports.collect::<Result<_>>()?,
        last_place,
    }))
}
