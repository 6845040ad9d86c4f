//! Plays a script on this pool. `java/Player.java` is its twin, and writes the same trace.

use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use scheduled_pool::{ManualClock, ScheduleError, ScheduledPool, Status, TaskHandle, TaskRef};

use crate::script::{Script, Step, TaskId};

const TERMINATION_LIMIT: Duration = Duration::from_secs(30);

struct Player {
    script: Arc<Script>,
    pool: ScheduledPool,
    clock: ManualClock,
    start: Instant,
    tasks: Vec<OnceLock<TaskRef>>,
    /// Whoever takes steps holds this, so a task never starts in the middle of its scheduling step.
    trace: Mutex<Vec<String>>,
}

pub(crate) fn play(script: &Arc<Script>) -> Vec<String> {
    let clock = ManualClock::new();
    let pool = ScheduledPool::builder().workers(1).clock(clock.clone()).build().unwrap();
    let player = Arc::new(Player {
        script: Arc::clone(script),
        pool,
        start: clock.now(),
        clock,
        tasks: vec![OnceLock::new(); script.tasks],
        trace: Mutex::default(),
    });
    for &step in &script.main {
        player.take(step);
        player.clock.advance(Duration::from_millis(if let Step::Advance(by) = step {
            by
        } else {
            0
        }));
        let state = player.state_at_rest();
        player.trace.lock().unwrap().push(state);
    }
    player.trace.lock().unwrap().clone()
}

impl Player {
    fn take(self: &Arc<Self>, step: Step) {
        let mut trace = self.trace.lock().unwrap();
        trace.push(match self.call(step) {
            Some(answer) => format!("{step}: {answer}"),
            None => step.to_string(),
        });
    }

    /// Returns the pool's answer, if the call has one.
    fn call(self: &Arc<Self>, step: Step) -> Option<String> {
        let (pool, ms) = (&self.pool, Duration::from_millis);
        match step {
            Step::Execute(task) => return self.submit(task, |body| pool.execute(body)),
            Step::Once { task, delay } => {
                return self.submit(task, |body| pool.schedule(ms(delay), body));
            }
            Step::FixedRate { task, first, period } => {
                return self
                    .submit(task, |body| pool.schedule_at_fixed_rate(ms(first), ms(period), body));
            }
            Step::FixedDelay { task, first, delay } => {
                return self.submit(task, |body| {
                    pool.schedule_with_fixed_delay(ms(first), ms(delay), body)
                });
            }
            Step::Cancel(task) => {
                return self.tasks[task].get().map(|task| task.cancel().to_string());
            }
            Step::ShutdownNow => {
                let unstarted = pool.shutdown_now();
                let ids: Vec<_> = unstarted.iter().map(|task| self.id(&task.task_ref())).collect();
                return Some(format!("{ids:?}"));
            }
            Step::Jump(by) => self.clock.jump(ms(by)),
            Step::RunDelayed(run) => pool.set_run_delayed_after_shutdown(run),
            Step::RunPeriodic(run) => pool.set_run_periodic_after_shutdown(run),
            Step::Shutdown => pool.shutdown(),
            // These two happen once the trace is unlocked.
            Step::Advance(_) | Step::Panic => {}
        }
        None
    }

    fn submit(
        self: &Arc<Self>,
        task: TaskId,
        schedule: impl FnOnce(Box<dyn FnMut() + Send>) -> Result<TaskHandle<()>, ScheduleError>,
    ) -> Option<String> {
        let player = Arc::clone(self);
        let mut runs = 0;
        let scheduled = schedule(Box::new(move || {
            player.run(task, runs);
            runs += 1;
        }));
        Some(match scheduled {
            Ok(handle) => {
                self.tasks[task].set(handle.task_ref()).expect("a task is scheduled once");
                "accepted".into()
            }
            Err(ScheduleError::ShutDown) => "rejected".into(),
            Err(other) => other.to_string(),
        })
    }

    fn run(self: &Arc<Self>, task: TaskId, run: u64) {
        self.trace.lock().unwrap().push(format!("run {task}.{run} at {}", self.now()));
        for &step in self.script.runs.get(&(task, run)).into_iter().flatten() {
            self.take(step);
            if let Step::Panic = step {
                // Unlike `panic!`, this prints nothing.
                resume_unwind(Box::new("scripted"));
            }
        }
    }

    /// The time, the number of pending tasks, whether the pool has terminated, and each outcome.
    fn state_at_rest(&self) -> String {
        let pending = self.pool.stats().pending;
        let is_ending = self.pool.is_shutdown() && pending == 0;
        let terminated =
            self.pool.wait_terminated(if is_ending { TERMINATION_LIMIT } else { Duration::ZERO });
        let outcomes: String = self.tasks.iter().map(|task| outcome(task.get())).collect();
        format!("at {} pending {pending} terminated {terminated} {outcomes}", self.now())
    }

    fn id(&self, task: &TaskRef) -> TaskId {
        self.tasks.iter().position(|known| known.get() == Some(task)).expect("a task of the script")
    }

    fn now(&self) -> u128 {
        (self.clock.now() - self.start).as_millis()
    }
}

fn outcome(task: Option<&TaskRef>) -> char {
    match task.map(TaskRef::status) {
        None => '-',
        Some(Status::Pending) => '.',
        Some(Status::Running) => 'r',
        Some(Status::Completed) => 'v',
        Some(Status::Cancelled) => 'x',
        Some(Status::Panicked) => '!',
    }
}
