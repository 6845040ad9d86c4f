//! Runs the rows of a plan: each measurement in a fresh process, the contestants taking turns.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, iter};

use anyhow::{Context, Result, bail};
use clap::{Args, Parser, ValueEnum};

use crate::contestants::{Contestant, Language};
use crate::params::{Params, spelling};
use crate::plan::Row;
use crate::results::{Outcome, Results};
use crate::{foreign, workloads};

#[derive(Args)]
pub struct Selection {
    /// Measure only these groups of rows; a wrong name lists them
    #[arg(long, value_delimiter = ',', value_name = "GROUPS")]
    only: Vec<String>,

    /// Measure only these peers: rust, java, go, none, or contestants as `one` names them
    #[arg(long, value_delimiter = ',', value_parser = peers_named)]
    peers: Vec<BTreeSet<Contestant>>,

    /// Figures are medians of this many rounds
    #[arg(long, default_value = "3", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

fn peers_named(name: &str) -> Result<BTreeSet<Contestant>, String> {
    if name == "none" {
        return Ok(BTreeSet::new());
    }
    let all = Contestant::value_variants().iter().copied();
    match Language::from_str(name, true) {
        Ok(language) => Ok(all.filter(|peer| peer.language() == language).collect()),
        Err(_) => Ok([Contestant::from_str(name, true)?].into()),
    }
}

impl Selection {
    /// The measurements of one round. Rows that show the same case share its measurements.
    fn measurements<'a>(&self, rows: &'a [Row]) -> Result<Vec<(&'a str, Contestant)>> {
        let groups: BTreeSet<_> = rows.iter().map(|row| row.group).collect();
        if let Some(unknown) = self.only.iter().find(|name| !groups.contains(name.as_str())) {
            bail!("there is no group {unknown:?}, only {groups:?}");
        }
        let wanted = |peer: &&Contestant| {
            self.peers.is_empty() || self.peers.iter().any(|named| named.contains(peer))
        };
        let mut seen = BTreeSet::new();
        Ok(rows
            .iter()
            .filter(|row| self.only.is_empty() || self.only.iter().any(|name| name == row.group))
            .flat_map(|row| {
                let contestants =
                    iter::once(&Contestant::Ours).chain(row.peers.iter().filter(wanted));
                contestants.map(|&contestant| (row.case.as_str(), contestant))
            })
            .filter(|&measurement| seen.insert(measurement))
            .collect())
    }
}

pub fn run(rows: &[Row], selection: &Selection) -> Result<Results> {
    let mut measurements = selection.measurements(rows)?;
    for contestant in BTreeSet::from_iter(measurements.iter().map(|&(_, contestant)| contestant)) {
        if let Some(needed) = foreign::missing(contestant) {
            println!("Skipped {}: it needs {needed}.\n", contestant.name());
            measurements.retain(|&(_, other)| other != contestant);
        } else {
            foreign::build(contestant)?;
        }
    }

    let start = Instant::now();
    let mut results = Results::default();
    for round in 1..=selection.rounds {
        for &(case, contestant) in &measurements {
            let outcome = measure(child(case, contestant)?)?;
            eprintln!(
                "[{:3} s, round {round}] {}: {}",
                start.elapsed().as_secs(),
                arguments(case, contestant).join(" "),
                serde_json::to_string(&outcome)?,
            );
            results.record(case, contestant, outcome);
        }
    }
    Ok(results)
}

/// Makes one measurement, in this process if the contestant is written in Rust.
pub fn one(params: &Params) -> Result<Outcome> {
    if params.contestant.language() == Language::Rust {
        return workloads::run(params);
    }
    if let Some(needed) = foreign::missing(params.contestant) {
        bail!("{} needs {needed}", params.contestant.name());
    }
    foreign::build(params.contestant)?;
    measure(foreign::command(params)?)
}

/// What follows `compare one` for this measurement.
fn arguments(case: &str, contestant: Contestant) -> Vec<String> {
    let mut words: Vec<_> = case.split_whitespace().map(str::to_owned).collect();
    words.insert(1, spelling(&contestant));
    words
}

fn parse(case: &str, contestant: Contestant) -> Result<Params, clap::Error> {
    Params::try_parse_from(iter::once("one".to_owned()).chain(arguments(case, contestant)))
}

fn child(case: &str, contestant: Contestant) -> Result<Command> {
    if contestant.language() != Language::Rust {
        return foreign::command(&parse(case, contestant)?);
    }
    let mut command = Command::new(env::current_exe()?);
    command.arg("one").args(arguments(case, contestant));
    Ok(command)
}

fn measure(mut child: Command) -> Result<Outcome> {
    let output = child.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Ok(Outcome::crashed());
    }
    serde_json::from_slice(&output.stdout).with_context(|| format!("reading from {child:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan;

    #[test]
    fn every_planned_case_parses() {
        for row in [plan::table(), plan::chart_points(), plan::wide()].concat() {
            if let Err(error) = parse(&row.case, Contestant::Ours) {
                panic!("{}: {error}", row.case);
            }
        }
    }
}
