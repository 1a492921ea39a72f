//! A flood of uploads, and a flood of reads, each with a little of the other beside it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{ScopedJoinHandle, scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use firstcall_report::{Gpu, Report, SignedReport};

use super::client::{Client, percentile};
use super::pages::{Addresses, PAGES};
use firstcall_server::Population;

const UPLOADERS: usize = 16;
const READERS: usize = 8;
/// The rest between the requests of whatever goes on beside a flood.
const TRICKLE: Duration = Duration::from_millis(50);
/// An upload flood stops after this long, even with reports left.
const LONGEST_FLOOD: Duration = Duration::from_secs(40);
const LONGEST_LAG: Duration = Duration::from_secs(60);
/// Watching for an upload asks for a summary this often.
const POLL: Duration = Duration::from_millis(50);

/// Servers refuse reports that say that they are generated. These go only to the benchmark's own.
fn sign(population: &Population, index: u64, change: impl Fn(&mut Report)) -> Result<SignedReport> {
    let mut report = population.report(index);
    report.synthetic = false;
    // Two failed runs of one machine in the same second would be the same report.
    report.measured_at += Duration::from_secs(index - population.size());
    change(&mut report);
    Ok(SignedReport::sign(&report, &population.key(index))?)
}

fn files(population: &Population, indexes: Range<u64>) -> Result<Vec<String>> {
    let half = indexes.start.midpoint(indexes.end);
    let make = |part: Range<u64>| {
        part.map(|index| Ok(sign(population, index, |_| {})?.to_json()))
            .collect()
    };
    scope(|threads| {
        gather(
            [indexes.start..half, half..indexes.end].map(|part| threads.spawn(move || make(part))),
        )
    })
}

fn gather<'a, T: 'a>(
    threads: impl IntoIterator<Item = ScopedJoinHandle<'a, Result<Vec<T>>>>,
) -> Result<Vec<T>> {
    let results: Vec<_> = threads
        .into_iter()
        .map(|thread| thread.join().expect("a client panicked"))
        .collect();
    let all = results.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().flatten().collect())
}

/// Does `request` again and again, with a rest between, until `done`.
fn until(
    done: &AtomicBool,
    rest: Duration,
    mut request: impl FnMut(usize) -> Result<Duration>,
) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    while !done.load(Relaxed) {
        times.push(request(times.len())?);
        sleep(rest);
    }
    Ok(times)
}

fn read(
    port: u16,
    addresses: &Addresses,
    done: &AtomicBool,
    rest: Duration,
) -> Result<Vec<Duration>> {
    let client = Client::new(port);
    until(done, rest, |number| {
        client.time(&addresses.next(PAGES[number % PAGES.len()]))
    })
}

/// Uploads a report on a card of its own, and times how long the summary takes to show it.
fn lag(client: &Client, population: &Population, index: u64) -> Result<Duration> {
    let signed = sign(population, index, |report| {
        report.conditions = Default::default();
        report.gpu = Some(Gpu {
            name: format!("NVIDIA Synthetic Marker {index}"),
            ..Gpu::default()
        });
    })?;
    client.upload(&signed.to_json())?;
    let acknowledged = Instant::now();
    let card = format!("synthetic-marker-{index}");
    loop {
        // The same address each time, so that the cache's delay is part of the figure.
        let summary = client.json(&format!("/api/v1/summary?by=platform&card={card}"))?;
        if ["groups", "failures"]
            .iter()
            .any(|list| !summary[list][0].is_null())
        {
            return Ok(acknowledged.elapsed());
        }
        ensure!(
            acknowledged.elapsed() < LONGEST_LAG,
            "an upload never reached the summaries"
        );
        sleep(POLL);
    }
}

