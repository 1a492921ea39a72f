//! Uploading a report, and deleting one.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use firstcall_report::{Deletion, ReportId};
use serde::Serialize;
use utoipa::ToSchema;

use super::Jws;
use crate::votes::StoredRun;
use crate::web::problem::Result;
use crate::web::submission::Submission;
use crate::web::{App, Site};

const HIDDEN: &str =
    "This server's operator has hidden it: it is stored, but has no page and does not count.";

#[derive(Serialize, ToSchema)]
#[schema(as = Receipt)]
pub(super) struct ReceiptJson {
    #[schema(value_type = String)]
    id: ReportId,
    /// The permalink.
    url: String,
    /// Whether the report's timings enter comparisons.
    counted: bool,
    /// Sentences on whatever is left out of comparisons.
    notes: Vec<String>,
}

impl ReceiptJson {
    pub(super) fn new(site: &Site, id: ReportId, run: &StoredRun) -> Self {
        Self {
            id,
            url: site.permalink(id),
            counted: run.counted,
            notes: run.notes.clone(),
        }
    }
}

/// Upload a report
///
/// The body is the signed file, whatever the content type. The answer comes once it is committed.
#[utoipa::path(post, path = "/api/v1/reports", request_body = Jws, responses(
    (status = 200, description = "The server had it already", body = ReceiptJson),
    (status = 201, description = "Stored", body = ReceiptJson),
    (status = 400, description = "The file is not a signed report, or is damaged"),
    (status = 403, description = "A demonstration server takes no uploads, and no server takes them through a proxy that hides the sender"),
    (status = 410, description = "Its owner has deleted it"),
    (status = 413, description = "The file is too large"),
    (status = 422, description = "The payload is invalid, or over a limit"),
    (status = 429, description = "The key or the address has used its allowance"),
))]
pub(super) async fn upload(
    State(app): State<App>,
    headers: HeaderMap,
    file: Submission,
) -> Result<impl IntoResponse> {
    let stored = app.upload(&file.body, file.from).await?;
    let mut receipt = ReceiptJson::new(&app.site.for_visitor(&headers), stored.id, &stored.run);
    if stored.hidden {
        (receipt.counted, receipt.notes) = (false, vec![HIDDEN.to_owned()]);
    }
    let status = if stored.is_new {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    };
    Ok((
        status,
        [(header::LOCATION, receipt.url.clone())],
        Json(receipt),
    ))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Deleted {
    /// The report's id.
    #[schema(value_type = String)]
    deleted: ReportId,
}

/// Delete a report
///
/// The body is a JWS of `typ` `firstcall-delete+json` over `{"report": ID}`, by the report's key.
#[utoipa::path(post, path = "/api/v1/deletions", request_body = Jws, responses(
    (status = 200, description = "It is deleted, now or earlier", body = Deleted),
    (status = 400, description = "The body is not a signed deletion"),
    (status = 403, description = "Another key signed the report"),
    (status = 404, description = "There is no such report"),
    (status = 422, description = "The payload names no report"),
))]
pub(super) async fn delete(State(app): State<App>, file: Submission) -> Result<Json<Deleted>> {
    let deletion = Deletion::read(&file.body)?;
    let is_owner = |key| key == deletion.key();
    if app.ingest.delete(deletion.report(), is_owner).await? {
        app.cache.clear();
    }
    Ok(Json(Deleted {
        deleted: deletion.report(),
    }))
}
