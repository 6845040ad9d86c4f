//! Measures `scheduled-pool` beside other timers. README.md has the commands and the method.
//!
//! A [`plan`] lists rows. The [`runner`] measures each row's contestants in child processes, which
//! run the [`workloads`] or their [`foreign`] twins. The [`report`] and the [`charts`] are drawn
//! from the [`results`].

mod charts;
mod contestants;
mod foreign;
mod meter;
mod params;
mod plan;
mod report;
mod results;
mod runner;
mod workloads;

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use crate::params::Params;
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
        Command::Table { selection, charts } => {
            let mut rows = plan::table();
            if charts.is_some() {
                rows.extend(plan::chart_points());
            }
            let results = runner::run(&rows, &selection)?;
            report::print(&rows, &results);
            if let Some(dir) = charts {
                fs::create_dir_all(&dir)?;
                results.save(&dir.join("results.json"))?;
                charts::draw(&results, &dir)?;
            }
        }
        Command::Wide(selection) => {
            let rows = plan::wide();
            report::print(&rows, &runner::run(&rows, &selection)?);
        }
        Command::One(params) => println!("{}", serde_json::to_string(&runner::one(&params)?)?),
        Command::Charts { results, dir } => {
            let results = Results::load(&results)?;
            report::print(&[plan::table(), plan::chart_points()].concat(), &results);
            fs::create_dir_all(&dir)?;
            charts::draw(&results, &dir)?;
        }
    }
    Ok(())
}
