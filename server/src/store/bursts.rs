//! Hours in which one sender uploaded much.

use firstcall_report::{PublicKey, Timestamp};

use super::{Result, Store, fixed};
use crate::votes::Network;

pub(crate) struct Burst {
    pub(crate) hour: Timestamp,
    pub(crate) network: Option<Network>,
    /// If there was only one.
    pub(crate) key: Option<PublicKey>,
    pub(crate) reports: u64,
    pub(crate) keys: u64,
}

impl Store {
    /// Of the shown reports of the last `days`, those of one network in one hour, where they came
    /// from at least `keys` keys or were at least `reports`. The largest come first.
    pub(crate) async fn bursts(
        &self,
        days: u16,
        [keys, reports]: [i64; 2],
        limit: i64,
    ) -> Result<Vec<Burst>> {
        let select = sqlx::query!(
            r#"SELECT extract(epoch FROM date_trunc('hour', received_at, 'UTC'))::bigint AS "hour!", network,
                      count(*) AS "reports!", count(DISTINCT contributor) AS "keys!", (array_agg(contributor))[1] AS "key!"
               FROM reports WHERE hidden_by IS NULL AND received_at > now() - make_interval(days => $1)
               GROUP BY 1, 2, CASE WHEN network IS NULL THEN contributor END
               HAVING count(DISTINCT contributor) >= $2 OR count(*) >= $3
               ORDER BY 4 DESC, 3 DESC, 1 DESC LIMIT $4"#,
            i32::from(days),
            keys,
            reports,
            limit,
        );
        let rows = select.fetch_all(&self.pool).await?.into_iter();
        rows.map(|row| {
            Ok(Burst {
                hour: Timestamp::from_second(row.hour).unwrap_or_default(),
                network: row.network.map(Network),
                key: (row.keys == 1).then_some(PublicKey::from_bytes(fixed(row.key)?)),
                reports: row.reports.unsigned_abs(),
                keys: row.keys.unsigned_abs(),
            })
        })
        .collect()
    }
}
