//! Prints results as Markdown tables.

use std::collections::BTreeSet;

use crate::contestants::Contestant;
use crate::cores::Distance;
use crate::plan::Row;
use crate::results::{Results, Summary};

/// Prints the rows that have been measured, with one table for each heading.
pub fn print(rows: &[Row], results: &Results) {
    for lines in lines(rows, results).chunk_by(|a, b| a.row.heading == b.row.heading) {
        let peers: BTreeSet<_> = lines.iter().flat_map(Line::measured_peers).collect();
        let mut header = vec!["case", "unit"];
        header.extend(peers.iter().map(|peer| peer.name()));
        header.extend(["**ours**", "best peer", "ratio", "to the peers' best round"]);
        let table: Vec<_> = lines.iter().map(|line| line.cells(&peers)).collect();
        print_table(lines[0].row.heading, &header, &table);
    }
}

/// The first two columns hold text, and the others are set to the right.
pub fn print_table(heading: &str, header: &[&str], table: &[Vec<String>]) {
    if table.is_empty() {
        return;
    }
    println!("### {heading}\n");
    println!("| {} |", header.join(" | "));
    println!("|-|-|{}", "-:|".repeat(header.len() - 2));
    for cells in table {
        println!("| {} |", cells.join(" | "));
    }
    println!();
}

/// A line for each measured row. A row of two threads has another for each distance that occurred.
pub fn lines<'a>(rows: &'a [Row], results: &'a Results) -> Vec<Line<'a>> {
    let all = rows.iter().flat_map(|row| {
        [None, Some(Distance::Near), Some(Distance::Distant)].map(|distance| Line {
            row,
            results,
            distance,
        })
    });
    all.filter(|line| line.distance.is_none() || line.row.two_threads)
        .filter(|line| line.summary(Contestant::Ours).is_some())
        .collect()
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub row: &'a Row,
    results: &'a Results,
    distance: Option<Distance>,
}

impl Line<'_> {
    pub fn label(&self) -> String {
        match self.distance.zip(self.summary(Contestant::Ours)) {
            Some((distance, ours)) => {
                format!("`{}`, {} ({})", self.row.case, distance.name(), ours.rounds)
            }
            None => format!("`{}`", self.row.case),
        }
    }

    pub fn summary(&self, contestant: Contestant) -> Option<Summary> {
        self.results.summary_at(self.distance, &self.row.case, contestant, self.row.metric)
    }

    fn measured_peers(&self) -> impl Iterator<Item = Contestant> {
        self.row.peers.iter().copied().filter(|&peer| self.summary(peer).is_some())
    }

    /// The rival with the best `figure`. At one distance there is none unless the best rival of
    /// all rounds ran there, since a weaker one would flatter us.
    fn best_rival(&self, figure: fn(Summary) -> Option<f64>) -> Option<(Contestant, f64)> {
        if self.distance.is_some() {
            let (strongest, _) = Self { distance: None, ..*self }.best_rival(figure)?;
            self.summary(strongest)?;
        }
        let with_figure = |&rival| Some((rival, figure(self.summary(rival)?)?));
        let rivals = self.row.rivals.iter().filter_map(with_figure);
        rivals.min_by(|a, b| self.row.metric.best_first(a.1, b.1))
    }

    pub fn ratio(&self) -> Option<f64> {
        self.ratio_to(Summary::valid)
    }

    /// How many times better our median is than the best `figure` of a rival.
    fn ratio_to(&self, figure: fn(Summary) -> Option<f64>) -> Option<f64> {
        let ours = self.summary(Contestant::Ours)?.valid()?;
        let (_, theirs) = self.best_rival(figure)?;
        Some(self.row.metric.advantage(ours, theirs)).filter(|ratio| ratio.is_finite())
    }

    fn cells(&self, peers: &BTreeSet<Contestant>) -> Vec<String> {
        let mut cells = vec![self.label(), self.row.metric.unit().to_owned()];
        cells.extend(peers.iter().map(|&peer| cell(self.summary(peer))));
        cells.push(format!("**{}**", cell(self.summary(Contestant::Ours))));
        cells.push(self.best_rival(Summary::valid).map_or("", |(peer, _)| peer.name()).to_owned());
        let ratios = [self.ratio(), self.ratio_to(|rival| rival.best)];
        cells.extend(ratios.map(|ratio| ratio.map(times).unwrap_or_default()));
        cells
    }
}

pub fn cell(summary: Option<Summary>) -> String {
    let Some(Summary { median, fault, .. }) = summary else {
        return String::new();
    };
    let parts = median.map(figure).into_iter().chain(fault.map(|fault| fault.to_string()));
    parts.collect::<Vec<_>>().join(", ")
}

pub fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}

/// A figure with its thousands set apart, and a decimal if it is small.
pub fn figure(value: f64) -> String {
    if value < 10.0 && value.fract() != 0.0 {
        return format!("{value:.1}");
    }
    let mut text = format!("{value:.0}");
    for position in (1..=text.len().saturating_sub(3)).rev().step_by(3) {
        text.insert(position, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan;
    use crate::results::{Fault, Metric, Outcome};

    #[test]
    fn the_ratio_is_against_the_best_peer_that_kept_up() {
        let mut results = Results::default();
        let cpu = |nanos| Outcome::of(Metric::Cpu, nanos);
        results.record("periodic", Contestant::Ours, cpu(200.0));
        for nanos in [300.0, 220.0, 310.0] {
            results.record("periodic", Contestant::Netty, cpu(nanos));
        }
        results.record("periodic", Contestant::Tokio, cpu(1200.0));
        results.record("periodic", Contestant::Go, cpu(100.0).require(false, Fault::FallsBehind));
        let row = plan::table().into_iter().find(|row| row.case == "periodic").unwrap();
        let line = Line { row: &row, results: &results, distance: None };
        assert_eq!(
            line.cells(&line.measured_peers().collect())[2..].join(" | "),
            "1,200 | 300 | 100, falls behind | **200** | Netty | 1.50x | 1.10x"
        );
    }
}
