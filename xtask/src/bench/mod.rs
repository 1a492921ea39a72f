//! Loads and measures a server for `scripts/bench`, which reads what this prints.

mod client;
mod floods;
mod load;
mod pages;
mod visitors;

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use firstcall_report::Timestamp;

use firstcall_server::Population;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write this many generated reports to stdout, as input for COPY
    Reports { count: u64 },
    /// Time each page, uncached
    Pages(Target),
    /// Flood with uploads; prints their number, rate and p99, the p99 of reads, and the longest lag
    Uploads {
        #[command(flatten)]
        more: More,
        /// Read pages meanwhile
        #[arg(long)]
        with_reads: bool,
    },
    /// Flood with reads; prints their rate, and the p99 of uploads
    Reads(More),
    /// Read pages as beside a flood, but with none; prints their p99
    QuietReads {
        #[command(flatten)]
        target: Target,
        #[arg(value_parser = clap::value_parser!(u64).range(1..=60))]
        seconds: u64,
    },
    /// Upload ten reports a second
    Trickle(More),
    /// Write a mix of visits, and their pages, into a folder; prints the number of pages
    Visitors {
        #[command(flatten)]
        target: Target,
        folder: PathBuf,
    },
}

#[derive(Args)]
pub(crate) struct Target {
    /// Where the server listens on 127.0.0.1
    port: u16,
    /// What its folder was loaded with
    reports: u64,
}

#[derive(Args)]
pub(crate) struct More {
    #[command(flatten)]
    target: Target,
    /// New reports that have been used up
    skip: u64,
    #[arg(value_parser = clap::value_parser!(u64).range(1..=100_000))]
    count: u64,
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Reports { count } => load::write_rows(&population(count)),
        Command::Pages(target) => pages::measure(target.port, &target.population()?),
        Command::Uploads { more, with_reads } => floods::uploads(
            more.target.port,
            &more.target.population()?,
            more.indexes(),
            with_reads,
        ),
        Command::QuietReads { target, seconds } => {
            floods::quiet_reads(target.port, &target.population()?, seconds)
        }
        Command::Trickle(more) => {
            floods::trickle(more.target.port, &more.target.population()?, more.indexes())
        }
        Command::Visitors { target, folder } => {
            visitors::write(target.port, &target.population()?, &folder)
        }
        Command::Reads(more) => {
            floods::reads(more.target.port, &more.target.population()?, more.indexes())
        }
    }
}

impl Target {
    /// Fails unless the server is empty or has the population, so that no real site gets generated uploads.
    fn population(&self) -> Result<Population> {
        let population = population(self.reports);
        let first = format!("/api/v1/reports/{}", population.signed(0)?.id());
        let client = client::Client::new(self.port);
        let is_empty = client.json("/api/v1/reports")?["reports"][0].is_null();
        anyhow::ensure!(
            is_empty || client.json(&first).is_ok(),
            "the server on port {} is not the benchmark's",
            self.port
        );
        Ok(population)
    }
}

impl More {
    fn indexes(&self) -> Range<u64> {
        let first = self.target.reports + self.skip;
        first..first + self.count
    }
}

/// It ends at a fixed time, so that it is the same in every run.
fn population(reports: u64) -> Population {
    Population::benchmark(reports, Timestamp::constant(1_798_000_000, 0))
}
