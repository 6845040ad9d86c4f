//! Measures `scheduled-pool` beside other timers. README.md has the commands and the method.
//!
//! A [`plan`] lists rows. The [`runner`] measures each row's contestants in child processes, which
//! run the [`workloads`] or their [`foreign`] twins. The [`report`], the [`charts`] and the verdicts
//! on the [`targets`] are drawn from the [`results`].

mod charts;
mod contestants;
mod cores;
mod foreign;
mod meter;
mod params;
mod plan;
mod report;
mod results;
mod runner;
mod targets;
mod workloads;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;

use crate::params::Params;
use crate::plan::Row;
use crate::results::Results;
use crate::runner::Selection;

/// Measures scheduled-pool beside other timers, in Rust, Java and Go.
#[derive(Parser)]
enum Command {
    /// Measure the main workloads and print their ratios
    Table {
        #[command(flatten)]
        selection: Selection,
        /// Also measure the groups `pending` and `tick`, and write the charts and results.json here
        #[arg(long, value_name = "DIR")]
        charts: Option<PathBuf>,
        /// Keep the cases in DIR/results.json that this run does not measure
        #[arg(long, requires = "charts")]
        merge: bool,
    },
    /// Measure further inputs and interfaces, in search of cliffs
    Wide(Selection),
    /// Make one measurement and print it as JSON; a Rust contestant runs in this process
    One(Params),
    /// Print the table and draw the charts of an earlier run
    Charts { results: PathBuf, dir: PathBuf },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Table { selection, charts: None, .. } => {
            let rows = plan::table();
            print_tables(&rows, &runner::run(&rows, &selection)?);
        }
        Command::Table { selection, charts: Some(dir), merge } => {
            fs::create_dir_all(&dir)?;
            let file = dir.join("results.json");
            let mut results =
                if merge && file.exists() { Results::load(&file)? } else { Results::default() };
            results.update(runner::run(&charted_rows(), &selection)?);
            results.save(&file)?;
            publish(&results, &dir)?;
        }
        Command::Wide(selection) => {
            let rows = plan::wide();
            report::print(&rows, &runner::run(&rows, &selection)?);
        }
        Command::One(params) => println!("{}", serde_json::to_string(&runner::one(&params)?)?),
        Command::Charts { results, dir } => publish(&Results::load(&results)?, &dir)?,
    }
    Ok(())
}

fn charted_rows() -> Vec<Row> {
    [plan::table(), plan::chart_points()].concat()
}

fn print_tables(rows: &[Row], results: &Results) {
    report::print(rows, results);
    targets::print(rows, results);
}

fn publish(results: &Results, dir: &Path) -> Result<()> {
    print_tables(&charted_rows(), results);
    fs::create_dir_all(dir)?;
    charts::draw(results, dir)
}
