//! An operator's decisions to hide and restore reports.

use std::fmt;
use std::ops::Range;

use firstcall_report::{PublicKey, ReportId, Timestamp, text};
use sqlx::PgConnection;

use super::{Error, Lock, Result, Store, fixed};
use crate::votes::Network;

/// The span of `seq` that one statement goes through, which keeps each of them short.
const STRIDE: i64 = 5_000;

/// The reports that a decision covers, those that are yet to arrive included.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum DecisionTarget {
    Report(ReportId),
    Key(PublicKey),
    Agent(String),
    Received(Range<Timestamp>),
    Network(Network),
    /// The key of a card, a driver or a system.
    Name(String),
}

pub(crate) struct Decision {
    pub(crate) number: i64,
    /// Otherwise it is an exception to earlier decisions.
    pub(crate) hides: bool,
    pub(crate) target: DecisionTarget,
    pub(crate) reason: String,
    pub(crate) decided_at: Timestamp,
    /// How many reports are hidden because of it.
    pub(crate) hidden: u64,
}

/// What a decision did to the reports that it covers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DecisionEffect {
    pub(crate) covered: u64,
    /// Those that went from shown to hidden, or back.
    pub(crate) changed: u64,
    /// Those that are hidden now.
    pub(crate) hidden: u64,
}

/// A target as the columns of `decisions` have it. Times are Unix seconds.
#[derive(Default)]
struct Columns {
    report: Option<Vec<u8>>,
    contributor: Option<Vec<u8>>,
    agent: Option<String>,
    start: Option<f64>,
    end: Option<f64>,
    network: Option<i64>,
    name: Option<String>,
}

impl Store {
    pub(crate) async fn hide(
        &self,
        target: &DecisionTarget,
        reason: &str,
    ) -> Result<DecisionEffect> {
        self.decide(target, true, reason).await
    }

    /// Lifts the decision that hid this very target. Without one, it makes the target an exception
    /// to the wider decisions that hide it, unless it covers no report.
    pub(crate) async fn restore(
        &self,
        target: &DecisionTarget,
        reason: &str,
    ) -> Result<DecisionEffect> {
        self.decide(target, false, reason).await
    }

    async fn decide(
        &self,
        target: &DecisionTarget,
        hides: bool,
        reason: &str,
    ) -> Result<DecisionEffect> {
        let columns = Columns::from(target);
        let mut transaction = self.pool.begin().await?;
        // One decision at a time. Uploads only read this table, so they go on.
        let lock = sqlx::query!("LOCK TABLE decisions IN EXCLUSIVE MODE");
        lock.execute(&mut *transaction).await?;
        let replace = sqlx::query!(
            "WITH target AS (
                 SELECT CASE WHEN $4::float8 IS NOT NULL THEN tstzrange(to_timestamp($4), to_timestamp($5)) END AS span
             ), lifted AS (
                 DELETE FROM decisions USING target
                 WHERE report = $1 OR contributor = $2 OR agent = $3 OR received = span OR network = $8 OR name = $9
                 RETURNING hides
             )
             INSERT INTO decisions (hides, report, contributor, agent, received, reason, network, name)
             SELECT $6, $1, $2, $3, span, $7, $8, $9 FROM target WHERE $6 OR NOT EXISTS (SELECT FROM lifted WHERE hides)",
            columns.report,
            columns.contributor,
            columns.agent,
            columns.start,
            columns.end,
            hides,
            reason,
            columns.network,
            columns.name,
        );
        let is_exception = replace.execute(&mut *transaction).await?.rows_affected() == 1 && !hides;
        let mut effect = DecisionEffect::default();
        let last = apply(&mut transaction, &columns, 0, &mut effect).await?;
        if is_exception && effect.covered == 0 {
            transaction.rollback().await?;
            return Ok(effect);
        }
        transaction.commit().await?;

