//! The filter and the series that a query chooses. Pages and the API read them alike.

use firstcall_report::catalogue;
use firstcall_report::text::excerpt;

use super::params::Params;
use super::problem::{Problem, Result};
use crate::domain::grouping::DriverVersion;
use crate::domain::{COUNTED, Dimension, Filter, Names, Selection, Series, SeriesCounts};

pub(super) fn filter(params: &Params) -> Result<Filter> {
    let mut filter = Filter::counted();
    if params.choice("include", &["counted", "all"], |word| word)? == Some("all") {
        filter.setup = filter.setup.without(Dimension::Standing);
    }
    for dimension in Dimension::ALL {
        match params.all(dimension.name())[..] {
            [] => {}
            [key] => {
                check_key(params, dimension)?;
                filter = filter.with(dimension, &canonical(dimension, key));
            }
            _ => {
                return Err(Problem::bad_query(format!(
                    "give {} only once",
                    dimension.name()
                )));
            }
        }
    }
    if let Some(since) = params.get("since") {
        if since.len() != 7 || format!("{since}-01").parse::<jiff::civil::Date>().is_err() {
            return Err(Problem::bad_query("since must be a month, such as 2026-12"));
        }
        filter.since = Some(since.to_owned());
    }
    Ok(filter)
}

/// The parameters that choose which figures are shown, and so go along a link to another page.
pub(super) fn carried_params(params: &Params) -> Params {
    let names = Dimension::ALL.map(Dimension::name).into_iter();
    let names = names.chain(["since", "include", "metric", "params"]);
    // A comparison repeats the dimension that it compares, which is then no filter.
    names.fold(Params::default(), |kept, name| match params.all(name)[..] {
        [value] => kept.with(name, value),
        _ => kept,
    })
}

/// The filters in words. That on `subject` is left out.
pub(super) fn in_words(filter: &Filter, subject: Option<Dimension>, names: &Names) -> Vec<String> {
    let mut setup = filter.setup.clone();
    let standing = setup.get(Dimension::Standing);
    let uncounted = standing
        .is_none()
        .then(|| "reports that do not count too".to_owned());
    for dimension in subject
        .into_iter()
        .chain((standing == Some(COUNTED)).then_some(Dimension::Standing))
    {
        setup = setup.without(dimension);
    }
    let keys = setup
        .iter()
        .map(|(dimension, key)| names.get(dimension, key).phrase());
    let since = filter
        .since
        .as_ref()
        .map(|month| format!("since {}", names.get(Dimension::Month, month).label));
    keys.chain(since).chain(uncounted).collect()
}

/// A key that no report could ever have is a mistake, and must not pass for an empty group.
pub(super) fn check_key(params: &Params, dimension: Dimension) -> Result<()> {
    if let Some(keys) = dimension.keys() {
        params.choice(dimension.name(), keys, |key| key)?;
    }
    Ok(())
}

/// A driver may be written as NVIDIA or Windows writes it.
pub(super) fn canonical(dimension: Dimension, key: &str) -> String {
    let version = (dimension == Dimension::Driver).then(|| DriverVersion::parse(key));
    version
        .flatten()
        .map_or_else(|| key.to_owned(), |version| version.to_string())
}

/// What `metric` and `params` ask for.
pub(super) struct SeriesChoice {
    series: Series,
    fallback: Fallback,
}

/// What may be shown in the series' place where it has no votes.
#[derive(PartialEq)]
enum Fallback {
    Nothing,
    SameMetric,
    Anything,
}

impl SeriesChoice {
    /// For the API: a program that names no metric means the headline, whatever else has votes.
    pub(super) fn or_headline(params: &Params) -> Result<Self> {
        let mut wanted = Self::from(params)?;
        if wanted.fallback == Fallback::Anything {
            wanted.fallback = Fallback::Nothing;
        }
        Ok(wanted)
    }

    pub(super) fn from(params: &Params) -> Result<Self> {
        check_params(params)?;
        let Some(metric) = params.get("metric") else {
            return Ok(Self {
                series: Series::headline(),
                fallback: Fallback::Anything,
            });
        };
        let key = match params.get("params") {
            Some(given) => format!("{metric}:{given}"),
            None => metric.to_owned(),
        };
        let series = Series::parse(&key).ok_or_else(|| unknown_metric(metric))?;
        let fallback = if key.contains(':') {
            Fallback::Nothing
        } else {
            Fallback::SameMetric
        };
        Ok(Self { series, fallback })
    }

    /// Whether a metric was named without `params`.
    pub(super) fn is_whole_metric(&self) -> bool {
        self.fallback == Fallback::SameMetric
    }

    /// Whether another series with votes may stand in for this one.
    fn accepts(&self, other: &Series) -> bool {
        match self.fallback {
            Fallback::Nothing => *other == self.series,
            Fallback::SameMetric => other.metric_id() == self.series.metric_id(),
            Fallback::Anything => true,
        }
    }

    /// The series itself if it has votes, else the most reported one that may stand in.
    pub(super) fn among(&self, available: &SeriesCounts) -> Series {
        if available.contains_key(&self.series) {
            return self.series.clone();
        }
        let others = available
            .iter()
            .filter(|(other, _)| other.is_listed() && self.accepts(other));
        let best =
            others.min_by_key(|&(other, counts)| (std::cmp::Reverse(counts), other.position()));
        best.map_or(&self.series, |(other, _)| other).clone()
    }

    /// The series to show for these votes.
    pub(super) fn resolve(&self, votes: &Selection<'_>) -> Series {
        match self.fallback {
            Fallback::Nothing => self.series.clone(),
            _ => self.among(&votes.series()),
        }
    }
}

pub(super) fn driver(params: &Params) -> Result<Option<DriverVersion>> {
    let parse = |text| {
        DriverVersion::parse(text).ok_or_else(|| {
            Problem::bad_query("driver must be a version, such as 580.178.04 or 566.03")
        })
    };
    params.get("driver").map(parse).transpose()
}

fn check_params(params: &Params) -> Result<()> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_pair = |pair: &str| pair.split_once('=').is_some_and(|(name, _)| is_name(name));
    match params.get("params") {
        Some(given) if params.get("metric").is_none() || !given.split(',').all(is_pair) => {
            Err(Problem::bad_query(
                "params goes with a metric, as in metric=lu&params=n=1000; commas join several",
            ))
        }
        _ => Ok(()),
    }
}

fn unknown_metric(given: &str) -> Problem {
    let known: Vec<_> = catalogue::ALL.iter().map(|metric| metric.id).collect();
    let detail = format!(
        "this server does not compare \"{}\"; it knows {}",
        excerpt(given, 40),
        known.join(", ")
    );
    Problem::new(
        axum::http::StatusCode::BAD_REQUEST,
        "unknown_metric",
        detail,
    )
}
