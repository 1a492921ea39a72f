//! Groups as a chart above a sortable, paged table.

mod gap;

use std::cmp::Ordering;

use askama::Template;
use serde::Deserialize;
use strum::{IntoStaticStr, VariantArray};

use super::table::{FIGURE_COLUMNS, figure_row};
use super::{Cell, Column, Controls, Figure, Pager, Table, advice, spread};
use crate::identity::grouping::DriverVersion;
use crate::identity::{Dimension, Name, Names, Series, Setup};
use crate::votes::{Figures, VoteGroup, keep_largest};
use crate::web::chart::{Label, Rows};
use crate::web::context::RequestContext;
use crate::web::links;
use crate::web::picture::{Bar, Preview};
use crate::web::problem::Result;
use crate::web::query::{self, Choice};
use crate::web::query_string::QueryString;
use crate::web::{selection, words};

/// Over all of its pages, and in its CSV.
const MOST_ROWS: usize = 20_000;

pub(in crate::web) struct Listing {
    by: Vec<Dimension>,
    rows: Vec<ListedGroup>,
    /// There were more groups than [`MOST_ROWS`].
    is_cut: bool,
    /// The card, driver or system that the page is about.
    subject: Option<Name>,
}

/// One page of a listing: a chart, above a table that is folded until the visitor sorts or splits it.
#[derive(Template)]
#[template(path = "parts/listing.html")]
pub(in crate::web) struct ListingPage {
    /// How the rows differ. It stands above the chart if the visitor asked for these rows.
    pub(in crate::web) gap: Option<String>,
    chart: Option<Figure>,
    pub(in crate::web) table: Option<Table>,
    /// The form that chooses the rows' dimension.
    pub(in crate::web) split: Option<Controls>,
    pager: Pager,
    /// The visitor has sorted, split or paged it.
    pub(in crate::web) is_asked_for: bool,
}

struct ListedGroup {
    /// One for each of `by`.
    names: Vec<Name>,
    figures: Figures,
}

#[derive(Deserialize)]
struct ListingQuery {
    #[serde(default, deserialize_with = "query::optional")]
    sort: Option<Sort>,
    #[serde(default, deserialize_with = "query::optional")]
    order: Option<Order>,
}

#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray)]
enum Order {
    #[strum(serialize = "asc")]
    Ascending,
    #[strum(serialize = "desc")]
    Descending,
}

impl Choice for Order {}
impl Choice for Sort {}

#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
enum Sort {
    Name,
    Median,
    Contributors,
    Reports,
    Failed,
}

impl Sort {
    /// The table's columns; the middle half does not sort.
    const COLUMNS: [Option<Self>; 6] = [
        Some(Self::Name),
        Some(Self::Median),
        None,
        Some(Self::Contributors),
        Some(Self::Reports),
        Some(Self::Failed),
    ];

    fn compare(self, a: &Figures, b: &Figures) -> Ordering {
        match self {
            Self::Name => Ordering::Equal,
            Self::Median => (a.votes == 0, a.median()).cmp(&(b.votes == 0, b.median())),
            Self::Contributors => a.contributors.cmp(&b.contributors),
            Self::Reports => a.reports.cmp(&b.reports),
            Self::Failed => a.failure_rate().total_cmp(&b.failure_rate()),
        }
    }
}

impl ListedGroup {
    fn phrase(&self) -> String {
        let phrases: Vec<_> = self.names.iter().map(Name::phrase).collect();
        phrases.join(", ")
    }

    fn text(&self) -> String {
        let rest = self.names[1..].iter().map(Name::phrase);
        let parts: Vec<_> = [self.names[0].label.clone()]
            .into_iter()
            .chain(rest)
            .collect();
        parts.join(" · ")
    }

