//! The order of the export, in which a follower misses no report.

use firstcall_report::{ReportId, SignedReport};
use sqlx::PgConnection;

use super::reports::reassemble;
use super::{Lock, Result, Store};

const PLACED_AT_ONCE: i64 = 10_000;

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

    /// The next shown reports past the place `after`, each with its own, until their payloads pass
    /// `bytes`.
    pub(crate) async fn exported(
        &self,
        after: i64,
        bytes: i64,
    ) -> Result<Vec<(i64, SignedReport)>> {
        let found = select(&mut *self.reader().await?, after, bytes).await?;
        if found.is_empty() && self.replica.is_some() {
            // The latest places may not have reached the replica yet.
            return select(&mut *self.pool.acquire().await?, after, bytes).await;
        }
        Ok(found)
    }
}

async fn select(
    connection: &mut PgConnection,
    after: i64,
    bytes: i64,
) -> Result<Vec<(i64, SignedReport)>> {
    let select = sqlx::query!(
        "SELECT place, protected, payload, signature FROM (
             SELECT *, sum(octet_length(payload)) OVER (ORDER BY place) - octet_length(payload) AS earlier
             FROM (
                 SELECT place, protected, payload, signature FROM export_order AS own JOIN reports USING (id)
                 WHERE place > $1 AND hidden_by IS NULL
                   AND NOT EXISTS (SELECT FROM export_order WHERE id = own.id AND place > own.place)
                 ORDER BY place LIMIT 32
             ) AS next
         ) AS summed WHERE earlier < $2 ORDER BY place",
        after,
        bytes,
    );
    let rows = select.fetch_all(connection).await?.into_iter();
    rows.map(|row| {
        let signed = reassemble(row.protected, row.payload, row.signature)?;
        Ok((row.place, signed))
    })
    .collect()
}
