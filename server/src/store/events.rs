//! The records that give events their links and feed entries. Every server finds the same events,
//! and they share these.

use firstcall_report::Timestamp;
use sqlx::PgConnection;

use super::{Lock, Result, Store};
use crate::identity::grouping::DriverVersion;
use crate::regressions::model::Event;
use crate::regressions::publication::{self, EventRecord, Published};

impl Store {
    pub(crate) async fn publish(&self, events: Vec<Event>) -> Result<Vec<Published>> {
        let mut transaction = self.background.begin().await?;
        Lock::Events.take(&mut transaction).await?;
        let stored = select(&mut transaction, None).await?;
        let mut records = publication::records(&events, stored.clone(), Timestamp::now());
        for record in records.iter_mut().filter(|record| !stored.contains(record)) {
            record.id = Some(save(&mut transaction, record).await?);
        }
        transaction.commit().await?;
        let published = |(event, record)| Published::new(event, record);
        Ok(events.into_iter().zip(&records).map(published).collect())
    }

    pub(crate) async fn event_record(&self, id: i64) -> Result<Option<EventRecord>> {
        Ok(select(&mut *self.pool.acquire().await?, Some(id))
            .await?
            .pop())
    }
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}

async fn select(connection: &mut PgConnection, id: Option<i64>) -> Result<Vec<EventRecord>> {
    let select = sqlx::query!(
        "SELECT id, platform, kind, last_before, first_after,
                extract(epoch FROM confirmed_at)::bigint AS confirmed_at, extract(epoch FROM fixed_at)::bigint AS fixed_at
         FROM events WHERE $1::bigint IS NULL OR id = $1",
        id,
    );
    let records = select
        .fetch_all(connection)
        .await?
        .into_iter()
        .filter_map(|row| {
            Some(EventRecord {
                id: Some(row.id),
                platform: row.platform,
                kind: row.kind.parse().ok()?,
                last_before: DriverVersion::parse(&row.last_before)?,
                first_after: DriverVersion::parse(&row.first_after)?,
                confirmed_at: row.confirmed_at.map(time),
                fixed_at: row.fixed_at.map(time),
            })
        });
    Ok(records.collect())
}

async fn save(connection: &mut PgConnection, record: &mut EventRecord) -> Result<i64> {
    // The database keeps whole seconds, and so must this server.
    for at in [&mut record.confirmed_at, &mut record.fixed_at] {
        *at = at.map(|at| time(at.as_second()));
    }
    let [confirmed_at, fixed_at] =
        [record.confirmed_at, record.fixed_at].map(|at| at.map(|at| at.as_second() as f64));
    let upsert = sqlx::query_scalar!(
        "INSERT INTO events OVERRIDING SYSTEM VALUE
         VALUES (coalesce($1, nextval(pg_get_serial_sequence('events', 'id'))), $2, $3, $4, $5, to_timestamp($6), to_timestamp($7))
         ON CONFLICT (id) DO UPDATE SET (last_before, first_after, confirmed_at, fixed_at) = ($4, $5, to_timestamp($6), to_timestamp($7))
         RETURNING id",
        record.id,
        record.platform,
        record.kind.key(),
        record.last_before.to_string(),
        record.first_after.to_string(),
        confirmed_at,
        fixed_at,
    );
    Ok(upsert.fetch_one(connection).await?)
}