    /// The group's own page under the same filters, or else this page narrowed to the group.
    fn link(&self, context: &RequestContext, subject: Option<&Name>) -> String {
        let narrow =
            |params: QueryString, name: &Name| params.with(name.dimension.name(), &name.key);
        let first = &self.names[0];
        let Some(path) = links::page_of(first.dimension, &first.key) else {
            return context.link(&self.names.iter().fold(context.params.without("by"), narrow));
        };
        let params = selection::carried_params(&context.params).without(first.dimension.name());
        let conditions = self.names[1..].iter().chain(subject);
        conditions.fold(params, narrow).link(&path)
    }
}

impl Listing {
    /// In the order of their names.
    pub(in crate::web) fn new(by: &[Dimension], mut groups: Vec<VoteGroup>, names: &Names) -> Self {
        groups.retain(|group| names.lists(&group.setup));
        let is_cut = keep_largest(&mut groups, MOST_ROWS);
        let row = |group: VoteGroup| {
            let name = |&dimension: &Dimension| {
                names.get(dimension, group.setup.get(dimension).unwrap_or_default())
            };
            ListedGroup {
                names: by.iter().map(name).collect(),
                figures: group.figures,
            }
        };
        let mut rows: Vec<_> = groups.into_iter().map(row).collect();
        rows.sort_by_cached_key(|row| row.names.iter().map(Name::order).collect::<Vec<_>>());
        Self {
            by: by.to_vec(),
            rows,
            is_cut,
            subject: None,
        }
    }

    /// Keeps the rows' links to `subject`, so that they lead to the figures that the rows show.
    pub(in crate::web) fn within(mut self, subject: &Name) -> Self {
        self.subject = Some(subject.clone());
        self
    }

    pub(in crate::web) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The groups with the most contributors, for a picture. One alone would compare nothing.
    pub(in crate::web) fn bars(&self) -> Vec<Bar> {
        let rows = self.most_reported(Preview::MAX_BARS).into_iter();
        let bars: Vec<_> = rows
            .filter_map(|row| Some(Bar::time(&row.text(), row.figures.median()?, false)))
            .collect();
        if bars.len() > 1 { bars } else { Vec::new() }
    }

    /// A chart of the `most` groups with the most contributors.
    pub(in crate::web) fn leaders(
        &self,
        context: &RequestContext,
        series: &Series,
        most: usize,
    ) -> Option<Figure> {
        self.chart(context, series, &self.most_reported(most))
    }

