//! The rows of the tables: what is measured, beside whom, and how often.

use clap::ValueEnum;

use crate::contestants::Contestant::{self, *};
use crate::params::{Shape, spelling};
use crate::results::Metric;

const SCHEDULERS: &[Contestant] = &[Stp, Tokio, Stpe, ForkJoin, Netty, Go];
const TIMERS: &[Contestant] = &[Stp, Tokio, TokioSleep, Stpe, ForkJoin, Netty, Go];
const RUST_SCHEDULERS: &[Contestant] = &[Stp, Tokio];
const RUST_TIMERS: &[Contestant] = &[Stp, Tokio, TokioSleep];
const ASYNC_TIMERS: &[Contestant] = &[Tokio, FuturesTimer];
const MAPS: &[Contestant] = &[DelayQueue, Moka];
/// Those that wake for each deadline.
const PRECISE: &[Contestant] = &[Stp, Stpe, ForkJoin];
/// Those that wake about once a millisecond.
const COARSE: &[Contestant] = &[Tokio, Netty, Go];

pub const PENDING: [usize; 4] = [100, 10_000, 1_000_000, 10_000_000];
pub const DENSE_WITH_FINE_TICK: &str = "dense --tick-us 50";
pub const CROWDS: [usize; 2] = [2_000_000, 10_000_000];
pub const MAP_CHURN_MILLION: &str = "map-churn --live 1000000";
pub const MAP_RESET_MILLION: &str = "map-reset --live 1000000";

#[derive(Clone)]
pub struct Row {
    /// What `--only` selects it by.
    pub group: &'static str,
    /// The table that shows it.
    pub heading: &'static str,
    /// The workload and its options, as `compare one` takes them.
    pub case: String,
    pub metric: Metric,
    pub peers: &'static [Contestant],
    /// The peers that the ratio is taken against.
    pub rivals: &'static [Contestant],
    /// The peers that may have more than one round.
    pub repeated: &'static [Contestant],
    /// Whether it has the further rounds of `--cheap-rounds`.
    pub cheap: bool,
    /// Whether it keeps two threads busy, and so depends on the distance between their cores.
    pub two_threads: bool,
}

