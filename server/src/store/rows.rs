//! Runs and votes as rows. They are written as JSON, which Postgres turns into typed columns:
//! that is the only way to send many rows that hold arrays in one statement.

use std::collections::BTreeMap;

use firstcall_report::{Nanos, PublicKey, Report};
use serde_json::{Value, json};
use smol_str::SmolStr;
use sqlx::Row;
use sqlx::postgres::PgRow;
use strum::IntoEnumIterator;

use super::Result;
use crate::identity::{Dimension, Series, Setup, Spelling};
use crate::votes::history::RunFacts;
use crate::votes::{Network, StartFailure, StoredRun, Vote, VoteValue, samples_hash};

pub(super) fn run_to_json(report: &Report, run: &StoredRun) -> Value {
    let attempts = run.attempts.iter().flat_map(|(library, attempts)| {
        attempts.iter().map(move |(series, attempt)| {
            let median = attempt.as_ref().ok().map(|median| median.0);
            (series.key(), library, median, attempt.as_ref().err())
        })
    });
    let (series, libraries, medians, errors): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = attempts.collect();
    let columns = json!({
        "measured_at": run.measured_at,
        "counted": run.counted,
        "notes": run.notes,
        "facts": RunFacts::of(report),
        "samples": samples_hash(report).map(|hash| bytea(&hash)),
        "series": series,
        "libraries": libraries,
        "medians_ns": medians,
        "errors": errors,
    });
    with_failure(
        with_setup(columns, &run.setup, &run.spelling),
        run.failure.as_ref(),
    )
}

/// The row has the columns of `runs`, and `is_copy`.
pub(super) fn run(row: &PgRow) -> Result<StoredRun> {
    let series: Vec<String> = row.try_get("series")?;
    let libraries: Vec<Option<String>> = row.try_get("libraries")?;
    let errors: Vec<Option<String>> = row.try_get("errors")?;
    let mut attempts = BTreeMap::<_, BTreeMap<_, _>>::new();
    let outcomes = medians(row)?.zip(errors);
    for ((series, library), (median, error)) in series.iter().zip(libraries).zip(outcomes) {
        let attempt = median.ok_or_else(|| error.unwrap_or_default());
        let of_library = attempts.entry(library).or_default();
        of_library.insert(Series::from_key(series), attempt);
    }
    let but_library = Dimension::iter().filter(|one| *one != Dimension::Library);
    let mut run = StoredRun {
        failure: failure(row)?,
        measured_at: row.try_get("measured_at")?,
        counted: row.try_get("counted")?,
        notes: row.try_get("notes")?,
        setup: setup(row, but_library)?,
        spelling: spelling(row)?,
        attempts,
    };
    if row.try_get("is_copy")? {
        run.mark_as_copy();
    }
    Ok(run)
}

pub(super) fn vote_to_json(contributor: PublicKey, network: Option<Network>, vote: &Vote) -> Value {
    let values = vote.values.iter().map(|value| {
        let median = value.median.map(|median| median.0);
        (value.series.key(), median, value.reports, &value.error)
    });
    let (series, medians, reports, errors): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = values.collect();
    let columns = json!({
        "contributor": bytea(contributor.as_bytes()),
        "network": network.map(|network| network.0),
        "first_since": vote.since.start(),
        "last_since": vote.since.end(),
        "series": series,
        "medians_ns": medians,
        "reports": reports,
        "errors": errors,
    });
    with_failure(
        with_setup(columns, &vote.setup, &vote.spelling),
        vote.failure.as_ref(),
    )
}

pub(super) fn vote(row: &PgRow) -> Result<Vote> {
    let series: Vec<String> = row.try_get("series")?;
    let reports: Vec<i32> = row.try_get("reports")?;
    let errors: Vec<Option<String>> = row.try_get("errors")?;
    let values = series.iter().zip(medians(row)?).zip(reports).zip(errors);
    let values = values.map(|(((series, median), reports), error)| VoteValue {
        series: Series::from_key(series),
        median,
        reports: reports.unsigned_abs(),
        error,
    });
    let month = |column| row.try_get::<i32, _>(column).map(|month| month as u16);
    Ok(Vote {
        since: month("first_since")?..=month("last_since")?,
        failure: failure(row)?,
        setup: setup(row, Dimension::iter())?,
        spelling: spelling(row)?,
        values: values.collect(),
    })
}

pub(super) fn contributor(row: &PgRow) -> Result<PublicKey> {
    Ok(PublicKey::from_bytes(row.try_get("contributor")?))
}

pub(super) fn network(row: &PgRow) -> Result<Option<Network>> {
    Ok(row.try_get::<Option<i64>, _>("network")?.map(Network))
}

fn bytea(bytes: &[u8]) -> String {
    format!("\\x{}", data_encoding::HEXLOWER.encode(bytes))
}

fn with_setup(mut columns: Value, setup: &Setup, spelling: &Spelling) -> Value {
    for (dimension, key) in setup.iter() {
        columns[dimension.name()] = key.into();
    }
    columns["card_label"] = spelling.card_label.as_str().into();
    columns["card_search"] = spelling.card_search.as_str().into();
    columns["card_detail"] = spelling.card_detail.as_str().into();
    columns["os_label"] = spelling.os_label.as_str().into();
    columns
}

fn with_failure(mut columns: Value, failure: Option<&StartFailure>) -> Value {
    columns["failed"] = failure.is_some().into();
    let failure = failure.cloned().unwrap_or_default();
    columns["cuda_error"] = failure.cuda_error.into();
    columns["nvml_error"] = failure.nvml_error.into();
    columns["cause"] = failure.cause.into();
    columns["machine_fault"] = failure.machine_fault.into();
    columns
}

fn failure(row: &PgRow) -> Result<Option<StartFailure>> {
    if !row.try_get("failed")? {
        return Ok(None);
    }
    Ok(Some(StartFailure {
        cuda_error: row.try_get("cuda_error")?,
        nvml_error: row.try_get("nvml_error")?,
        cause: row.try_get("cause")?,
        machine_fault: row.try_get("machine_fault")?,
    }))
}

fn setup(row: &PgRow, dimensions: impl Iterator<Item = Dimension>) -> Result<Setup> {
    let mut setup = Setup::default();
    for dimension in dimensions {
        if let Some(key) = row.try_get::<Option<&str>, _>(dimension.name())? {
            setup = setup.with(dimension, key);
        }
    }
    Ok(setup)
}

fn spelling(row: &PgRow) -> Result<Spelling> {
    let text = |column: &str| row.try_get::<&str, _>(column).map(SmolStr::from);
    Ok(Spelling {
        card_label: text("card_label")?,
        card_search: text("card_search")?,
        card_detail: text("card_detail")?,
        os_label: text("os_label")?,
    })
}

fn medians(row: &PgRow) -> Result<impl Iterator<Item = Option<Nanos>>> {
    let medians: Vec<Option<i64>> = row.try_get("medians_ns")?;
    let nanos = |median: i64| Nanos(median.unsigned_abs());
    Ok(medians.into_iter().map(move |median| median.map(nanos)))
}
