//! The page of one card, one driver or one system.

use askama::Template;
use serde::Deserialize;

use super::card::{AcrossDrivers, DriverFigures};
use super::list;
use super::{NamedTable, Page, Rendered, View, render};
use crate::identity::{Dimension, Filter, Name, Names, Series};
use crate::regressions::subject_events::events_of;
use crate::votes::Figures;
use crate::web::adviser::{self, Adviser};
use crate::web::context::RequestContext;
use crate::web::parts::{
    AdviceBox, Branches, Controls, Entries, Headline, Listing, ListingPage, Select, Table, events,
    overview,
};
use crate::web::picture::{Bar, Preview, Tone};
use crate::web::problem::{Problem, Result};
use crate::web::query;
use crate::web::selection::{self, SeriesChoice};
use crate::web::words;

const RECENT: usize = 6;
/// The filters are applied after reading, so more are read than shown.
const RECENT_READ: i64 = 60;
const MOST_CHANGES: usize = 8;
const MOST_DRAWN: usize = 8;

#[derive(Template)]
#[template(path = "subject.html")]
struct SubjectPage {
    page: Page,
    kicker: String,
    advice: Option<AdviceBox>,
    headline: Headline,
    controls: Controls,
    branches: Option<Branches>,
    drivers: Option<AcrossDrivers>,
    by: String,
    listing: ListingPage,
    /// Otherwise it is folded: it has one row, or the chart by driver stands in its place.
    is_listing_shown: bool,
    changes: Option<Entries>,
    failures: Option<Table>,
    metrics: Option<Table>,
    recent: Option<Entries>,
    compare: String,
}

impl View for SubjectPage {
    fn page(&self) -> &Page {
        &self.page
    }

    fn tables(&mut self) -> Vec<NamedTable<'_>> {
        let mut tables = vec![
            ("listing", &mut self.listing.table),
            ("failures", &mut self.failures),
            ("metrics", &mut self.metrics),
        ];
        if let Some(drivers) = &mut self.drivers {
            tables.extend([
                ("matrix", &mut drivers.matrix),
                ("comparisons", &mut drivers.comparisons),
            ]);
        }
        tables.extend(self.branches.iter_mut().flat_map(Branches::tables));
        tables
    }
}

#[derive(Deserialize)]
struct SubjectQuery {
    #[serde(default, deserialize_with = "query::optional")]
    by: Option<Dimension>,
}