impl Row {
    fn showing(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    fn against(self, rivals: &'static [Contestant]) -> Self {
        Self { rivals, ..self }
    }

    fn repeating(self, repeated: &'static [Contestant]) -> Self {
        Self { repeated, ..self }
    }

    fn cheap(self) -> Self {
        Self { cheap: true, ..self }
    }

    fn on_two_threads(self) -> Self {
        Self { two_threads: true, ..self }
    }

    fn showing_each<const N: usize>(self, metrics: [Metric; N]) -> [Self; N] {
        metrics.map(|metric| self.clone().showing(metric))
    }
}

fn row(group: &'static str, case: impl Into<String>, peers: &'static [Contestant]) -> Row {
    Row {
        group,
        heading: group,
        case: case.into(),
        metric: Metric::Cpu,
        peers,
        rivals: peers,
        repeated: peers,
        cheap: false,
        two_threads: false,
    }
}

fn under(heading: &'static str, rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    rows.into_iter().map(|row| Row { heading, ..row }).collect()
}

pub fn table() -> Vec<Row> {
    [timers(), tasks(), maps(), pauses()].concat()
}

fn timers() -> Vec<Row> {
    let dense = row("dense", "dense", SCHEDULERS);
    let rows = [
        row("churn", "churn", TIMERS).cheap(),
        row("churn", "churn --threads 2", TIMERS).cheap().on_two_threads(),
        row("churn", "churn --live 100", TIMERS).cheap(),
        row("fire", "fire", SCHEDULERS).cheap().on_two_threads(),
        row("reset", "reset", TIMERS).cheap(),
        row("reset", "clock", &[]),
        row("periodic", "periodic", SCHEDULERS),
        row("busy", "busy", SCHEDULERS).showing(Metric::Wall).on_two_threads(),
        row("hold", "hold", TIMERS).showing(Metric::Bytes).repeating(&[]),
        row("sparse", "sparse", SCHEDULERS).showing(Metric::MedianLateness),
        dense.clone().showing(Metric::P99Lateness).against(COARSE),
        dense.against(PRECISE),
        row("idle", "idle", SCHEDULERS).showing(Metric::Wakeups).repeating(&[]),
    ];
    under("timers", rows)
}

fn tasks() -> Vec<Row> {
    let sleeps = row("sleeps", "sleeps", ASYNC_TIMERS).on_two_threads();
    let rows = [
        row("timeouts", "timeouts", ASYNC_TIMERS).cheap().on_two_threads(),
        sleeps.clone().showing(Metric::P99Lateness).against(&[Tokio]),
        sleeps,
    ];
    under("async tasks", rows)
}

fn maps() -> Vec<Row> {
    let map = |case| row("map", case, MAPS);
    vec![
        map("map-churn").cheap(),
        map("map-churn --threads 2").cheap().on_two_threads(),
        map(MAP_CHURN_MILLION),
        map("map-reset").cheap(),
        map(MAP_RESET_MILLION),
        map("map-fire").on_two_threads(),
        map("map-hold").showing(Metric::Bytes).repeating(&[]),
    ]
}

/// A round of the peers takes minutes, so only the JDK has several, and only at the smaller size.
fn pauses() -> Vec<Row> {
    let mut rows = Vec::new();
    for (group, crowd, repeated) in
        [("pause-2m", CROWDS[0], &[Stpe][..]), ("pause-10m", CROWDS[1], &[])]
    {
        for &shape in Shape::value_variants() {
            let row =
                row(group, pause(shape, crowd), &[Tokio, Stpe, Netty, Go]).repeating(repeated);
            // Only the Rust contestants have this figure, so there is no best peer.
            rows.push(row.clone().showing(Metric::CpuWaitedFor).against(&[]));
            rows.extend(row.showing_each([Metric::P99Lateness, Metric::WorstLateness]));
        }
    }
    under("pause", rows)
}

pub fn pause(shape: Shape, crowd: usize) -> String {
    format!("pause --shape {} --count {crowd}", spelling(&shape))
}

pub fn pause_cases() -> impl Iterator<Item = String> {
    let shapes = Shape::value_variants();
    CROWDS.into_iter().flat_map(|crowd| shapes.iter().map(move |&shape| pause(shape, crowd)))
}

/// What the charts need beyond the table.
pub fn chart_points() -> Vec<Row> {
    let point = |live| row("pending", churn_among(live), TIMERS).repeating(&[TokioSleep, Netty]);
    let mut rows = Vec::from(PENDING.map(point));
    rows.extend(
        row("tick", DENSE_WITH_FINE_TICK, &[]).showing_each([Metric::P99Lateness, Metric::Cpu]),
    );
    rows
}

/// `churn` in a steady state, with `pending` timers.
pub fn churn_among(pending: usize) -> String {
    format!("churn --prefill --live {pending}")
}

pub fn wide() -> Vec<Row> {
    [scale(), inputs(), options(), interfaces(), async_interfaces(), large_maps(), jobs()].concat()
}

// Most cases of `wide` are shorter than those of the table, since there are so many.
const CHURN: &str = "churn --count 1000000";
const RESET: &str = "reset --count 1000000";
const FIRE: &str = "fire --count 300000";
const SOON: &str = "--from-ms 0 --to-ms 200";

fn scale() -> Vec<Row> {
    let mut rows = Vec::new();
    for live in PENDING {
        // Ten million tokio tasks take 4 GB, and never cost less than their bare timers.
        let peers = if live > 1_000_000 { &[Stp, TokioSleep] } else { RUST_TIMERS };
        rows.push(row("pending", format!("{CHURN} --prefill --live {live}"), peers));
    }
    for live in [100, 1_000_000] {
        rows.push(row("pending", format!("{RESET} --live {live}"), &[Stp, TokioSleep]));
    }
    rows.push(row("pending", "fire --count 10000", &[Stp, Tokio, Netty]));
    rows.push(row("pending", "fire", RUST_SCHEDULERS));
    rows.push(row("pending", "fire --count 10000000 --from-ms 1000 --to-ms 2000", &[]));
    for threads in [1, 2, 8] {
        let live = 100_000 / threads;
        let churn = format!("{CHURN} --threads {threads} --live {live}");
        rows.push(row("threads", churn, &[Stp, TokioSleep, Netty]));
        rows.push(row("threads", format!("{FIRE} --threads {threads}"), &[Stp, Tokio, Netty]));
    }
    for workers in [1, 2, 8] {
        rows.push(row("workers", format!("{CHURN} --workers {workers}"), &[Stp, TokioSleep]));
        rows.push(row("workers", format!("{FIRE} --workers {workers}"), RUST_SCHEDULERS));
    }
    rows
}

fn inputs() -> Vec<Row> {
    let timers = |group, case: String| row(group, case, &[Stp, TokioSleep]);
    let mut rows = vec![
        timers("delays", format!("{CHURN} --spread log-uniform --from-ms 1 --to-ms 3600000")),
        timers("delays", format!("{CHURN} --spread equal")),
        timers("delays", format!("{CHURN} --spread shorter --to-ms 3600000")),
        row("delays", format!("{FIRE} --spread equal"), RUST_SCHEDULERS),
        row("delays", format!("{FIRE} --spread shorter --to-ms 500"), RUST_SCHEDULERS),
        timers("cancels", format!("{CHURN} --cancel random")),
        timers("cancels", format!("{CHURN} --cancel remote")),
        timers("moves", format!("{RESET} --spread shorter --to-ms 3600000")),
        timers("moves", format!("{RESET} --spread uniform --to-ms 3600000")),
    ];
    for bytes in [0, 24, 64, 512] {
        let size = format!("--closure-bytes {bytes}");
        rows.push(row("closures", format!("{CHURN} {size}"), RUST_SCHEDULERS));
        rows.push(row("closures", format!("{FIRE} {size}"), RUST_SCHEDULERS));
    }
    rows
}

fn options() -> Vec<Row> {
    let mut rows = Vec::new();
    for extra in
        ["decorate", "on-panic", "on-rejected", "on-terminated", "thread-factory", "max-tasks"]
    {
        rows.push(row("hooks", format!("{CHURN} --with {extra}"), &[Plain]));
        rows.push(row("hooks", format!("{FIRE} --with {extra}"), &[Plain]));
    }
    let fine = row("tick", DENSE_WITH_FINE_TICK, &[Stp, Stpe]);
    rows.extend(fine.showing_each([Metric::Cpu, Metric::MedianLateness, Metric::P99Lateness]));
    rows
}

fn interfaces() -> Vec<Row> {
    let mut rows = Vec::new();
    for jobs in ["spawn", "spawn-nested", "execute", "execute-nested"] {
        rows.push(row("spawn", format!("{jobs} --count 1000000"), &[Tokio, Rayon]));
    }
    for wait in ["join", "await"] {
        rows.push(row("futures", format!("{wait} --count 300000 {SOON}"), &[Tokio]));
    }
    for live in [100, 10_000, 1_000_000] {
        for case in [
            format!("wheel-churn --count 1000000 --live {live}"),
            format!("wheel-reset --count 1000000 --live {live}"),
            format!("wheel-fire --count 2000000 --live {live} {SOON}"),
        ] {
            rows.push(row("wheel", case, &[Heap, Nexus]));
        }
    }
    rows.extend([
        row("lifecycle", "shutdown-now --live 1000000", &[Stp, Tokio, Stpe]),
        row("lifecycle", "discard --live 1000000", RUST_SCHEDULERS),
        row("lifecycle", "stats --live 100", &[]).showing(Metric::Wall),
        row("lifecycle", "stats --live 1000000", &[]).showing(Metric::Wall),
        row("lifecycle", "stats --live 10000000", &[]).showing(Metric::Wall),
        row("lifecycle", "build --count 1000", &[Stp, Tokio, Rayon]),
    ]);
    for pools in [1, 1000] {
        let case = format!("manual-step --live {pools} --workers 1");
        rows.push(row("manual-clock", case, &[]).showing(Metric::Wall));
    }
    for (median, p75) in [(20, 60), (200, 400)] {
        let case = format!("purgatory --count 1000000 --median-ms {median} --p75-ms {p75}");
        rows.push(row("purgatory", case, RUST_SCHEDULERS).showing(Metric::Rate));
    }
    rows
}

fn async_interfaces() -> Vec<Row> {
    let mut rows = Vec::new();
    // Each case has a period or delays that keep it to a second or two.
    for (live, count, millis) in
        [(100, 50_000, 2), (10_000, 500_000, 10), (1_000_000, 2_000_000, 1000)]
    {
        let tasks = format!("--count {count} --live {live}");
        rows.extend([
            row("async", format!("sleeps {tasks} --to-ms {millis}"), &[Tokio]),
            row("async", format!("intervals {tasks} --to-ms {millis}"), &[Tokio]),
            row("async", format!("timeouts --live {live}"), &[Tokio]),
        ]);
    }
    for live in [100, 1_000_000] {
        for case in ["hyper-churn --prefill", "hyper-reset"] {
            rows.push(row("hyper", format!("{case} --count 1000000 --live {live}"), &[Tokio]));
        }
    }
    rows
}

fn large_maps() -> Vec<Row> {
    let mut rows = Vec::new();
    for keys in [1_000_000, 10_000_000] {
        let map = |case| row("map", case, &[DelayQueue]).repeating(&[]);
        rows.extend([
            map(format!("map-churn --live {keys}")),
            map(format!("map-reset --live {keys}")),
            map(format!(
                "map-fire --count {keys} --from-ms {} --to-ms {}",
                keys / 10_000,
                keys / 5000
            )),
            map(format!("map-hold --count {keys}")).showing(Metric::Bytes),
        ]);
        let metrics = [Metric::Wall, Metric::P99Lateness, Metric::WorstLateness];
        rows.extend(map(format!("map-pause --count {keys}")).showing_each(metrics));
    }
    rows
}

fn jobs() -> Vec<Row> {
    let mut rows = Vec::new();
    for (jobs, millis) in [(100, 2), (100_000, 100), (1_000_000, 1000)] {
        let case = format!("job-runs --count {jobs} --to-ms {millis}");
        rows.push(row("jobs", case, RUST_SCHEDULERS));
    }
    for (jobs, pending) in [(100, 100), (100, 10_000_000), (100_000, 100)] {
        let case = format!("list-jobs --count {jobs} --live {pending}");
        rows.push(row("jobs", case, &[]).showing(Metric::Wall));
    }
    for cron in ["*_*_*_*_*_*", "30_2_*_*_MON-FRI", "0_9_LW_*_*", "0_0_29_2_*"] {
        rows.push(row("calendars", format!("calendar --cron {cron}"), &[]).showing(Metric::Wall));
    }
    rows
}
