//! What one measurement is: a workload, a contestant and their settings.

use std::num::NonZeroUsize;

use clap::{Parser, ValueEnum};

use crate::contestants::Contestant;

/// The defaults are those of the main table, and depend on the workload.
#[derive(Clone, Debug, Parser)]
pub struct Params {
    pub workload: Workload,
    pub contestant: Contestant,

    /// Operations in all; series for `periodic`; timers or keys for the holds and pauses
    #[arg(long, default_value = "3000000", default_value_ifs = [
        ("workload", "fire", "1000000"),
        ("workload", "periodic", "100000"),
        ("workload", "job-runs", "100000"),
        ("workload", "busy", "300000"),
        ("workload", "list-jobs", "100"),
        ("workload", "hold", "2000000"),
        ("workload", "pause", "2000000"),
        ("workload", "sparse", "1500"),
        ("workload", "dense", "75000"),
        ("workload", "sleeps", "500000"),
        ("workload", "map-churn", "1000000"),
        ("workload", "map-reset", "1000000"),
        ("workload", "map-fire", "1000000"),
        ("workload", "map-hold", "1000000"),
    ], value_parser = positive)]
    pub count: usize,

    /// Timers or keys that each calling thread keeps pending; async tasks; pools for `manual-step`
    #[arg(long, default_value = "100000", default_value_ifs = [
        ("workload", "reset", "50000"),
        ("workload", "timeouts", "10000"),
        ("workload", "sleeps", "10000"),
        ("workload", "intervals", "10000"),
        ("workload", "map-churn", "10000"),
        ("workload", "map-reset", "10000"),
        ("workload", "manual-step", "1000"),
    ], value_parser = positive)]
    pub live: usize,

    /// Schedule the live timers of `churn` before the measurement begins
    #[arg(long)]
    pub prefill: bool,

    /// Calling threads
    #[arg(long, default_value = "1", value_parser = positive)]
    pub threads: usize,

    /// Threads of the pool
    #[arg(long, default_value = "2", value_parser = positive)]
    pub workers: usize,

    /// The shortest delay
    #[arg(long, default_value = "30000", default_value_ifs = [
        ("workload", "fire", "0"),
        ("workload", "reset", "60000"),
        ("workload", "periodic", "0"),
        ("workload", "job-runs", "0"),
        ("workload", "hold", "600000"),
        ("workload", "pause", "600000"),
        ("workload", "sparse", "1"),
        ("workload", "dense", "1"),
        ("workload", "busy", "0"),
        ("workload", "sleeps", "1"),
        ("workload", "map-fire", "0"),
        ("workload", "map-churn", "600000"),
        ("workload", "map-reset", "600000"),
        ("workload", "map-hold", "600000"),
        ("workload", "map-pause", "600000"),
    ])]
    pub from_ms: u64,

    /// The longest delay; the period for `periodic` and `intervals`; the timeout for `purgatory`
    #[arg(long, default_value = "31000", default_value_ifs = [
        ("workload", "fire", "200"),
        ("workload", "reset", "60000"),
        ("workload", "periodic", "100"),
        ("workload", "job-runs", "100"),
        ("workload", "hold", "3600000"),
        ("workload", "pause", "3600000"),
        ("workload", "sparse", "50"),
        ("workload", "dense", "50"),
        ("workload", "busy", "10"),
        ("workload", "timeouts", "30000"),
        ("workload", "sleeps", "50"),
        ("workload", "intervals", "50"),
        ("workload", "map-fire", "200"),
        ("workload", "map-churn", "601000"),
        ("workload", "map-reset", "601000"),
        ("workload", "map-hold", "3600000"),
        ("workload", "map-pause", "3600000"),
        ("workload", "purgatory", "200"),
    ])]
    pub to_ms: u64,

    /// How delays lie between the shortest and the longest
    #[arg(long, default_value = "uniform", default_value_if("workload", "reset", "equal"))]
    pub spread: Spread,

    /// Which timer `churn` cancels, and where
    #[arg(long, default_value = "oldest")]
    pub cancel: Cancel,

    /// What the closures of `churn` and `fire` capture: 0, 8, 24, 64 or 512
    #[arg(long, default_value = "8")]
    pub closure_bytes: usize,

    /// What happens to the crowd of `pause`
    #[arg(long, default_value = "pushed-back")]
    pub shape: Shape,

    /// The time that `pause` and `busy` allow for setting up each timer; raise it on a slow machine
    #[arg(long)]
    pace_ns: Option<u64>,

    /// The expression of `calendar`, with underscores for its blanks
    #[arg(long, default_value = "30_2_*_*_MON-FRI")]
    pub cron: String,

    /// The median time that a request of `purgatory` takes
    #[arg(long, default_value = "200")]
    pub median_ms: f64,

    /// The 75th percentile of that time
    #[arg(long, default_value = "400")]
    pub p75_ms: f64,

    /// The tick of `ours`, if not its default
    #[arg(long)]
    pub tick_us: Option<u64>,

    /// An option of `ours` to switch on
    #[arg(long)]
    pub with: Option<Extra>,
}

