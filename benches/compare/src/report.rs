//! Prints results as Markdown tables.

use std::collections::BTreeSet;

use crate::contestants::Contestant;
use crate::plan::{Row, Target};
use crate::results::{Results, Summary};

/// Prints the measured rows: those with targets as one table, the others as one for each group.
pub fn print(rows: &[Row], results: &Results) {
    let lines: Vec<_> = rows
        .iter()
        .map(|row| Line { row, results })
        .filter(|line| line.summary(Contestant::Ours).is_some())
        .collect();
    for table in lines.chunk_by(|a, b| a.heading() == b.heading()) {
        print_table(table);
    }
}

fn print_table(lines: &[Line<'_>]) {
    let peers: BTreeSet<_> = lines.iter().flat_map(Line::measured_peers).collect();
    let mut header = vec!["case", "unit"];
    header.extend(peers.iter().map(|peer| peer.name()));
    header.extend(["**ours**", "best peer", "ratio"]);
    match lines[0].heading() {
        Some(group) => println!("### {group}\n"),
        None => header.extend(["floor", "goal", "met"]),
    }
    println!("| {} |", header.join(" | "));
    println!("|-|-|{}", "-:|".repeat(header.len() - 2));
    for line in lines {
        println!("| {} |", line.cells(&peers).join(" | "));
    }
    println!();
}

struct Line<'a> {
    row: &'a Row,
    results: &'a Results,
}

impl Line<'_> {
    fn heading(&self) -> Option<&'static str> {
        self.row.target.is_none().then_some(self.row.group)
    }

    fn summary(&self, contestant: Contestant) -> Option<Summary> {
        self.results.summary(&self.row.case, contestant, self.row.metric)
    }

    fn measured_peers(&self) -> impl Iterator<Item = Contestant> {
        self.row.peers.iter().copied().filter(|&peer| self.summary(peer).is_some())
    }

    fn best_rival(&self) -> Option<(Contestant, f64)> {
        let valid = |&rival| Some((rival, self.summary(rival)?.valid()?));
        let advantage = |figure| self.row.metric.advantage(1.0, figure);
        let rivals = self.row.rivals.iter().filter_map(valid);
        rivals.min_by(|a, b| advantage(a.1).total_cmp(&advantage(b.1)))
    }

    fn cells(&self, peers: &BTreeSet<Contestant>) -> Vec<String> {
        let ours = self.summary(Contestant::Ours);
        let our_figure = ours.and_then(Summary::valid);
        let best = self.best_rival();
        let ratio = our_figure
            .zip(best)
            .map(|(ours, (_, theirs))| self.row.metric.advantage(ours, theirs))
            .filter(|ratio| ratio.is_finite());

        let mut cells = vec![format!("`{}`", self.row.case), self.row.metric.unit().to_owned()];
        cells.extend(peers.iter().map(|&peer| cell(self.summary(peer))));
        cells.push(format!("**{}**", cell(ours)));
        cells.push(best.map_or("", |(peer, _)| peer.name()).to_owned());
        cells.push(ratio.map(|ratio| format!("{ratio:.2}x")).unwrap_or_default());
        match self.row.target {
            Some(Target::Ratio { floor, goal }) => {
                let met = match ratio {
                    Some(ratio) if ratio >= goal => "goal",
                    Some(ratio) if ratio >= floor => "floor",
                    None if our_figure.is_some() => "",
                    _ => "neither",
                };
                cells.extend([format!("{floor}x"), format!("{goal}x"), met.to_owned()]);
            }
            Some(Target::Zero) => {
                let met = if our_figure == Some(0.0) { "goal" } else { "neither" };
                cells.extend(["0", "0", met].map(str::to_owned));
            }
            None => {}
        }
        cells
    }
}

fn cell(summary: Option<Summary>) -> String {
    let Some(Summary { median, fault }) = summary else {
        return String::new();
    };
    let parts = median.map(figure).into_iter().chain(fault.map(|fault| fault.to_string()));
    parts.collect::<Vec<_>>().join(", ")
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
        results.record("periodic", Contestant::Netty, cpu(300.0));
        results.record("periodic", Contestant::Tokio, cpu(1200.0));
        results.record("periodic", Contestant::Go, cpu(100.0).require(false, Fault::FallsBehind));
        let row = plan::table().into_iter().find(|row| row.case == "periodic").unwrap();
        let line = Line { row: &row, results: &results };
        assert_eq!(
            line.cells(&line.measured_peers().collect())[2..].join(" | "),
            "1,200 | 300 | 100, falls behind | **200** | Netty | 1.50x | 1.3x | 2x | floor"
        );
    }
}