/// The rate counts the time until the last upload is in the summaries.
pub(super) fn uploads(
    port: u16,
    population: &Population,
    indexes: Range<u64>,
    with_reads: bool,
) -> Result<()> {
    let files = files(population, indexes.clone())?;
    let addresses = with_reads
        .then(|| Addresses::new(port, population))
        .transpose()?;
    let (next, done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let started = Instant::now();
    let upload = || {
        let client = Client::new(port);
        let files = std::iter::from_fn(|| files.get(next.fetch_add(1, Relaxed)));
        let files = files.take_while(|_| started.elapsed() < LONGEST_FLOOD);
        files.map(|file| client.upload(file)).collect()
    };
    let watch = |first: u64| {
        let client = Client::new(port);
        until(&done, TRICKLE * 4, |number| {
            lag(&client, population, first + number as u64 * 2)
        })
    };
    let (mut uploads, mut reads, mut lags, took) = scope(|threads| {
        let reader = addresses
            .as_ref()
            .map(|addresses| threads.spawn(|| read(port, addresses, &done, TRICKLE)));
        let watchers = [1, 2].map(|offset| threads.spawn(move || watch(indexes.start + offset)));
        let uploads = gather([(); UPLOADERS].map(|()| threads.spawn(upload)));
        let last = lag(&Client::new(port), population, indexes.start);
        let took = started.elapsed();
        done.store(true, Relaxed);
        let mut lags = gather(watchers)?;
        lags.push(last?);
        anyhow::Ok((uploads?, gather(reader)?, lags, took))
    })?;
    let (count, rate) = (uploads.len(), uploads.len() as f64 / took.as_secs_f64());
    let (upload_p99, read_p99) = (percentile(&mut uploads, 99), percentile(&mut reads, 99));
    let lag = percentile(&mut lags, 100) / 1e3;
    println!("{count} {rate:.0} {upload_p99:.0} {read_p99:.0} {lag:.1}");
    Ok(())
}

/// Uploads ten reports a second. Prints a line as it begins, and then the rate that it reached.
pub(super) fn trickle(port: u16, population: &Population, indexes: Range<u64>) -> Result<()> {
    let files = files(population, indexes)?;
    let (client, started) = (Client::new(port), Instant::now());
    println!("uploading");
    for (tenths, file) in (0..).zip(&files) {
        sleep(Duration::from_millis(100 * tenths).saturating_sub(started.elapsed()));
        client.upload(file)?;
    }
    println!(
        "{:.1}",
        files.len() as f64 / started.elapsed().as_secs_f64()
    );
    Ok(())
}

/// Reads the pages in turn, as beside a flood, but with none. Prints their p99.
pub(super) fn quiet_reads(port: u16, population: &Population, seconds: u64) -> Result<()> {
    let (addresses, done) = (Addresses::new(port, population)?, AtomicBool::new(false));
    let mut reads = scope(|threads| {
        let reader = threads.spawn(|| read(port, &addresses, &done, TRICKLE));
        sleep(Duration::from_secs(seconds));
        done.store(true, Relaxed);
        gather([reader])
    })?;
    println!("{:.0}", percentile(&mut reads, 99));
    Ok(())
}

/// Uploads one report at a time while pages that are not cached are read as fast as they come.
pub(super) fn reads(port: u16, population: &Population, indexes: Range<u64>) -> Result<()> {
    let (files, addresses) = (
        files(population, indexes)?,
        Addresses::new(port, population)?,
    );
    let (done, started) = (AtomicBool::new(false), Instant::now());
    let (mut uploads, reads) = scope(|threads| {
        let readers =
            [(); READERS].map(|()| threads.spawn(|| read(port, &addresses, &done, Duration::ZERO)));
        let client = Client::new(port);
        let uploads = files
            .iter()
            .map(|file| client.upload(file).inspect(|_| sleep(TRICKLE)));
        let uploads = uploads.collect::<Result<Vec<_>>>();
        done.store(true, Relaxed);
        anyhow::Ok((uploads?, gather(readers)?))
    })?;
    let rate = reads.len() as f64 / started.elapsed().as_secs_f64();
    println!("{rate:.0} {:.0}", percentile(&mut uploads, 99));
    Ok(())
}
