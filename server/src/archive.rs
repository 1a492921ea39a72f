//! The export and the import: text with one signed report, or one deleted id, on each line.

use firstcall_report::ReportId;
use futures_util::Stream;
use futures_util::stream::try_unfold;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::store::{self, Store};

/// A piece ends with the report that takes it past this size. The largest is about a megabyte.
const PIECE_BYTES: i64 = 200_000;
/// Making pieces keeps a core busy, so exports take turns at it.
static MAKING_PIECES: Semaphore = Semaphore::const_new(2);
const DELETIONS_AT_ONCE: i64 = 1000;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tombstone {
    pub(crate) deleted: ReportId,
}

/// Why an export cannot start after some report.
pub(crate) const NO_SUCH_START: &str =
    "this server has never had the report to start after; take a whole export";

/// Every report that is shown, in the order in which they arrived or were restored, or those that
/// come after one. `None` if there never was such a report. No connection is held between two
/// pieces, so a slow reader costs the database nothing.
pub(crate) async fn reports(
    store: Store,
    after: Option<ReportId>,
) -> store::Result<Option<impl Stream<Item = store::Result<String>>>> {
    store.extend_export().await?;
    let start = match after {
        Some(id) => store.place_in_export(id).await?,
        None => Some(0),
    };
    Ok(start.map(|start| reports_from(store, start, after)))
}

/// `known` is left out: it comes after its own first place if it has been restored.
fn reports_from(
    store: Store,
    start: i64,
    known: Option<ReportId>,
) -> impl Stream<Item = store::Result<String>> {
    try_unfold((store, start), move |(store, after)| async move {
        let _permit = MAKING_PIECES.acquire().await;
        let Some(piece) = store.export_piece(after, PIECE_BYTES).await? else {
            return Ok(None);
        };
        let wanted = piece.reports.iter().filter(|one| Some(one.id()) != known);
        let lines = wanted.map(|signed| signed.to_json() + "\n").collect();
        Ok(Some((lines, (store, piece.last_place))))
    })
}

/// The id of every deleted report, so that a mirror can drop its copy.
pub(crate) fn deletions(store: Store) -> impl Stream<Item = store::Result<String>> {
    try_unfold((store, None), async |(store, after)| {
        let ids = store.deleted(after, DELETIONS_AT_ONCE).await?;
        let lines = ids
            .iter()
            .map(|&deleted| serde_json::json!(Tombstone { deleted }).to_string() + "\n");
        Ok(ids
            .last()
            .map(|last| (lines.collect(), (store, Some(*last)))))
    })
}
