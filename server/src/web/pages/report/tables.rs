//! Every measurement of a report, summed up and raw.

use firstcall_report::text::excerpt;
use firstcall_report::{Measurement, Nanos, Report};

use crate::identity::Series;
use crate::votes::peers::PeerVotes;
use crate::web::parts::{Cell, Column, Table, Tag};
use crate::web::words;

/// Below this many samples the 99th percentile is only the largest one.
const SAMPLES_FOR_A_TAIL: usize = 100;
/// A page shows no more than this of a report. The signed file has everything.
const MOST_ROWS: usize = 120;
const MOST_SAMPLES: usize = 50;

pub(super) fn measurements(report: &Report, peers: Option<&PeerVotes>) -> Option<Table> {
    let mut measurements: Vec<_> = report.measurements.iter().collect();
    measurements.sort_by_cached_key(|measurement| {
        let series = Series::of(measurement);
        (series.is_none(), series.map(|series| series.position()))
    });
    let caption = match measurements.len() {
        ..=MOST_ROWS => "Every measurement in this report".to_owned(),
        all => format!("The first {MOST_ROWS} of this report's {all} measurements"),
    };
    measurements.truncate(MOST_ROWS);
    let titles = ["Median", "Middle half", "99th percentile", "Samples"];
    let titles = titles.into_iter().chain(
        peers
            .into_iter()
            .flat_map(|_| ["Against peers", "Peers' median"]),
    );
    let columns = [Column::text("Measurement")]
        .into_iter()
        .chain(titles.map(Column::number));
    let rows = measurements
        .into_iter()
        .map(|measurement| row(measurement, peers));
    Table::new(caption, columns.collect(), rows.collect())
}

fn row(measurement: &Measurement, peers: Option<&PeerVotes>) -> Vec<Cell> {
    let series = Series::of(measurement);
    let summary = measurement.summary();
    let note = match (&measurement.reason, &measurement.library_version) {
        (Some(reason), _) => excerpt(reason, 200),
        (None, Some(version)) => format!("library {}", excerpt(version, 40)),
        (None, None) => String::new(),
    };
    let name = Cell::new(excerpt(&measurement.label(), 100))
        .linked(
            measurement
                .known_metric()
                .map(|metric| format!("/method#{}", metric.id)),
        )
        .noted(note)
        .tagged(series.is_none().then_some(Tag::plain("not compared")));
    let median = match summary {
        Some(summary) => {
            let rate = measurement
                .gigabytes_per_second()
                .map(|rate| format!("{rate:.1} GB/s"));
            Cell::time(Some(summary.median)).noted(rate.unwrap_or_default())
        }
        None => {
            let class = if measurement.outcome.is_failure() {
                "slower"
            } else {
                ""
            };
            Cell::new("").tagged(Tag {
                word: measurement.outcome.label(),
                class,
            })
        }
    };
    let outliers = summary
        .map(|summary| summary.outliers)
        .filter(|outliers| *outliers > 0);
    let mut cells = vec![
        name,
        median,
        Cell::middle_half(summary.filter(|s| s.count > 1).map(Into::into)),
        Cell::time(
            summary
                .filter(|s| s.count >= SAMPLES_FOR_A_TAIL)
                .map(|s| s.p99),
        ),
        Cell::count(summary.map(|s| s.count as u64)).noted(
            outliers
                .map(|n| words::count(n, "outlier"))
                .unwrap_or_default(),
        ),
    ];
    if let Some(peers) = peers {
        let figures = series
            .map(|series| peers.figures(&series))
            .unwrap_or_default();
        let both = summary.zip(figures.median());
        let ratio = both.map(|(mine, theirs)| words::ratio(mine.median, theirs));
        cells.extend([Cell::ratio(ratio), Cell::median(&figures)]);
    }
    cells
}

pub(super) struct Samples {
    pub(super) label: String,
    pub(super) values: String,
}

pub(super) fn samples(report: &Report) -> Vec<Samples> {
    let mut all = Vec::new();
    for measurement in &report.measurements {
        let kinds = [
            ("", &measurement.samples_ns),
            (", CPU time", &measurement.cpu_ns),
            (", time lost", &measurement.lost_ns),
        ];
        all.extend(
            kinds
                .into_iter()
                .filter(|(_, values)| !values.is_empty())
                .map(|(kind, values)| Samples {
                    label: excerpt(&measurement.label(), 100) + kind,
                    values: first_samples(values),
                }),
        );
    }
    all.truncate(MOST_ROWS);
    all
}

fn first_samples(values: &[Nanos]) -> String {
    let shown = values.iter().take(MOST_SAMPLES);
    let mut words: Vec<_> = shown.map(|Nanos(value)| value.to_string()).collect();
    if values.len() > MOST_SAMPLES {
        words.push(format!("and {} more", values.len() - MOST_SAMPLES));
    }
    words.join(" ")
}
