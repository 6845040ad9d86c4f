//! Random scripts, and the text in which the JVM reads them.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;

pub(crate) type TaskId = usize;

/// One call. Times are in milliseconds.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Execute(TaskId),
    Once {
        task: TaskId,
        delay: u64,
    },
    FixedRate {
        task: TaskId,
        first: u64,
        period: u64,
    },
    FixedDelay {
        task: TaskId,
        first: u64,
        delay: u64,
    },
    Cancel(TaskId),
    /// Moves the clock, stopping at each deadline.
    Advance(u64),
    /// Moves the clock at once: a pause, or inside a task a long run.
    Jump(u64),
    Panic,
    RunDelayed(bool),
    RunPeriodic(bool),
    Shutdown,
    ShutdownNow,
}

#[derive(Default)]
pub(crate) struct Script {
    /// What the main thread does. The pool comes to rest after each step.
    pub(crate) main: Vec<Step>,
    /// What a task does in its run of a given number. Other runs do nothing.
    pub(crate) runs: BTreeMap<(TaskId, u64), Vec<Step>>,
    pub(crate) tasks: usize,
}

impl Script {
    pub(crate) fn random(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // The larger units spread deadlines over the wheel's upper levels.
        let unit = rng.choice([1, 1, 7, 64, 5_000, 3_600_000]).expect("there are units");
        let mut author = Author { rng, unit, script: Self::default() };
        author.write_main();
        author.script
    }
}

/// How many generations of tasks may schedule further ones.
const GENERATIONS: u32 = 2;

struct Author {
    rng: Rng,
    /// Every time is a small multiple of this, so that ties are common.
    unit: u64,
    script: Script,
}

impl Author {
    fn write_main(&mut self) {
        let length = self.rng.usize(20..60);
        for position in 0..length {
            let may_shut_down = position > length / 2;
            let step = match self.rng.u32(..100) {
                0..18 => Step::Advance(self.time(0, 6)),
                18..24 => Step::Jump(self.time(1, 12)),
                24..36 if self.script.tasks > 0 => Step::Cancel(self.recent_task()),
                36..48 => self.lifecycle(may_shut_down),
                _ => self.schedule(GENERATIONS, may_shut_down),
            };
            self.script.main.push(step);
        }
        self.script.main.extend([Step::Advance(10 * self.unit), Step::ShutdownNow]);
    }

    fn schedule(&mut self, generations: u32, may_shut_down: bool) -> Step {
        let task = self.script.tasks;
        self.script.tasks += 1;
        let (first, period) = (self.time(0, 8), self.time(1, 5));
        let (step, runs) = match self.rng.u32(..10) {
            0 => (Step::Execute(task), 1),
            1..7 => (Step::Once { task, delay: first }, 1),
            7..9 => (Step::FixedRate { task, first, period }, 4),
            _ => (Step::FixedDelay { task, first, delay: period }, 4),
        };
        for run in 0..runs {
            let mut steps = self.body(task, generations, may_shut_down);
            // Only a series cancels itself, and it does not panic afterwards: the pools differ on
            // purpose in what a cancel does to the outcome of the run in progress.
            match self.rng.u32(..16) {
                0 => steps.push(Step::Panic),
                1 if runs > 1 => steps.insert(0, Step::Cancel(task)),
                _ => {}
            }
            self.script.runs.insert((task, run), steps);
        }
        step
    }

    fn body(&mut self, task: TaskId, generations: u32, may_shut_down: bool) -> Vec<Step> {
        (0..self.rng.u32(..3))
            .filter_map(|_| match self.rng.u32(..10) {
                0..3 => Some(Step::Jump(self.time(1, 7))),
                3..5 => Some(self.recent_task()).filter(|&other| other != task).map(Step::Cancel),
                5 => Some(self.lifecycle(may_shut_down)),
                _ => (generations > 0).then(|| self.schedule(generations - 1, may_shut_down)),
            })
            .collect()
    }

    fn lifecycle(&mut self, may_shut_down: bool) -> Step {
        match self.rng.u32(..12) {
            0..4 if may_shut_down => Step::Shutdown,
            4 if may_shut_down => Step::ShutdownNow,
            _ if self.rng.bool() => Step::RunDelayed(self.rng.bool()),
            _ => Step::RunPeriodic(self.rng.bool()),
        }
    }

    /// A task that has a fair chance of being pending.
    fn recent_task(&mut self) -> TaskId {
        self.rng.usize(self.script.tasks.saturating_sub(8)..self.script.tasks)
    }

    fn time(&mut self, least: u64, most: u64) -> u64 {
        self.rng.u64(least..=most) * self.unit
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Execute(task) => write!(f, "execute {task}"),
            Self::Once { task, delay } => write!(f, "once {task} {delay}"),
            Self::FixedRate { task, first, period } => write!(f, "rate {task} {first} {period}"),
            Self::FixedDelay { task, first, delay } => write!(f, "delay {task} {first} {delay}"),
            Self::Cancel(task) => write!(f, "cancel {task}"),
            Self::Advance(by) => write!(f, "advance {by}"),
            Self::Jump(by) => write!(f, "jump {by}"),
            Self::Panic => write!(f, "panic"),
            Self::RunDelayed(run) => write!(f, "run-delayed {run}"),
            Self::RunPeriodic(run) => write!(f, "run-periodic {run}"),
            Self::Shutdown => write!(f, "shutdown"),
            Self::ShutdownNow => write!(f, "shutdown-now"),
        }
    }
}

/// One step a line, after who takes it: `main`, or a task and its run as in `7.0`.
impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in &self.main {
            writeln!(f, "main {step}")?;
        }
        for ((task, run), steps) in &self.runs {
            for step in steps {
                writeln!(f, "{task}.{run} {step}")?;
            }
        }
        writeln!(f, "end {}", self.tasks)
    }
}
