//! Helpers that several modules share.

use std::any::Any;
use std::panic::resume_unwind;
use std::time::Duration;

use scheduled_pool::{JoinError, ManualClock, ScheduleError, ScheduledPool, TaskHandle, current};

use crate::support::{Gate, Log, PATIENCE, secs};

pub(crate) const YEAR: Duration = secs(365 * 24 * 3600);
pub(crate) const NANOSECOND: Duration = Duration::from_nanos(1);

/// The calls that take a delay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Once,
    FixedRate,
    FixedDelay,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Once, Self::FixedRate, Self::FixedDelay];
    pub(crate) const SERIES: [Self; 2] = [Self::FixedRate, Self::FixedDelay];

    pub(crate) fn schedule(
        self,
        pool: &ScheduledPool,
        first: Duration,
        period: Duration,
        task: impl FnMut() + Send + 'static,
    ) -> Result<TaskHandle<()>, ScheduleError> {
        match self {
            Self::Once => pool.schedule(first, task),
            Self::FixedRate => pool.schedule_at_fixed_rate(first, period, task),
            Self::FixedDelay => pool.schedule_with_fixed_delay(first, period, task),
        }
    }
}

/// A log of times in milliseconds from now, and a task that adds to it.
pub(crate) fn start_times(clock: &ManualClock) -> (Log<u128>, impl Fn() + Send + use<>) {
    let (times, clock, origin) = (Log::new(), clock.clone(), clock.now());
    (times.clone(), move || times.push((clock.now() - origin).as_millis()))
}

/// Starts a task that waits at the gate, and then says whether it was asked to stop.
pub(crate) fn running_until(gate: &Gate, pool: &ScheduledPool) -> TaskHandle<bool> {
    let pass = gate.task();
    let task = pool.execute(move || {
        pass();
        current::stop_requested()
    });
    gate.wait_reached();
    task.unwrap()
}

/// Panics without printing.
pub(crate) fn fail<T>(message: &'static str) -> T {
    resume_unwind(Box::new(message))
}

pub(crate) fn message(panic: &(dyn Any + Send)) -> &'static str {
    panic.downcast_ref::<&str>().expect("the panic came from `fail`")
}

pub(crate) fn panic_message(error: JoinError) -> &'static str {
    message(&*error.into_panic().expect("the task panicked"))
}

/// `join`, but a task that never ends fails the test instead of hanging it.
#[track_caller]
pub(crate) fn join<T>(task: TaskHandle<T>) -> Result<T, JoinError> {
    assert!(task.wait_timeout(PATIENCE), "the task never ended");
    task.join()
}

#[track_caller]
pub(crate) fn assert_terminates(pool: &ScheduledPool) {
    assert!(pool.wait_terminated(PATIENCE), "the pool never terminated: {:?}", pool.stats());
}

#[track_caller]
pub(crate) fn terminate(pool: &ScheduledPool) {
    pool.shutdown();
    assert_terminates(pool);
}
