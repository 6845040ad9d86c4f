//! Raw measurements, and their medians.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::contestants::Contestant;
use crate::cores::Distance;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Metric {
    #[serde(rename = "cpu_ns")]
    Cpu,
    #[serde(rename = "wall_ns")]
    Wall,
    #[serde(rename = "bytes")]
    Bytes,
    #[serde(rename = "median_late_us")]
    MedianLateness,
    #[serde(rename = "p99_late_us")]
    P99Lateness,
    #[serde(rename = "worst_late_us")]
    WorstLateness,
    /// The most CPU time of the pool's threads that a due timer waited for.
    #[serde(rename = "cpu_waited_for_us")]
    CpuWaitedFor,
    #[serde(rename = "wakeups_per_s")]
    Wakeups,
    #[serde(rename = "thousands_per_s")]
    Rate,
}

impl Metric {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Cpu => "CPU ns",
            Self::Wall => "wall ns",
            Self::Bytes => "bytes",
            Self::MedianLateness => "median µs late",
            Self::P99Lateness => "p99 µs late",
            Self::WorstLateness => "worst µs late",
            Self::CpuWaitedFor => "most CPU µs waited for",
            Self::Wakeups => "wake-ups/s",
            Self::Rate => "thousand/s",
        }
    }

    /// Orders figures from the best to the worst.
    pub fn best_first(self, a: f64, b: f64) -> Ordering {
        self.advantage(1.0, a).total_cmp(&self.advantage(1.0, b))
    }

    /// How many times better `ours` is than `theirs`.
    pub fn advantage(self, ours: f64, theirs: f64) -> f64 {
        match self {
            Self::Rate => ours / theirs,
            _ => theirs / ours,
        }
    }
}

/// Why a measurement does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// Fewer than 98% of the periodic runs owed were made, or a crowd was not ready in time.
    FallsBehind,
    /// More or fewer timers ran than should have.
    Miscounts,
    Early,
    Crashes,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FallsBehind => "falls behind",
            Self::Miscounts => "wrong number of runs",
            Self::Early => "runs early",
            Self::Crashes => "crashes",
        })
    }
}

/// One round of one contestant. A child process prints all but the round trips.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    figures: BTreeMap<Metric, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<Fault>,
    /// A cache line's round trip between two cores, just before the round and just after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round_trip_ns: Option<(f64, f64)>,
}

impl Outcome {
    pub fn of(metric: Metric, figure: f64) -> Self {
        Self::default().and(metric, figure)
    }

    pub fn crashed() -> Self {
        Self::default().require(false, Fault::Crashes)
    }

    pub fn and(mut self, metric: Metric, figure: f64) -> Self {
        self.figures.insert(metric, figure);
        self
    }

    /// Adds the figures for timers that started so many nanoseconds after their deadlines.
    pub fn and_lateness(self, mut nanos: Vec<i64>) -> Self {
        nanos.sort_unstable();
        let Some(last) = nanos.len().checked_sub(1) else {
            return self.require(false, Fault::FallsBehind);
        };
        let micros_at = |percent: usize| nanos[last.min(nanos.len() * percent / 100)] as f64 / 1e3;
        self.and(Metric::MedianLateness, micros_at(50))
            .and(Metric::P99Lateness, micros_at(99))
            .and(Metric::WorstLateness, micros_at(100))
            .require(nanos[0] >= 0, Fault::Early)
    }

    /// Nothing if the host moved the cores during the round.
    fn distance(&self) -> Option<Distance> {
        let (before, after) = self.round_trip_ns?;
        Some(Distance::of(before)).filter(|&distance| distance == Distance::of(after))
    }

    pub fn require(mut self, valid: bool, otherwise: Fault) -> Self {
        if !valid {
            self.fault = Some(otherwise);
        }
        self
    }
}

/// One contestant's rounds of one case, summed up.
#[derive(Clone, Copy)]
pub struct Summary {
    pub median: Option<f64>,
    /// The best figure of a round without a fault.
    pub best: Option<f64>,
    pub rounds: usize,
    pub fault: Option<Fault>,
}

impl Summary {
    /// The figure, if it counts.
    pub fn valid(self) -> Option<f64> {
        self.median.filter(|_| self.fault.is_none())
    }
}

/// Every round's outcome, by case and contestant.
#[derive(Default, Serialize, Deserialize)]
pub struct Results(BTreeMap<String, BTreeMap<Contestant, Vec<Outcome>>>);