        // Uploads that came meanwhile did not see the decision, and some may not be committed yet.
        // Outside a transaction the lock is given up at once.
        let mut connection = self.pool.acquire().await?;
        Lock::Uploads.take(&mut connection).await?;
        let mut late = DecisionEffect::default();
        apply(&mut connection, &columns, last - STRIDE, &mut late).await?;
        effect.changed += late.changed;
        Ok(effect)
    }

    /// The decisions in force, the oldest first.
    pub(crate) async fn decisions(&self) -> Result<Vec<Decision>> {
        let select = sqlx::query!(
            r#"SELECT number, hides, report, contributor, agent, network, name, reason,
                      extract(epoch FROM lower(received))::bigint AS start,
                      extract(epoch FROM upper(received))::bigint AS end,
                      floor(extract(epoch FROM decided_at))::bigint AS "decided_at!",
                      (SELECT count(*) FROM reports WHERE hidden_by = number) AS "hidden!"
               FROM decisions ORDER BY number"#,
        );
        let time = |second| Timestamp::from_second(second).unwrap_or_default();
        let rows = select.fetch_all(&self.pool).await?.into_iter();
        rows.map(|row| {
            let window = row.start.zip(row.end);
            let target = match (row.report, row.contributor, row.agent, window) {
                (Some(id), ..) => DecisionTarget::Report(ReportId::from_bytes(fixed(id)?)),
                (_, Some(key), ..) => DecisionTarget::Key(PublicKey::from_bytes(fixed(key)?)),
                (_, _, Some(version), _) => DecisionTarget::Agent(version),
                (.., Some((start, end))) => DecisionTarget::Received(time(start)..time(end)),
                _ => {
                    let network = row.network.map(Network).map(DecisionTarget::Network);
                    let missing = || Error::Unreadable("a decision has no target".into());
                    network
                        .or(row.name.map(DecisionTarget::Name))
                        .ok_or_else(missing)?
                }
            };
            Ok(Decision {
                number: row.number,
                hides: row.hides,
                target,
                reason: row.reason,
                decided_at: time(row.decided_at),
                hidden: row.hidden.unsigned_abs(),
            })
        })
        .collect()
    }
}

/// Works out anew what hides each covered report past `after`. Returns the last `seq`.
async fn apply(
    connection: &mut PgConnection,
    target: &Columns,
    after: i64,
    effect: &mut DecisionEffect,
) -> Result<i64> {
    let last = sqlx::query_scalar!("SELECT max(seq) FROM reports");
    let last = last.fetch_one(&mut *connection).await?.unwrap_or(0);
    for from in (after..last).step_by(STRIDE as usize) {
        let update = sqlx::query!(
            r#"WITH covered AS MATERIALIZED (
                   SELECT seq, hidden_by AS before, hiding_decision(id, contributor, agent, received_at, network, names) AS after
                   FROM reports
                   WHERE seq > $6 AND seq <= $7 AND (id = $1 OR contributor = $2 OR agent = $3 OR network = $8 OR $9 = ANY(names)
                      OR (received_at >= to_timestamp($4) AND received_at < to_timestamp($5)))
               ), updated AS (
                   UPDATE reports SET hidden_by = after FROM covered
                   WHERE reports.seq = covered.seq AND after IS DISTINCT FROM before
               )
               SELECT count(*) AS "covered!", count(after) AS "hidden!",
                      count(*) FILTER (WHERE (before IS NULL) <> (after IS NULL)) AS "changed!"
               FROM covered"#,
            target.report,
            target.contributor,
            target.agent,
            target.start,
            target.end,
            from,
            from + STRIDE,
            target.network,
            target.name,
        );
        let row = update.fetch_one(&mut *connection).await?;
        effect.covered += row.covered.unsigned_abs();
        effect.changed += row.changed.unsigned_abs();
        effect.hidden += row.hidden.unsigned_abs();
    }
    Ok(last)
}

impl From<&DecisionTarget> for Columns {
    fn from(target: &DecisionTarget) -> Self {
        let mut columns = Self::default();
        match target {
            DecisionTarget::Report(id) => columns.report = Some(id.as_bytes().to_vec()),
            DecisionTarget::Key(key) => columns.contributor = Some(key.as_bytes().to_vec()),
            DecisionTarget::Agent(version) => columns.agent = Some(version.clone()),
            DecisionTarget::Network(network) => columns.network = Some(network.0),
            DecisionTarget::Name(key) => columns.name = Some(key.clone()),
            DecisionTarget::Received(window) => {
                [columns.start, columns.end] =
                    [window.start, window.end].map(|time| Some(time.as_second() as f64));
            }
        }
        columns
    }
}

impl fmt::Display for DecisionTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Report(id) => write!(f, "report {id}"),
            Self::Key(key) => write!(f, "key {key}"),
            Self::Agent(version) => write!(f, "agent {}", text::printable(version)),
            Self::Network(network) => write!(f, "network {network}"),
            Self::Name(key) => write!(f, "name {}", text::printable(key)),
            Self::Received(Range { start, end }) => write!(f, "received from {start} until {end}"),
        }
    }
}