    fn most_reported(&self, most: usize) -> Vec<&ListedGroup> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.figures.contributors));
        rows.truncate(most);
        rows.sort_by_key(|row| {
            (
                self.by[0].is_ordered().then(|| row.names[0].order()),
                row.figures.median(),
            )
        });
        rows
    }

    /// The page of rows that the URL asks for, in the order that it asks for. A driver's row has
    /// any warning that there is for `machine`. The chart has the first `most_drawn` of them.
    pub(in crate::web) fn page(
        &self,
        context: &RequestContext,
        series: &Series,
        machine: &Setup,
        most_drawn: usize,
    ) -> Result<ListingPage> {
        let params = &context.params;
        let ListingQuery {
            sort: chosen,
            order,
        } = params.read()?;
        let by_name = self.by[0].is_ordered() || self.by.len() > 1;
        let sort = chosen.unwrap_or(if by_name {
            Sort::Name
        } else {
            Sort::Contributors
        });
        let descending = order.map_or(self.starts_descending(sort), |order| {
            order == Order::Descending
        });

        let mut rows: Vec<_> = self.rows.iter().enumerate().collect();
        rows.sort_by(|(a_index, a), (b_index, b)| {
            let order = if sort == Sort::Name {
                a_index.cmp(b_index)
            } else {
                sort.compare(&a.figures, &b.figures)
            };
            if descending { order.reverse() } else { order }
        });
        // A CSV file has all the rows.
        let range = match context.csv {
            Some(_) => 0..usize::MAX,
            None => Pager::rows(params)?,
        };
        Pager::check(&range, range.start < rows.len())?;
        let pager = Pager::new(context, &range, rows.len() > range.end, Some(rows.len()));
        let mut rows: Vec<_> = rows
            .into_iter()
            .map(|(_, row)| row)
            .skip(range.start)
            .take(range.len())
            .collect();

        let knowledge = context.knowledge_if_ready().unwrap_or_default();
        let warning = |name: &Name| {
            if name.dimension != Dimension::Driver {
                return None;
            }
            let driver = DriverVersion::parse(&name.key)?;
            advice::warning(knowledge.advise_where_measured(driver, machine).first()?)
        };
        let cells = |row: &&ListedGroup| {
            let name = Cell::new(row.text())
                .linked(row.link(context, self.subject.as_ref()))
                .noted(&row.names[0].detail);
            let keys: Vec<_> = row.names.iter().map(|name| name.key.as_str()).collect();
            let mut cells = figure_row(
                name.exactly("", row.text()).exactly("key", keys.join(" ")),
                &row.figures,
            );
            cells[0].tag = warning(&row.names[0]);
            cells
        };
        let table = Table::new(
            self.title(series),
            self.columns(context, sort, descending),
            rows.iter().map(cells).collect(),
        );
        let table = table.map(|table| Table {
            is_cut: self.is_cut,
            ..table
        });
        let left_out = rows.len().saturating_sub(most_drawn);
        rows.truncate(most_drawn);
        // Popularity picks the rows, but a chart reads best from fastest to slowest.
        if chosen.is_none() && !by_name {
            rows.sort_by_key(|row| row.figures.median());
        }
        // A chart of one vote would say nothing that the table does not.
        let votes: u64 = rows.iter().map(|row| row.figures.votes).sum();
        let chart = if votes > 1 {
            self.chart(context, series, &rows)
        } else {
            None
        };
        let choices = ["sort", "order", "page", "by"].map(|name| params.get(name));
        Ok(ListingPage {
            gap: None,
            is_asked_for: choices.iter().any(Option::is_some),
            chart: match left_out {
                0 => chart,
                _ => chart.map(|chart| chart.noted(format!("The table has {left_out} more."))),
            },
            table,
            split: None,
            pager,
        })
    }

    fn starts_descending(&self, sort: Sort) -> bool {
        match sort {
            Sort::Name => self.by[0].reads_newest_first(),
            Sort::Median => false,
            Sort::Contributors | Sort::Reports | Sort::Failed => true,
        }
    }

    fn columns(&self, context: &RequestContext, sorted: Sort, descending: bool) -> Vec<Column> {
        let columns = [Column::text(self.by[0].title())]
            .into_iter()
            .chain(FIGURE_COLUMNS.map(Column::number));
        let sortable = |(column, sort): (Column, Option<Sort>)| {
            let Some(sort) = sort else { return column };
            let next = if sort == sorted {
                !descending
            } else {
                self.starts_descending(sort)
            };
            let order = if next {
                Order::Descending
            } else {
                Order::Ascending
            };
            let params = context
                .params
                .with("sort", sort.into())
                .with("order", order.into());
            Column {
                link: Some(context.link(&params) + "#table"),
                sorted: (sort == sorted).then_some(if descending {
                    "descending"
                } else {
                    "ascending"
                }),
                ..column
            }
        };
        columns.zip(Sort::COLUMNS).map(sortable).collect()
    }

    fn title(&self, series: &Series) -> String {
        let nouns: Vec<_> = self.by.iter().map(|dimension| dimension.noun()).collect();
        format!("{} by {}: raw medians", series.label(), nouns.join(" and "))
    }

    fn chart(
        &self,
        context: &RequestContext,
        series: &Series,
        rows: &[&ListedGroup],
    ) -> Option<Figure> {
        let range = |row: &&ListedGroup| {
            let label = Label {
                text: row.text(),
                link: Some(row.link(context, self.subject.as_ref())),
                note: words::count(row.figures.contributors as usize, "contributor"),
                colour: 0,
            };
            Some((
                label,
                spread(row.figures.quartiles?, row.figures.provisional()),
            ))
        };
        let chart = Rows::ranges(rows.iter().filter_map(range).collect())?;
        Some(Figure::of_groups(context, self.title(series), chart))
    }
}
