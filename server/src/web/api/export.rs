//! Everything at once, as a stream.

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use firstcall_report::ReportId;
use futures_util::{Stream, StreamExt, stream};
use serde::Deserialize;
use tokio::sync::Semaphore;
use utoipa::IntoParams;

use crate::web::App;
use crate::web::context::RequestContext;
use crate::web::problem::{Problem, Result};
use crate::web::query;
use crate::{archive, store};

/// Each holds one piece in memory while its reader takes it, which may be slowly.
static EXPORTS: Semaphore = Semaphore::const_new(32);
/// A mirror must learn of deletions even while others export.
static DELETION_LISTS: Semaphore = Semaphore::const_new(8);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    /// A report's id, even a deleted one's: gives only those that arrived or were restored after it arrived
    #[serde(default, deserialize_with = "query::optional")]
    #[param(value_type = Option<String>)]
    after: Option<ReportId>,
}

/// Export every report
///
/// One signed file on each line, in the order in which they arrived or were restored, under CC0.
#[utoipa::path(get, path = "/api/v1/export",
    params(ExportQuery),
    responses((status = 200, description = "The reports", body = String, content_type = "application/x-ndjson")),
)]
pub(super) async fn export(context: RequestContext) -> Result<Response> {
    let ExportQuery { after } = context.params.read()?;
    let reports = archive::reports(context.store().clone(), after).await?;
    let reports = reports.ok_or_else(|| Problem::bad_query(archive::NO_SUCH_START))?;
    stream_of("reports", &EXPORTS, reports).await
}

/// Export the ids of deleted reports
///
/// `{"deleted": ID}` on each line. A mirror must drop these.
#[utoipa::path(get, path = "/api/v1/deletions", responses(
    (status = 200, description = "The ids", body = String, content_type = "application/x-ndjson"),
))]
pub(super) async fn deletions(State(app): State<App>) -> Result<Response> {
    stream_of(
        "deletions",
        &DELETION_LISTS,
        archive::deletions(app.store.clone()),
    )
    .await
}

/// An error after the first piece breaks the connection, so a part cannot pass for the whole.
async fn stream_of(
    name: &str,
    slots: &'static Semaphore,
    pieces: impl Stream<Item = store::Result<String>> + Send + 'static,
) -> Result<Response> {
    let slot = slots
        .try_acquire()
        .map_err(|_| Problem::busy("other exports are under way"))?;
    let mut pieces = Box::pin(pieces.fuse());
    let first = pieces.next().await.transpose()?;
    let pieces = stream::iter(first.map(Ok))
        .chain(pieces)
        .inspect(move |piece| {
            let _held = &slot;
            if let Err(error) = piece {
                tracing::warn!(%error, "an export broke off");
            }
        });
    let headers = [
        (CONTENT_TYPE, "application/x-ndjson".to_owned()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"firstcall-{name}.ndjson\""),
        ),
        (CACHE_CONTROL, "no-store".to_owned()),
    ];
    Ok((headers, Body::from_stream(pieces)).into_response())
}
