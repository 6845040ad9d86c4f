//! The project's own floors and goals, and whether results meet them.

use crate::contestants::Contestant::{Ours, Stpe};
use crate::plan::{self, Row};
use crate::report::{self, figure};
use crate::results::{Metric, Results};

/// What a target says of a row.
#[derive(Clone, Copy)]
enum Quantity {
    /// The ratio to the best peer, which has a lower bound. The others have upper bounds.
    Ratio,
    Figure,
    TimesOneThread,
    AboveClock,
    TimesJdk,
}

struct Target {
    case: String,
    metric: Metric,
    quantity: Quantity,
    floor: Option<f64>,
    goal: Option<f64>,
}

fn targets() -> Vec<Target> {
    use Metric::*;
    use Quantity::*;

    let target = |case: &str, metric, quantity, floor, goal| Target {
        case: case.to_owned(),
        metric,
        quantity,
        floor,
        goal,
    };
    let ratio = |case, metric, floor, goal| target(case, metric, Ratio, Some(floor), Some(goal));
    let mut targets = vec![
        ratio("churn", Cpu, 1.3, 2.0),
        ratio("churn --live 100", Cpu, 1.2, 2.0),
        ratio("churn --threads 2", Cpu, 1.7, 3.0),
        target("churn --threads 2", Cpu, TimesOneThread, Some(1.5), Some(1.1)),
        ratio("fire", Cpu, 1.3, 2.0),
        target("reset", Cpu, Ratio, Some(1.3), None),
        target("reset", Cpu, AboveClock, None, Some(10.0)),
        ratio("periodic", Cpu, 1.7, 2.5),
        ratio("hold", Bytes, 1.5, 2.0),
        ratio("sparse", MedianLateness, 1.5, 3.0),
        ratio("dense", P99Lateness, 2.0, 3.0),
        ratio("dense", Cpu, 3.5, 5.0),
        target("idle", Wakeups, Figure, Some(0.0), Some(0.0)),
        target("busy", Wall, Ratio, Some(1.2), None),
        target("busy", Wall, Figure, None, Some(1100.0)),
        ratio("timeouts", Cpu, 1.3, 2.5),
        ratio("sleeps", P99Lateness, 1.0, 2.0),
        target("sleeps", Cpu, Ratio, None, Some(1.2)),
        ratio("map-churn", Cpu, 1.2, 2.0),
        ratio("map-churn --threads 2", Cpu, 1.5, 3.0),
        ratio(plan::MAP_CHURN_MILLION, Cpu, 0.9, 1.5),
        ratio("map-reset", Cpu, 1.8, 3.0),
        ratio(plan::MAP_RESET_MILLION, Cpu, 1.8, 3.0),
        ratio("map-fire", Cpu, 1.4, 2.0),
        ratio("map-hold", Bytes, 0.9, 1.2),
    ];
    for case in plan::pause_cases() {
        targets.push(target(&case, CpuWaitedFor, Figure, Some(2000.0), Some(250.0)));
        targets.push(target(&case, WorstLateness, TimesJdk, None, Some(1.0)));
    }
    targets
}

/// Prints a table of the targets whose rows have been measured.
pub fn print(rows: &[Row], results: &Results) {
    let lines = report::lines(rows, results);
    let mut table = Vec::new();
    for target in targets() {
        let its_lines = lines.iter().filter(|line| target.is_for(line.row));
        table.extend(its_lines.map(|line| target.cells(line, results)));
    }
    let header = ["case", "quantity", "measured", "floor", "goal", "met"];
    report::print_table("floors and goals", &header, &table);
}

impl Target {
    fn is_for(&self, row: &Row) -> bool {
        (&row.case, row.metric) == (&self.case, self.metric)
    }

    fn measure(&self, line: &report::Line<'_>, results: &Results) -> Option<f64> {
        let ours = line.summary(Ours)?.valid()?;
        let our_cpu_in = |case| results.summary(case, Ours, Metric::Cpu)?.valid();
        Some(match self.quantity {
            Quantity::Ratio => line.ratio()?,
            Quantity::Figure => ours,
            Quantity::TimesOneThread => ours / our_cpu_in("churn")?,
            Quantity::AboveClock => ours - our_cpu_in("clock")?,
            Quantity::TimesJdk => ours / line.summary(Stpe)?.valid()?,
        })
    }

    fn verdict(&self, measured: f64) -> &'static str {
        let meets = |bound| match self.quantity {
            Quantity::Ratio => measured >= bound,
            _ => measured <= bound,
        };
        match (self.floor.map(meets), self.goal.map(meets)) {
            (_, Some(true)) => "goal",
            (Some(true), _) => "floor",
            (Some(false), _) => "**not the floor**",
            (None, _) => "not the goal",
        }
    }

    fn cells(&self, line: &report::Line<'_>, results: &Results) -> Vec<String> {
        let (meaning, show): (_, fn(f64) -> String) = match self.quantity {
            Quantity::Ratio => (": ratio to the best peer", report::times),
            Quantity::Figure => ("", figure),
            Quantity::TimesOneThread => (": ours over ours on one thread", report::times),
            Quantity::AboveClock => (": ours less one reading of the clock", figure),
            Quantity::TimesJdk => (": ours over the JDK's", report::times),
        };
        let measured = self.measure(line, results);
        let verdict = match (measured, line.summary(Ours).and_then(|ours| ours.fault)) {
            (_, Some(fault)) => format!("**{fault}**"),
            (Some(measured), None) => self.verdict(measured).to_owned(),
            (None, None) => String::new(),
        };
        let mut cells = vec![line.label(), format!("{}{meaning}", self.metric.unit())];
        cells.extend([measured, self.floor, self.goal].map(|x| x.map(show).unwrap_or_default()));
        cells.push(verdict);
        cells
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_has_one_row() {
        let rows = plan::table();
        for target in targets() {
            assert_eq!(rows.iter().filter(|row| target.is_for(row)).count(), 1, "{}", target.case);
        }
    }

    #[test]
    fn a_ratio_must_reach_its_bounds_and_a_figure_stay_within_them() {
        let verdicts = |metric, figures: [f64; 3]| {
            let target = targets().into_iter().find(|target| target.metric == metric).unwrap();
            figures.map(|figure| target.verdict(figure))
        };
        let rising = ["**not the floor**", "floor", "goal"];
        assert_eq!(verdicts(Metric::Cpu, [1.2, 1.3, 2.0]), rising);
        assert_eq!(verdicts(Metric::CpuWaitedFor, [2001.0, 2000.0, 250.0]), rising);
    }
}
