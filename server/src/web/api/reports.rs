//! Reading reports: one, or a page of them.

use axum::Json;
use axum::http::header;
use axum::response::IntoResponse;
use firstcall_report::{Nanos, PublicKey, ReportId, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::diagnosis::DiagnosisJson;
use super::standing::AmongPeers;
use super::submissions::ReceiptJson;
use super::{Jws, Named, ReportPath, SeriesId};
use crate::identity::{Dimension, Series};
use crate::store::{Among, Listed};
use crate::votes::StoredRun;
use crate::web::Site;
use crate::web::assessment::Assessment;
use crate::web::context::{RequestContext, Segment};
use crate::web::problem::Result;
use crate::web::query::{self, Cursor, UpTo};

const USUAL_LIMIT: i64 = 50;

/// What a list says of each report.
#[derive(Serialize, ToSchema)]
struct Outline {
    #[serde(flatten)]
    receipt: ReceiptJson,
    card: Option<Named>,
    driver: Option<Named>,
    os: Option<Named>,
    platform: Option<Named>,
    /// The signing key's `x`.
    contributor: String,
    #[schema(value_type = String, format = DateTime)]
    measured_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    received_at: Timestamp,
    /// The median of the headline metric.
    first_call_ns: Option<u64>,
    synthetic: bool,
}

impl Outline {
    fn new(
        site: &Site,
        id: ReportId,
        key: PublicKey,
        received_at: Timestamp,
        run: &StoredRun,
    ) -> Self {
        let named = |dimension| run.name(dimension).map(Named::from);
        Self {
            receipt: ReceiptJson::new(site, id, run),
            card: named(Dimension::Card),
            driver: named(Dimension::Driver),
            os: named(Dimension::Os),
            platform: named(Dimension::Platform),
            contributor: key.to_string(),
            measured_at: Timestamp::from_second(run.measured_at).unwrap_or_default(),
            received_at,
            first_call_ns: run.median(&Series::headline()).map(|median| median.0),
            synthetic: site.demo,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Description {
    #[serde(flatten)]
    outline: Outline,
    agent: String,
    /// One for each series that is compared.
    medians: Vec<Median>,
    peers: Option<AmongPeers>,
    diagnosis: DiagnosisJson,
}

#[derive(Serialize, ToSchema)]
struct Median {
    #[serde(flatten)]
    series: SeriesId,
    #[schema(value_type = u64)]
    median_ns: Nanos,
}

/// Get a report's groups, medians and findings
#[utoipa::path(get, path = "/api/v1/reports/{id}", params(ReportPath), responses(
    (status = 200, description = "The report", body = Description),
    (status = 404, description = "There is no such report, or it is hidden"),
    (status = 410, description = "Its owner has deleted it"),
))]
pub(super) async fn describe(
    context: RequestContext,
    Segment(ReportPath { id }): Segment<ReportPath>,
) -> Result<Json<Description>> {
    let assessment = Assessment::load(&context, &id).await?;
    let site = &context.site;
    let stored = &assessment.stored;
    let run = &stored.run;
    let signed = &stored.signed;
    let medians = run.medians().map(|(series, median_ns)| Median {
        series: series.into(),
        median_ns,
    });
    Ok(Json(Description {
        outline: Outline::new(site, signed.id(), signed.key(), stored.received_at, run),
        agent: signed.report().agent.clone(),
        medians: medians.collect(),
        peers: AmongPeers::new(&assessment),
        diagnosis: DiagnosisJson::new(site, &assessment),
    }))
}

/// Get a report's signed file
#[utoipa::path(get, path = "/api/v1/reports/{id}/signed", params(ReportPath), responses(
    (status = 200, description = "The file", body = Jws),
    (status = 404, description = "There is no such report, or it is hidden"),
    (status = 410, description = "Its owner has deleted it"),
))]
pub(super) async fn signed(
    context: RequestContext,
    Segment(ReportPath { id }): Segment<ReportPath>,
) -> Result<impl IntoResponse> {
    let file = context.report(&id).await?.signed.to_json();
    Ok(([(header::CONTENT_TYPE, "application/json")], file))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Reports {
    reports: Vec<Outline>,
    /// The URL of the next page, or null on the last.
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ReportsQuery {
    /// A card's key
    card: Option<String>,
    /// A signing key's `x`
    #[serde(default, deserialize_with = "query::optional")]
    #[param(value_type = Option<String>)]
    contributor: Option<PublicKey>,
    /// 50 by default
    #[serde(default, deserialize_with = "query::optional")]
    #[param(value_type = Option<i64>, minimum = 1, maximum = 200)]
    limit: Option<UpTo<200>>,
    /// The cursor that `next` holds
    #[serde(default, deserialize_with = "query::optional")]
    #[param(value_type = Option<i64>, minimum = 1)]
    before: Option<Cursor>,
}

/// List reports
///
/// The latest upload comes first. Uploads and deletions between two pages shift nothing.
#[utoipa::path(get, path = "/api/v1/reports",
    params(ReportsQuery),
    responses((status = 200, description = "One page", body = Reports)),
)]
pub(super) async fn list(context: RequestContext) -> Result<Json<Reports>> {
    let site = &context.site;
    let params = &context.params;
    let query: ReportsQuery = params.read()?;
    let among = Among {
        card: query.card.as_deref(),
        key: query.contributor,
        hidden_by: None,
    };
    let limit = query.limit.map_or(USUAL_LIMIT, |limit| limit.0);
    let before = query.before.map(|cursor| cursor.0);
    let mut listed = context
        .store()
        .list_reports(among, before, limit + 1)
        .await?;
    let more = listed.len() > limit as usize;
    listed.truncate(limit as usize);
    let link =
        |last: &Listed| site.url(&context.link(&params.with("before", &last.seq.to_string())));
    let outline = |report: &Listed| {
        Outline::new(site, report.id, report.key, report.received_at, &report.run)
    };
    Ok(Json(Reports {
        reports: listed.iter().map(outline).collect(),
        next: if more { listed.last().map(link) } else { None },
    }))
}
