//! Whether to install a driver, and the regressions that the answer rests on.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::openapi;
use crate::domain::Dimension;
use crate::domain::advice::Recommendation;
use crate::domain::model::{Confidence, Kind};
use crate::domain::publication::Published;
use crate::web::Site;
use crate::web::chosen_events::ChosenEvents;
use crate::web::context::RequestContext;
use crate::web::parts::{advice, events};
use crate::web::problem::{Problem, Result};
use crate::web::selection::{self};

const MOST_REGRESSIONS: usize = 500;

#[derive(Serialize, ToSchema)]
pub(super) struct Advice {
    synthetic: bool,
    verdict: Recommendation,
    sentence: String,
    /// The first later release that is known to be good, or else the last earlier one.
    nearest_good: Option<String>,
    /// Those that the release has or may have, the gravest first.
    regressions: Vec<Regression>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Regressions {
    synthetic: bool,
    /// There were more than 500, and those of the oldest releases are left out.
    truncated: bool,
    regressions: Vec<Regression>,
}

#[derive(Serialize, ToSchema)]
struct Regression {
    /// It stays the same while further reports move the figures.
    id: String,
    url: String,
    /// `slower` or `fails`.
    kind: Kind,
    confidence: Confidence,
    platform: String,
    /// The ids of the metrics that moved. The ratio is that of the first.
    metrics: Vec<String>,
    /// The keys of the cards on which it was seen.
    cards: Vec<String>,
    /// It began after `last_good`, and no later than `first_bad`.
    last_good: String,
    first_bad: String,
    /// The last release known to have it.
    last_bad: String,
    /// The first later release known not to have it.
    fixed_in: Option<String>,
    /// The time, or the share that fails, over that before. `low` to `high` is its 95% interval.
    ratio: f64,
    low: f64,
    high: f64,
}

impl Regression {
    fn new(Published { id, event, .. }: &Published, site: &Site) -> Self {
        let start = event.lead().start;
        let metrics: indexmap::IndexSet<_> = event
            .series()
            .into_iter()
            .map(|series| series.metric_id())
            .collect();
        Self {
            id: id.to_string(),
            url: format!("{}{}", site.public_url, events::link(*id)),
            kind: event.kind(),
            confidence: event.lead().confidence,
            platform: event.platform.clone(),
            metrics: metrics.into_iter().map(str::to_owned).collect(),
            cards: event.cards().into_iter().map(str::to_owned).collect(),
            last_good: start.last_before.to_string(),
            first_bad: start.first_after.to_string(),
            last_bad: event.last_known().to_string(),
            fixed_in: event.fix().map(|fix| fix.first_after.to_string()),
            ratio: start.estimate.ratio,
            low: start.estimate.low,
            high: start.estimate.high,
        }
    }
}

/// Ask whether to install a driver
#[utoipa::path(get, path = "/api/v1/advice",
    params(
        ("driver" = String, Query, description = "A version, which need not have been measured"),
        ("card" = Option<String>, Query, description = "A card's key or name. Without one, a regression on any card counts"),
        ("platform" = Option<String>, Query, description = "A platform's key; `linux` by default"),
    ),
    responses((status = 200, description = "The advice", body = Advice)),
)]
pub(super) async fn advise(context: RequestContext) -> Result<Json<Advice>> {
    let (params, site) = (&context.params, &context.site);
    let driver = selection::driver(params)?
        .ok_or_else(|| Problem::bad_query("give driver, such as driver=580.178.04"))?;
    let platform = params.choice(
        "platform",
        Dimension::Platform.keys().unwrap_or_default(),
        |key| key,
    )?;
    let (names, knowledge) = (context.names().await?, context.knowledge()?);
    let machine = params
        .get("card")
        .map(|card| names.setup_of_card(card))
        .unwrap_or_default();
    let found = knowledge.advise(driver, platform.unwrap_or("linux"), &machine);
    let regressions = found.regressions.iter().take(MOST_REGRESSIONS);
    Ok(Json(Advice {
        synthetic: site.demo,
        verdict: found.reason.recommendation(),
        sentence: advice::sentence(&found, &names),
        nearest_good: found.nearest_good.map(|good| good.to_string()),
        regressions: regressions
            .map(|published| Regression::new(published, site))
            .collect(),
    }))
}

/// List regressions
///
/// One entry for each event, its fix included. The newest release comes first.
#[utoipa::path(get, path = "/api/v1/regressions",
    params(
        ("card" = Option<String>, Query, description = "A card's key: those that may affect it"),
        ("driver" = Option<String>, Query, description = "A version: those that it has or may have"),
        ("platform" = Option<String>, Query, description = "A platform's key"),
        openapi::Metric,
    ),
    responses((status = 200, description = "The regressions", body = Regressions)),
)]
pub(super) async fn regressions(context: RequestContext) -> Result<Json<Regressions>> {
    let (chosen, knowledge) = (ChosenEvents::from(&context).await?, context.knowledge()?);
    let driver = selection::driver(&context.params)?;
    let is_in_driver = |published: &&Published| {
        driver.is_none_or(|driver| {
            published
                .event
                .findings
                .iter()
                .any(|one| one.may_be_in(driver))
        })
    };
    let found = chosen
        .among(&knowledge)
        .filter(|published| published.event.is_regression())
        .filter(is_in_driver);
    let mut found = found.map(|published| Regression::new(published, &context.site));
    Ok(Json(Regressions {
        synthetic: context.site.demo,
        regressions: found.by_ref().take(MOST_REGRESSIONS).collect(),
        truncated: found.next().is_some(),
    }))
}
