//! The part of a card's page that answers "which driver broke it?".

use std::cmp::Reverse;
use std::collections::BTreeMap;

use firstcall_report::stats;

use super::list::FOR_BRANCHES;
use crate::identity::Dimension::{self, Card, Driver, Os, Platform};
use crate::identity::{Filter, Name, Names, Series, Setup};
use crate::regressions::advice::DriverKnowledge;
use crate::regressions::model::DriverChange;
use crate::votes::peers::NORMAL_FACTOR;
use crate::votes::{Selection, VoteGroup, VoteTable};
use crate::web::chart::{ChartLine, Lines, Point};
use crate::web::context::RequestContext;
use crate::web::links;
use crate::web::parts::{Cell, Column, Figure, Table, events, ranking, spread};
use crate::web::{selection, words};

const MOST_DRIVERS_DRAWN: usize = 60;
const MATRIX_DRIVERS: usize = 15;
const MATRIX_SYSTEMS: usize = 6;

pub(super) struct AcrossDrivers {
    pub(super) chart: Option<Figure>,
    pub(super) comparisons: Option<Table>,
    pub(super) matrix: Option<Table>,
    /// The link to all drivers, as a list.
    pub(super) all: String,
}

/// What [`AcrossDrivers`] is made from.
pub(super) struct DriverFigures {
    /// The groups of [`FOR_BRANCHES`].
    pub(super) by_platform: Vec<VoteGroup>,
    by_system: Vec<VoteGroup>,
    steps: Vec<DriverChange>,
}

impl DriverFigures {
    /// `filter` has a card, and `votes` are those that pass it.
    pub(super) fn of(
        table: &VoteTable,
        votes: &Selection<'_>,
        filter: &Filter,
        series: &Series,
        knowledge: &DriverKnowledge,
    ) -> Self {
        let names = table.names();
        let card = filter.setup.get(Card).unwrap_or_default();
        let splits = [FOR_BRANCHES, &[Driver, Os]].map(Some);
        let wider = for_comparisons(filter);
        let wider = (wider != *filter).then(|| table.select(&wider));
        let (groups, steps) = rayon::join(
            || votes.groups_by_each(splits, series),
            || knowledge.changes(wider.as_ref().unwrap_or(votes), card, series, &names),
        );
        let [by_platform, by_system] = groups.map(|mut groups| {
            groups.retain(|group| names.lists(&group.setup));
            groups
        });
        Self {
            by_platform,
            by_system,
            steps,
        }
    }

    /// The chart alone, with every change marked.
    pub(super) fn chart(
        &self,
        context: &RequestContext,
        card: &str,
        series: &Series,
        names: &Names,
    ) -> Option<Figure> {
        chart(context, card, series, &self.by_platform, &self.steps, names)
    }
}

/// The comparisons match conditions themselves, so of the filters only the card and platform apply.
fn for_comparisons(filter: &Filter) -> Filter {
    let keys = filter.setup.iter();
    let keys = keys.filter(|(dimension, _)| matches!(dimension, Card | Platform));
    Filter::counted_in(keys.collect())
}

impl AcrossDrivers {
    pub(super) fn new(
        context: &RequestContext,
        filter: &Filter,
        series: &Series,
        names: &Names,
        figures: &DriverFigures,
    ) -> Option<Self> {
        let DriverFigures {
            by_platform,
            by_system,
            steps,
        } = figures;
        if by_platform.is_empty() {
            return None;
        }
        let card = filter.setup.get(Card).unwrap_or_default();
        let caption = format!(
            "{}: each driver against the one before, in like conditions",
            series.label()
        );
        // Ratios are marked only if no filter narrows the conditions, as narrower figures may disagree.
        let marked = if *filter == for_comparisons(filter) {
            &steps[..]
        } else {
            &[]
        };
        Some(Self {
            chart: chart(context, card, series, by_platform, marked, names),
            comparisons: events::changes_table(caption, steps.clone(), names),
            matrix: matrix(context, card, series, by_system, names),
            all: context.link(&context.params.with("by", Driver.name())) + "#listing",
        })
    }
}

/// The `most` keys of a dimension that the most have tried, the commonest first.
fn commonest(groups: &[VoteGroup], dimension: Dimension, most: usize, names: &Names) -> Vec<Name> {
    let mut attempts = BTreeMap::<_, u64>::new();
    for group in groups {
        *attempts
            .entry(group.setup.get(dimension).unwrap_or_default())
            .or_default() += group.figures.attempts;
    }
    let mut keys: Vec<_> = attempts.into_iter().collect();
    keys.sort_by_key(|&(_, attempts)| Reverse(attempts));
    keys.into_iter()
        .take(most)
        .map(|(key, _)| names.get(dimension, key))
        .collect()
}

fn group_of<'a>(groups: &'a [VoteGroup], names: [&Name; 2]) -> Option<&'a VoteGroup> {
    let wanted: Setup = names
        .iter()
        .map(|name| (name.dimension, &*name.key))
        .collect();
    groups.get(
        groups
            .binary_search_by(|group| group.setup.cmp(&wanted))
            .ok()?,
    )
}

