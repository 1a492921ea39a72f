//! Reads the votes, and then the changes to them.

use std::collections::BTreeSet;
use std::time::Duration;

use firstcall_report::PublicKey;
use futures_util::TryStreamExt;
use sqlx::postgres::PgRow;

use super::connect::{in_time, within};
use super::{Result, Store, fixed, rows};
use crate::votes::Contributor;

/// Votes are handed over once they have about this many values.
const VALUES_AT_ONCE: usize = 25_000;
/// One read stops at this many changes, or this many contributors. A larger one would need more
/// memory, because their old and new votes are both held for a moment.
const CHANGES_AT_ONCE: i64 = 20;
const CONTRIBUTORS_AT_ONCE: usize = 300;
/// Reading may take any time, but a connection that gives nothing for this long has been cut.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

/// A place in the log of changes. The time tells it from a change with the same number in a
/// database that was restored, or that took over before it had everything.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LogPosition {
    pub(super) number: i64,
    made_at_micros: i64,
}

/// How far some changes have brought a server.
pub(crate) struct Followed {
    pub(crate) position: LogPosition,
    /// A report was deleted or hidden on the way.
    pub(crate) has_removal: bool,
}

impl Store {
    /// Hands every vote to `take`, in several calls. Changes past the position may be missing.
    pub(crate) async fn read_all_votes(
        &self,
        take: impl FnMut(Vec<Contributor>),
    ) -> Result<LogPosition> {
        let latest = sqlx::query_as!(
            LogPosition,
            r#"SELECT number, (extract(epoch FROM made_at) * 1e6)::bigint AS "made_at_micros!"
               FROM vote_changes ORDER BY number DESC LIMIT 1"#,
        );
        let position = in_time(async { Ok(latest.fetch_one(&self.background).await?) }).await?;
        let select = sqlx::query("SELECT * FROM votes ORDER BY contributor");
        hand_over(select.fetch(&self.background), BTreeSet::new(), take).await?;
        Ok(position)
    }

    /// Hands the contributors of the next changes to `take`, those with no votes left included.
    /// `None` if the log does not have `after`.
    pub(crate) async fn read_changed_votes(
        &self,
        after: LogPosition,
        take: impl FnMut(Vec<Contributor>),
    ) -> Result<Option<Followed>> {
        let select = sqlx::query!(
            r#"SELECT number, (extract(epoch FROM made_at) * 1e6)::bigint AS "made_at_micros!",
                      CASE WHEN number > $1 THEN contributors ELSE '{}' END AS "contributors!",
                      number > $1 AND has_removal AS "has_removal!"
               FROM vote_changes WHERE number >= $1 ORDER BY number LIMIT $2"#,
            after.number,
            CHANGES_AT_ONCE,
        );
        let mut positions = Vec::new();
        let mut contributors = Vec::new();
        let mut has_removal = false;
        for change in in_time(async { Ok(select.fetch_all(&self.background).await?) }).await? {
            has_removal |= change.has_removal;
            positions.push(LogPosition {
                number: change.number,
                made_at_micros: change.made_at_micros,
            });
            contributors.extend(change.contributors);
            if contributors.len() >= CONTRIBUTORS_AT_ONCE {
                break;
            }
        }
        if positions.first() != Some(&after) {
            return Ok(None);
        }
        if !contributors.is_empty() {
            let keys = contributors
                .iter()
                .map(|key| fixed(key.clone()).map(PublicKey::from_bytes));
            let select =
                sqlx::query("SELECT * FROM votes WHERE contributor = ANY($1) ORDER BY contributor");
            let votes = select.bind(&contributors).fetch(&self.background);
            hand_over(votes, keys.collect::<Result<_>>()?, take).await?;
        }
        Ok(positions.pop().map(|position| Followed {
            position,
            has_removal,
        }))
    }

    /// Whether a server at `position` still counts some report that has been deleted or hidden.
    pub(crate) async fn has_removal_after(&self, position: LogPosition) -> Result<bool> {
        let select = sqlx::query_scalar!(
            r#"SELECT EXISTS (SELECT FROM recount_queue WHERE is_removal)
                   OR EXISTS (SELECT FROM vote_changes WHERE number > $1 AND has_removal) AS "any!""#,
            position.number,
        );
        in_time(async { Ok(select.fetch_one(&self.background).await?) }).await
    }

    /// Changes that a server at `position` does not show yet: those that wait to be counted, and
    /// those that it has not read.
    pub(crate) async fn backlog(&self, position: LogPosition) -> Result<i64> {
        let select = sqlx::query_scalar!(
            r#"SELECT (SELECT count(*) FROM recount_queue)
                    + (SELECT coalesce(sum(cardinality(contributors)), 0) FROM vote_changes WHERE number > $1)
                      AS "backlog!""#,
            position.number,
        );
        Ok(select.fetch_one(&self.pool).await?)
    }
}

/// `votes` are in the order of their contributors. Any of `expected` that has none is handed over too.
async fn hand_over(
    mut votes: futures_util::stream::BoxStream<'_, sqlx::Result<PgRow>>,
    mut expected: BTreeSet<PublicKey>,
    mut take: impl FnMut(Vec<Contributor>),
) -> Result<()> {
    let mut batch = Vec::<Contributor>::new();
    let mut values = 0;
    while let Some(row) = within(LONGEST_SILENCE, async { Ok(votes.try_next().await?) }).await? {
        let contributor = rows::contributor(&row)?;
        let vote = rows::vote(&row)?;
        let count = vote.values.len();
        match batch.last_mut() {
            Some(last) if last.key == contributor => last.votes.push(vote),
            _ => {
                if values >= VALUES_AT_ONCE {
                    take(std::mem::take(&mut batch));
                    values = 0;
                }
                expected.remove(&contributor);
                batch.push(Contributor {
                    key: contributor,
                    network: rows::network(&row)?,
                    votes: vec![vote],
                });
            }
        }
        values += count;
    }
    batch.extend(expected.into_iter().map(|key| Contributor {
        key,
        network: None,
        votes: Vec::new(),
    }));
    take(batch);
    Ok(())
}