impl Results {
    pub fn load(path: &Path) -> Result<Self> {
        let text = fs::read(path).with_context(|| format!("reading {}", path.display()))?;
        Ok(serde_json::from_slice(&text)?)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        Ok(fs::write(path, serde_json::to_string_pretty(self)? + "\n")?)
    }

    pub fn record(&mut self, case: &str, contestant: Contestant, outcome: Outcome) {
        let case = self.0.entry(case.to_owned()).or_default();
        case.entry(contestant).or_default().push(outcome);
    }

    /// Takes each case of `newer` whole, so that no ratio mixes two runs.
    pub fn update(&mut self, newer: Self) {
        self.0.extend(newer.0);
    }

    pub fn summary(&self, case: &str, contestant: Contestant, metric: Metric) -> Option<Summary> {
        self.summary_at(None, case, contestant, metric)
    }

    /// Sums up the rounds that ran on cores at this distance, or without one all rounds.
    pub fn summary_at(
        &self,
        distance: Option<Distance>,
        case: &str,
        contestant: Contestant,
        metric: Metric,
    ) -> Option<Summary> {
        let mut rounds = Vec::from_iter(self.0.get(case)?.get(&contestant)?);
        rounds.retain(|round| distance.is_none() || round.distance() == distance);
        if rounds.is_empty() {
            return None;
        }
        let figures = rounds.iter().filter_map(|round| round.figures.get(&metric));
        let faults = || rounds.iter().filter_map(|round| round.fault);
        // A pause of the machine can make anyone fall behind once. No other fault has an excuse.
        let fault = faults()
            .max()
            .filter(|&worst| worst != Fault::FallsBehind || 2 * faults().count() >= rounds.len());
        let median = median(figures.copied().collect());
        let sound = rounds.iter().filter(|round| round.fault.is_none());
        let best = sound
            .filter_map(|round| round.figures.get(&metric).copied())
            .min_by(|&a, &b| metric.best_first(a, b));
        Some(Summary { median, best, rounds: rounds.len(), fault })
    }
}

fn median(mut figures: Vec<f64>) -> Option<f64> {
    figures.sort_by(f64::total_cmp);
    let last = figures.len().checked_sub(1)?;
    Some(figures[last / 2].midpoint(figures[last.div_ceil(2)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summarise(rounds: &[(f64, Option<Fault>)]) -> Summary {
        let mut results = Results::default();
        for &(figure, fault) in rounds {
            let outcome = Outcome { fault, ..Outcome::of(Metric::Cpu, figure) };
            results.record("case", Contestant::Ours, outcome);
        }
        results.summary("case", Contestant::Ours, Metric::Cpu).unwrap()
    }

    #[test]
    fn the_figure_is_the_median_of_the_rounds() {
        assert_eq!(summarise(&[(9.0, None), (1.0, None), (2.0, None)]).valid(), Some(2.0));
        assert_eq!(summarise(&[(4.0, None), (2.0, None)]).valid(), Some(3.0));
    }

    #[test]
    fn a_round_has_a_distance_only_if_the_cores_stayed_there() {
        let mut results = Results::default();
        for (figure, trips) in [(1.0, (50.0, 60.0)), (2.0, (50.0, 400.0)), (3.0, (400.0, 390.0))] {
            let outcome =
                Outcome { round_trip_ns: Some(trips), ..Outcome::of(Metric::Cpu, figure) };
            results.record("case", Contestant::Ours, outcome);
        }
        let at = |distance| results.summary_at(distance, "case", Contestant::Ours, Metric::Cpu);
        let medians = [Some(Distance::Near), None, Some(Distance::Distant)].map(|d| at(d)?.median);
        assert_eq!(medians, [1.0, 2.0, 3.0].map(Some));
    }

    #[test]
    fn falling_behind_is_excused_in_a_minority_of_rounds_and_running_early_never() {
        let [good, behind, early] =
            [None, Some(Fault::FallsBehind), Some(Fault::Early)].map(|fault| (1.0, fault));
        assert_eq!(summarise(&[good, behind, good]).fault, None);
        assert_eq!(summarise(&[behind, behind, good]).fault, Some(Fault::FallsBehind));
        assert_eq!(summarise(&[good, early, good]).fault, Some(Fault::Early));
    }
}
