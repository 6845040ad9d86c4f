//! The rows of the tables: what is measured, beside whom, and what we aim for.

use crate::contestants::Contestant::{self, *};
use crate::results::Metric;

const SCHEDULERS: &[Contestant] = &[Stp, Tokio, Stpe, ForkJoin, Netty, Go];
const TIMERS: &[Contestant] = &[Stp, Tokio, TokioSleep, Stpe, ForkJoin, Netty, Go];
const RUST_SCHEDULERS: &[Contestant] = &[Stp, Tokio];
const RUST_TIMERS: &[Contestant] = &[Stp, Tokio, TokioSleep];
/// Those that wake for each deadline.
const PRECISE: &[Contestant] = &[Stp, Stpe, ForkJoin];
/// Those that wake about once a millisecond.
const COARSE: &[Contestant] = &[Tokio, Netty, Go];

pub const PENDING: [usize; 4] = [100, 10_000, 1_000_000, 10_000_000];
pub const DENSE_WITH_FINE_TICK: &str = "dense --tick-us 50";

#[derive(Clone, Copy)]
pub enum Target {
    /// The least acceptable ratio, and the one that we aim for.
    Ratio { floor: f64, goal: f64 },
    /// Our figure must be zero.
    Zero,
}

#[derive(Clone)]
pub struct Row {
    pub group: &'static str,
    /// The workload and its options, as `compare one` takes them.
    pub case: String,
    pub metric: Metric,
    pub peers: &'static [Contestant],
    /// The peers that the ratio is taken against.
    pub rivals: &'static [Contestant],
    pub target: Option<Target>,
}

impl Row {
    fn showing(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    fn against(self, rivals: &'static [Contestant]) -> Self {
        Self { rivals, ..self }
    }

    fn aiming(self, floor: f64, goal: f64) -> Self {
        Self { target: Some(Target::Ratio { floor, goal }), ..self }
    }
}

fn row(group: &'static str, case: impl Into<String>, peers: &'static [Contestant]) -> Row {
    Row { group, case: case.into(), metric: Metric::Cpu, peers, rivals: peers, target: None }
}

pub fn table() -> Vec<Row> {
    let dense = row("dense", "dense", SCHEDULERS);
    let idle = row("idle", "idle", SCHEDULERS).showing(Metric::Wakeups);
    vec![
        row("churn", "churn", TIMERS).aiming(1.5, 2.0),
        row("churn", "churn --threads 2", TIMERS).aiming(1.3, 2.0),
        row("churn", "churn --live 100", TIMERS).aiming(1.5, 2.0),
        row("fire", "fire", SCHEDULERS).aiming(1.2, 2.0),
        row("reset", "reset", TIMERS).aiming(1.5, 2.5),
        row("periodic", "periodic", SCHEDULERS).aiming(1.3, 2.0),
        row("hold", "hold", TIMERS).showing(Metric::Bytes).aiming(1.1, 1.5),
        row("sparse", "sparse", SCHEDULERS).showing(Metric::MedianLateness).aiming(1.2, 2.0),
        dense.clone().showing(Metric::P99Lateness).against(COARSE).aiming(1.0, 2.0),
        dense.against(PRECISE).aiming(2.0, 3.5),
        Row { target: Some(Target::Zero), ..idle },
    ]
}

/// What the charts need beyond the table.
pub fn chart_points() -> Vec<Row> {
    let mut rows = Vec::from(PENDING.map(|live| row("pending", churn_among(live), TIMERS)));
    let fine = row("tick", DENSE_WITH_FINE_TICK, &[]);
    rows.extend([fine.clone().showing(Metric::P99Lateness), fine]);
    rows
}

/// `churn` in a steady state, with `pending` timers.
pub fn churn_among(pending: usize) -> String {
    format!("churn --prefill --live {pending}")
}

pub fn wide() -> Vec<Row> {
    [scale(), inputs(), options(), interfaces()].concat()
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
    rows.extend(
        [Metric::Cpu, Metric::MedianLateness, Metric::P99Lateness]
            .map(|metric| fine.clone().showing(metric)),
    );
    rows
}

fn interfaces() -> Vec<Row> {
    let mut rows = Vec::new();
    for jobs in ["spawn", "spawn-nested", "execute", "execute-nested"] {
        rows.push(row("jobs", format!("{jobs} --count 1000000"), &[Tokio, Rayon]));
    }
    for case in [
        format!("join --count 300000 {SOON}"),
        format!("await --count 300000 {SOON}"),
        "sleep --count 500000 --live 10000 --from-ms 1 --to-ms 10".to_owned(),
        "timeout --count 1000000 --live 1000".to_owned(),
    ] {
        rows.push(row("futures", case, &[Tokio]));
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
        row("lifecycle", "build --count 1000", &[Stp, Tokio, Rayon]),
    ]);
    for (median, p75) in [(20, 60), (200, 400)] {
        let case = format!("purgatory --count 1000000 --median-ms {median} --p75-ms {p75}");
        rows.push(row("purgatory", case, RUST_SCHEDULERS).showing(Metric::Rate));
    }
    rows
}
