//! What shows an event: the metric that moved or the errors, and reports from each side.

use crate::identity::{Dimension, Filter, Names};
use crate::regressions::model::{Event, EventKind};
use crate::web::context::RequestContext;
use crate::web::pages::card::DriverFigures;
use crate::web::parts::{Entries, Figure, Table, overview};
use crate::web::problem::Result;

const REPORTS_SHOWN: usize = 12;
/// Not every report has the metric, or failed.
const REPORTS_READ: i64 = 60;
const MOST_RELEASES_READ: usize = 20;

/// The card and conditions whose times the page leads with, across the releases.
pub(super) async fn chart(
    context: &RequestContext,
    event: &Event,
    names: &Names,
) -> Result<Option<Figure>> {
    let lead = event.lead();
    let Some((setup, _)) = lead.levels.example(lead.start.estimate.ratio) else {
        return Ok(None);
    };
    let filter = Filter::counted_in(setup.clone()).with(Dimension::Platform, &event.platform);
    let knowledge = context.knowledge()?;
    let figures = context
        .ask(|table| {
            DriverFigures::of(
                table,
                &table.select(&filter),
                &filter,
                &lead.series,
                &knowledge,
            )
        })
        .await?;
    let card = setup.get(Dimension::Card).unwrap_or_default();
    let chart = figures.chart(context, card, &lead.series, names);
    Ok(chart.map(|chart| chart.noted("All of these machines ran in like conditions.")))
}

/// What went wrong on `releases`, for an event of failures.
pub(super) async fn errors(
    context: &RequestContext,
    event: &Event,
    releases: &[String],
) -> Result<Option<Table>> {
    if event.kind() != EventKind::Fails {
        return Ok(None);
    }
    let lead = event.lead();
    let filter = Filter::counted_in(lead.scope.clone()).with(Dimension::Platform, &event.platform);
    let whole = context
        .ask(|votes| {
            let votes = votes.select(&filter);
            let votes = votes.having(Dimension::Driver, |key| releases.iter().any(|it| it == key));
            votes.groups(&[], &lead.series).pop()
        })
        .await?;
    Ok(whole.and_then(|whole| overview::failures(&lead.series, &whole.figures)))
}

/// The latest reports on `releases` that have the event's metric. In an event of failures, those
/// that failed come first.
pub(super) async fn reports(
    context: &RequestContext,
    event: &Event,
    releases: &[String],
    names: &Names,
) -> Result<Option<Entries>> {
    let series = &event.lead().series;
    let releases = &releases[..releases.len().min(MOST_RELEASES_READ)];
    let cards = Vec::from_iter(event.cards());
    let store = context.store();
    let mut found = store
        .latest_on(&event.platform, releases, &cards, REPORTS_READ)
        .await?;
    found.retain(|(_, run)| run.attempt(series).is_some());
    if event.kind() == EventKind::Fails {
        found.sort_by_key(|(_, run)| run.median(series).is_some());
    }
    Ok(Entries::of_reports(
        &found,
        Some(series),
        names,
        REPORTS_SHOWN,
    ))
}
