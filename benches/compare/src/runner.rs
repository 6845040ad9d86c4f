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
use crate::{cores, foreign, workloads};

/// A peer that is this many times worse than the best is not measured again.
const OUT_OF_CONTENTION: f64 = 4.0;

#[derive(Args)]
pub struct Selection {
    /// Measure only these groups of rows; `pause` includes `pause-2m`; a wrong name lists them
    #[arg(long, value_delimiter = ',', value_name = "GROUPS")]
    only: Vec<String>,

    /// Measure only these peers: rust, java, go, none, or contestants as `one` names them
    #[arg(long, value_delimiter = ',', value_parser = peers_named)]
    peers: Vec<BTreeSet<Contestant>>,

    /// Figures are medians of this many rounds
    #[arg(long, default_value = "3", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// Further rounds for the cases that take little time and vary much
    #[arg(long, default_value = "2")]
    cheap_rounds: u32,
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

fn selects(name: &str, group: &str) -> bool {
    group.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

/// Whether the ratio of `row` could still turn out to depend on `peer`.
fn contends(peer: Contestant, row: &Row, results: &Results) -> bool {
    let best_round = |&who: &Contestant| results.summary(&row.case, who, row.metric)?.best;
    let outclassed = best_round(&peer).is_some_and(|theirs| {
        let mut rivals = row.rivals.iter().filter_map(best_round);
        rivals.any(|rival| row.metric.advantage(rival, theirs) > OUT_OF_CONTENTION)
    });
    // A peer that is repeated alone is needed for its own sake.
    row.repeated == [peer] || (row.repeated.contains(&peer) && !outclassed)
}

impl Selection {
    /// Whether `row` needs `contestant` to be measured in this round, given the `results` so far.
    fn needs(&self, row: &Row, contestant: Contestant, round: u32, results: &Results) -> bool {
        let rounds = self.rounds + if row.cheap { self.cheap_rounds } else { 0 };
        round <= rounds
            && (round == 1 || contestant == Contestant::Ours || contends(contestant, row, results))
    }

    /// The measurements of one round. Rows that show the same case share its measurements.
    fn measurements<'a>(&self, rows: &'a [Row]) -> Result<Vec<(&'a str, Contestant)>> {
        let groups: BTreeSet<_> = rows.iter().map(|row| row.group).collect();
        if let Some(unknown) =
            self.only.iter().find(|name| !groups.iter().any(|group| selects(name, group)))
        {
            bail!("there is no group {unknown:?}, only {groups:?}");
        }
        let wanted = |peer: &&Contestant| {
            self.peers.is_empty() || self.peers.iter().any(|named| named.contains(peer))
        };
        let mut seen = BTreeSet::new();
        Ok(rows
            .iter()
            .filter(|row| {
                self.only.is_empty() || self.only.iter().any(|name| selects(name, row.group))
            })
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
    for round in 1..=selection.rounds + selection.cheap_rounds {
        for &(case, contestant) in &measurements {
            let mut its_rows = rows.iter().filter(|row| row.case == case);
            if !its_rows.any(|row| selection.needs(row, contestant, round, &results)) {
                continue;
            }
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
    let before = cores::round_trip_nanos();
    let output = child.stderr(Stdio::inherit()).output()?;
    let after = cores::round_trip_nanos();
    if !output.status.success() {
        return Ok(Outcome::crashed());
    }
    let mut outcome: Outcome = serde_json::from_slice(&output.stdout)
        .with_context(|| format!("reading from {child:?}"))?;
    outcome.round_trip_ns = before.zip(after);
    Ok(outcome)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan;

    #[test]
    fn only_peers_that_are_far_behind_the_best_lose_their_rounds() {
        let row = &plan::table()[0];
        let mut results = Results::default();
        let peers =
            [(Contestant::Netty, 100.0), (Contestant::Go, 400.0), (Contestant::Tokio, 401.0)];
        for (peer, figure) in peers {
            results.record(&row.case, peer, Outcome::of(row.metric, figure));
        }
        assert_eq!(peers.map(|(peer, _)| contends(peer, row, &results)), [true, true, false]);
    }

    #[test]
    fn every_planned_case_parses() {
        for row in [plan::table(), plan::chart_points(), plan::wide()].concat() {
            if let Err(error) = parse(&row.case, Contestant::Ours) {
                panic!("{}: {error}", row.case);
            }
        }
    }
}
