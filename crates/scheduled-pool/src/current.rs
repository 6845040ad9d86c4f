//! The task that is running on this thread.
//!
//! These work in a task's body, in its [wrapper](crate::Builder::decorate), in
//! [`on_panic`](crate::Builder::on_panic) and [`on_error`](crate::Builder::on_error), and under
//! [`Unstarted::run`](crate::Unstarted::run).

use std::time::Duration;

use crate::engine::control::{is_stopping, wait_until};
use crate::engine::{Engine, Timer};
use crate::scope::{self, Scope};
use crate::{ScheduledPool, TaskRef};

fn with_task<R>(f: impl Fn(&Timer) -> R) -> Option<R> {
    scope::find(|scope| match scope {
        Scope::Running(timer) => timer.downcast_ref().map(&f),
        _ => None,
    })
}

/// The running task, or `None` outside one.
pub fn task() -> Option<TaskRef> {
    with_task(TaskRef::of)
}

/// The running task's pool, or `None` outside a task.
///
/// Use this to schedule from a task. A captured clone would keep the pool from shutting down when
/// its owner drops it.
pub fn pool() -> Option<ScheduledPool> {
    let mut is_in_task = false;
    scope::find(|scope| {
        is_in_task |= matches!(scope, Scope::Running(_));
        match scope {
            Scope::Pool(engine) if is_in_task => {
                engine.downcast_ref::<Engine>().cloned().map(ScheduledPool::of)
            }
            _ => None,
        }
    })
}

/// Whether the running task has been [cancelled](TaskRef::cancel), or its pool
/// [stopped](ScheduledPool::shutdown_now). A long task should check this now and then.
///
/// It stands in for Java's interrupt flag, but belongs to the task and is never cleared.
#[doc(alias = "isInterrupted", alias = "interrupted")]
pub fn stop_requested() -> bool {
    with_task(is_stopping).unwrap_or(false)
}

/// Sleeps for `limit` of real time, or until [`stop_requested`], and returns the latter.
pub fn wait_for_stop(limit: Duration) -> bool {
    with_task(|timer| wait_until(timer, limit, is_stopping)).unwrap_or_else(|| {
        std::thread::sleep(limit);
        false
    })
}