pub(super) async fn show(context: RequestContext, dimension: Dimension, key: String) -> Rendered {
    let params = &context.params;
    let names = context.names()?;
    let name = names.find(dimension, &selection::canonical(dimension, &key));
    let name =
        name.ok_or_else(|| Problem::not_found(format!("no report has this {}", dimension.noun())))?;
    let is_card = dimension == Dimension::Card;
    let filter = selection::filter(params)?.with(dimension, &name.key);
    let SubjectQuery { by: chosen } = params.read()?;
    let others = selection::splits(dimension, chosen)?;
    let usual = if is_card {
        Dimension::Os
    } else {
        Dimension::Card
    };
    let by = chosen.unwrap_or(usual);

    let wanted = SeriesChoice::from(params)?;
    let knowledge = context.knowledge_if_ready();
    let (series, ((groups, overview), by_driver)) = context
        .ask(|table| {
            let votes = table.select(&filter);
            let series = wanted.resolve(&votes);
            let knowledge = knowledge.clone().unwrap_or_default();
            let figures = rayon::join(
                || rayon::join(|| votes.groups(&[by], &series), || votes.overview()),
                || is_card.then(|| DriverFigures::of(table, &votes, &filter, &series, &knowledge)),
            );
            (series, figures)
        })
        .await?;
    let figures = overview.get(&series);
    let headline = match figures {
        Some(figures) => {
            let scope = selection::scope(&filter, Some(dimension), &names);
            Headline::typical(&series, &scope, figures)
        }
        None => unmeasured(&context, &filter, name, &series, &names).await?,
    };
    let listing = Listing::new(&[by], groups, &names).within(name);
    let gap = listing.gap(&context, &filter, &series).await?;
    let mut rows = listing.page(&context, &series, &names.machine(&filter), MOST_DRAWN)?;
    rows.gap = gap.clone();
    let split = vec![Select::dimensions("by", "Split by", &others, Some(by))];
    rows.split = Some(Controls::new(&context, split).above_listing(&context));

    let card = filter.setup.get(Dimension::Card);
    let adviser = Adviser::new(knowledge.as_deref(), &names, card);
    let asked = adviser::driver_of(&filter).filter(|_| dimension != Dimension::Os);
    let advice = asked.map_or_else(Vec::new, |driver| {
        adviser.advise_everywhere(driver, adviser::platform_of(&filter))
    });
    let changes = knowledge.iter().filter(|_| dimension != Dimension::Os);
    let changes = changes.flat_map(|all| events_of(all, &filter, &names));

    let mut view_for_driver = selection::view_for_driver(params);
    let mut drivers = None;
    let mut recent = None;
    let mut branches = None;
    if let Some(by_driver) = by_driver {
        view_for_driver = view_for_driver.with(dimension.name(), &name.key);
        drivers = AcrossDrivers::new(&context, &filter, &series, &names, &by_driver);
        let mut latest = context.store().recent(card, RECENT_READ).await?;
        latest.retain(|(_, run)| filter.admits(&run.setup));
        recent = Entries::of_reports(&latest, None, &names, RECENT);
        if asked.is_none() {
            let view = view_for_driver.clone();
            branches = Some(list::branches(
                &context,
                &filter,
                &series,
                &names,
                by_driver.by_platform,
                view,
            ));
        }
    }

    let kicker = [dimension.title(), &name.detail]
        .into_iter()
        .filter(|part| !part.is_empty());
    let kicker = kicker.collect::<Vec<_>>().join(" · ");
    let title = words::capitalised(&name.phrase());
    let page = Page::new(&context, &title, headline.text());
    let mut preview = group_preview(&kicker, &title, &series, figures, listing.bars());
    let in_brief = format!("{} {}", words::brief(&series), preview.figure);
    let mut description = [Vec::from([headline.text()]), Vec::from_iter(gap)].concat();
    if let Some(gravest) = advice.first()
        && gravest.advice.verdict.is_warning()
    {
        description.insert(0, gravest.advice.answer());
        let word = words::capitalised(gravest.advice.verdict.key());
        preview.verdict = format!("{word} on {}", gravest.platform.label());
        preview.tone = Tone::Bad;
    }
    let metric = vec![Select::series(overview.keys(), Some(&series))];
    let has_chart = drivers.as_ref().is_some_and(|one| one.chart.is_some());
    let view = SubjectPage {
        page: page
            .pictured(&context, preview, &in_brief, &description.join(" "))
            .filtered(&selection::in_words(&filter, Some(dimension), &names)),
        kicker,
        advice: AdviceBox::new(&advice, view_for_driver),
        headline,
        controls: Controls::new(&context, metric)
            .keeping(&context, &["by"])
            .with_filters(&context, &names, Some(dimension))
            .folded(),
        branches,
        drivers,
        by: by.noun(),
        is_listing_shown: rows.is_asked_for || (!has_chart && listing.len() > 1),
        listing: rows,
        changes: events::list(changes.take(MOST_CHANGES), &names),
        failures: figures.and_then(|figures| overview::failures(&series, figures)),
        metrics: overview::metrics(&context, &overview),
        recent,
        compare: selection::carried_params(params)
            .without(dimension.family().unwrap_or(dimension).name())
            .with("by", dimension.name())
            .with(dimension.name(), &name.key)
            .link("/compare"),
    };
    render(&context, view).await
}

/// Where no report fits. A card that was never measured with the driver still has its own figure.
async fn unmeasured(
    context: &RequestContext,
    filter: &Filter,
    name: &Name,
    series: &Series,
    names: &Names,
) -> Result<Headline> {
    let scope = |filter| selection::scope(filter, Some(name.dimension), names);
    let missing = format!(
        "No report that counts has {}{}.",
        series.in_a_sentence(),
        scope(filter)
    );
    if name.dimension != Dimension::Card || adviser::driver_of(filter).is_none() {
        return Ok(Headline::plain(missing));
    }
    let mut any_driver = filter.clone();
    any_driver.setup = (any_driver.setup.without(Dimension::Driver)).without(Dimension::Branch);
    let whole = context
        .ask(|votes| votes.select(&any_driver).groups(&[], series).pop())
        .await?;
    let Some(whole) = whole else {
        return Ok(Headline::plain(missing));
    };
    let scope = format!("{}, on other drivers", scope(&any_driver));
    let mut headline = Headline::typical(series, &scope, &whole.figures);
    headline.note = format!("{} {missing}", headline.note);
    Ok(headline)
}

/// The picture of a page about one group of machines.
pub(super) fn group_preview(
    kicker: &str,
    title: &str,
    series: &Series,
    figures: Option<&Figures>,
    bars: Vec<Bar>,
) -> Preview {
    let median = figures.and_then(Figures::median);
    Preview {
        kicker: kicker.to_owned(),
        title: title.to_owned(),
        figure: median.map_or_else(|| "not timed".to_owned(), |median| median.to_string()),
        caption: format!("{}, median", words::brief(series)),
        verdict: figures.map_or_else(|| "No report fits".to_owned(), words::marked_backing),
        bars,
        ..Preview::default()
    }
}