impl Params {
    pub const OUR_PACE_NS: u64 = 250;

    /// A crowd's time is fixed before the crowd is scheduled, so slower contestants need it later.
    pub fn pace_ns(&self) -> u64 {
        self.pace_ns.unwrap_or(match (self.contestant, self.shape) {
            (Contestant::Ours | Contestant::Plain, _) => Self::OUR_PACE_NS,
            // Go starts a goroutine for every due timer, so falling behind would exhaust memory.
            (Contestant::Go, Shape::Series) => 1500,
            _ if self.workload == Workload::Busy => 2000,
            (Contestant::Stpe | Contestant::ForkJoin, Shape::PushedBack) => 1200,
            _ => 700,
        })
    }
}

fn positive(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.parse().map(NonZeroUsize::get)
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Workload {
    /// Schedule timers and cancel them before they are due
    Churn,
    /// Schedule timers and let all of them run
    Fire,
    /// Move random timers
    Reset,
    /// Read the clock, which every exact deadline needs
    Clock,
    /// Run fixed-rate series
    Periodic,
    /// Run timers that are due almost at once and compute for 2 µs each
    Busy,
    /// Keep timers pending, and weigh them
    Hold,
    /// Schedule one timer each millisecond, and see how late they start
    Sparse,
    /// Schedule 50 timers each millisecond, and see how late they start
    Dense,
    /// Count wake-ups while one timer is an hour away
    Idle,
    /// See how long near timers wait beside a crowd that is not due
    Pause,
    /// Time out requests that another thread may complete first
    Purgatory,
    /// Block for each timer's result
    Join,
    /// Await each timer's result
    Await,
    /// Sleep again and again in async tasks
    Sleeps,
    /// Put a timeout around a future that yields once
    Timeouts,
    /// Await an interval's ticks in async tasks
    Intervals,
    /// `churn` through hyper's `Timer`
    HyperChurn,
    /// `reset` through hyper's `Timer`
    HyperReset,
    /// Insert a key and remove the oldest
    MapChurn,
    /// Give random keys a new deadline
    MapReset,
    /// Insert keys and let all of them expire
    MapFire,
    /// Keep keys pending, and weigh them
    MapHold,
    /// See how late keys expire while the map grows and shrinks
    MapPause,
    /// `periodic`, with named jobs for our series
    JobRuns,
    /// List --count jobs and read their statistics, beside --live timers
    ListJobs,
    /// Find a calendar's next point
    Calendar,
    /// Advance a manual clock that many pools share
    ManualStep,
    /// Submit jobs in no order, from outside the pool
    Spawn,
    /// Submit jobs in no order, from other jobs
    SpawnNested,
    /// Submit jobs in order, from outside the pool
    Execute,
    /// Submit jobs in order, from other jobs
    ExecuteNested,
    /// Build a pool, run one job and drop the pool
    Build,
    /// Stop at once, and get the pending timers back
    ShutdownNow,
    /// Stop at once, and discard the pending timers
    Discard,
    /// Read the pool's statistics
    Stats,
    /// `churn` on a bare queue, in simulated time
    WheelChurn,
    /// `fire` on a bare queue, in simulated time
    WheelFire,
    /// `reset` on a bare queue, in simulated time
    WheelReset,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Shape {
    /// It is pushed back two seconds before its time
    PushedBack,
    /// Two thirds of it are cancelled
    Cancelled,
    /// Its time draws near
    Cascading,
    /// Bursts of large closures come and go
    Burst,
    /// It consists of series with long periods, which have each run once
    Series,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Spread {
    Uniform,
    LogUniform,
    /// Always the longest
    Equal,
    /// From the longest down to the shortest, in equal steps
    Shorter,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Cancel {
    Oldest,
    Random,
    /// The oldest, on another thread than the one that scheduled it
    Remote,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Extra {
    Decorate,
    OnPanic,
    OnRejected,
    OnTerminated,
    ThreadFactory,
    MaxTasks,
}

/// How `value` is spelt on the command line.
pub fn spelling(value: &impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("no variant is skipped");
    value.get_name().to_owned()
}