fn chart(
    context: &RequestContext,
    card: &str,
    series: &Series,
    groups: &[VoteGroup],
    steps: &[DriverChange],
    names: &Names,
) -> Option<Figure> {
    let (failing, timed): (Vec<_>, Vec<_>) = groups
        .iter()
        .cloned()
        .partition(|group| group.figures.always_fails());
    let groups = &timed[..];
    let mut drivers = commonest(groups, Driver, MOST_DRIVERS_DRAWN, names);
    drivers.sort_by_cached_key(Name::order);
    let line = |platform: Name| {
        let point = |(column, driver): (usize, &Name)| {
            let figures = &group_of(groups, [driver, &platform])?.figures;
            let spread = spread(figures.quartiles?, figures.provisional());
            let called = steps.iter().find(|step| {
                step.verdict.is_change()
                    && step.platform == platform.key
                    && step.to.to_string() == driver.key
            });
            let backing = words::backing(figures);
            Some(Point {
                column,
                spread,
                tooltip: format!(
                    "{} on {}: {} ({backing})",
                    driver.label, platform.label, spread.middle
                ),
                callout: called
                    .and_then(|step| Some(step.estimate?.ratio))
                    .map(words::times),
            })
        };
        ChartLine {
            points: drivers.iter().enumerate().filter_map(point).collect(),
            name: platform.label,
        }
    };
    let lines = commonest(groups, Platform, usize::MAX, names)
        .into_iter()
        .map(line)
        .collect();
    let chart = Lines::evenly(
        drivers.iter().map(|driver| driver.label.clone()).collect(),
        lines,
    )?;
    let title = format!(
        "{} across driver versions: raw medians of {}",
        series.label(),
        names.get(Card, card).label
    );
    let failing = commonest(&failing, Driver, usize::MAX, names);
    let failing: Vec<_> = failing.iter().map(Name::phrase).collect();
    let mut figure = Figure::of_groups(context, title, chart);
    if steps.iter().any(|step| step.verdict.is_change()) {
        figure =
            figure.noted("A ratio marks a change from the release before, in like conditions.");
    }
    Some(figure.noted(ranking::always_failing(series, &failing).unwrap_or_default()))
}

fn matrix(
    context: &RequestContext,
    card: &str,
    series: &Series,
    groups: &[VoteGroup],
    names: &Names,
) -> Option<Table> {
    let systems = commonest(groups, Os, MATRIX_SYSTEMS, names);
    let mut drivers = commonest(groups, Driver, usize::MAX, names);
    let all_drivers = drivers.len();
    drivers.retain(|driver| {
        systems
            .iter()
            .any(|os| group_of(groups, [driver, os]).is_some())
    });
    drivers.truncate(MATRIX_DRIVERS);
    drivers.sort_by_cached_key(|driver| Reverse(driver.order()));
    let typical = stats::median_of(
        groups
            .iter()
            .filter_map(|group| Some(group.figures.median()?.as_f64())),
    )?;

    let cell = |driver: &Name, os: &Name| {
        let Some(group) = group_of(groups, [driver, os]) else {
            return Cell::new(Cell::NOTHING);
        };
        let Some(median) = group.figures.median() else {
            return Cell::new("failed");
        };
        let (class, arrow) = match median.as_f64() / typical {
            ratio if ratio > NORMAL_FACTOR => ("level-2", "▲ "),
            ratio if ratio < 1.0 / NORMAL_FACTOR => ("level-0", "▼ "),
            _ => ("level-1", ""),
        };
        let narrowed = context
            .params
            .with(Driver.name(), &driver.key)
            .with(Os.name(), &os.key);
        let figures = &group.figures;
        let cell = Cell::new(format!("{arrow}{median}")).linked(context.link(&narrowed));

        Cell {
            class,
            ..cell
                .noted(words::brief_backing(figures))
                .exactly("ns", median.0)
                .backed_by(figures)
                .resting_on(figures)
        }
    };
    let row = |driver: &Name| {
        let view = selection::carried_params(&context.params).without(Driver.name());
        let link = view
            .with(Card.name(), card)
            .link(&links::driver(&driver.key));
        let heading = Cell::new(&driver.label).linked(link);
        [heading]
            .into_iter()
            .chain(systems.iter().map(|os| cell(driver, os)))
            .collect()
    };
    let columns = [Column::text("Driver")]
        .into_iter()
        .chain(systems.iter().map(|os| Column::text(&os.label)));
    let is_cut = drivers.len() < all_drivers
        || commonest(groups, Os, usize::MAX, names).len() > systems.len();
    let caption = format!(
        "{}: raw median by driver and operating system{}, over contributors / reports. \
         ▲ is slower than the typical cell, ▼ faster.",
        series.label(),
        if is_cut {
            " (the most reported of each)"
        } else {
            ""
        },
    );
    let table = Table::new(
        caption,
        columns.collect(),
        drivers.iter().map(row).collect(),
    )?;
    Some(Table {
        class: "matrix",
        ..table
    })
}
