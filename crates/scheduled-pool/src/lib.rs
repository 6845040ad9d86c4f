//! Java's `ScheduledThreadPoolExecutor` for Rust, on a lock-free hierarchical timing wheel.
//!
//! A [`ScheduledPool`] runs closures after a delay or periodically. It holds millions of them,
//! starts them in exact order of deadline, and never makes a caller wait.
//!
//! ```
//! use scheduled_pool::ScheduledPool;
//! use std::time::Duration;
//!
//! let pool = ScheduledPool::new(4);
//! let answer = pool.schedule(Duration::from_millis(50), || 6 * 7)?;
//! let timeout = pool.schedule(Duration::from_secs(30), || println!("no reply"))?;
//! timeout.reschedule(Duration::from_secs(30)); // Traffic arrived.
//! timeout.cancel(); // The closure is dropped here.
//! assert_eq!(answer.join()?, 42); // Or `answer.await`.
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | See |
//! |-|-|
//! | run something once | [`ScheduledPool::schedule`], [`execute`](ScheduledPool::execute), [`spawn`](ScheduledPool::spawn) |
//! | run it again and again | [`ScheduledPool::schedule_at_fixed_rate`], [`Repeat`] |
//! | try it until it succeeds | [`ScheduledPool::retry`] |
//! | run a service's jobs, and see how they fare | [`ScheduledPool::add_job`], [`Job`], [`Stats`] |
//! | cancel, move or wait for it | [`TaskHandle`], [`TaskRef`] |
//! | do any of that from inside the task | [`current`] |
//! | wait in async code | [`Clock::sleep`], [`timeout`](Clock::timeout), [`interval`](Clock::interval) |
//! | keep a timer for each key | `TimerMap`, with the feature `map` |
//! | set threads, limits and hooks | [`Builder`] |
//! | test without waiting | [`ManualClock`] |

#![deny(unsafe_code)]

// How the crate fits together:
//
// * `pool` is the public face. It only translates its arguments.
// * `job` and `map` are layers of safe code on top of tasks.
// * `task` is what sits in a slot: a one-shot or a series.
// * `engine` joins the wheel to the executor: it admits a task, feeds the workers, and shuts down.
//   It also has the handles that lead to a task, since its hooks are given them.
// * `clock` tells the time and keeps the timers of sleeps, and `future` builds on it. Neither knows
//   the pool. `repeat` is the arithmetic that series and intervals share, and `cron` finds the
//   points of a calendar.
//
// No circle of imports joins any of them.

mod clock;
#[cfg(feature = "cron")]
mod cron;
pub mod current;
mod engine;
mod error;
mod future;
mod job;
mod lateness;
#[cfg(feature = "map")]
mod map;
mod pool;
mod repeat;
#[allow(unsafe_code)]
mod scope;
mod signal;
mod stats;
mod task;
mod wakers;

pub use clock::{Clock, ManualClock};
#[cfg(feature = "cron")]
pub use cron::CronError;
pub use engine::{Invocation, Status, TaskHandle, TaskInfo, TaskRef, Unstarted};
pub use error::{BoxError, BuildError, InvokeError, JoinError, ScheduleError, TimeoutError};
pub use executor_core::ThreadStart;
pub use future::{Interval, Sleep, Timeout};
pub use job::{Job, JobStats};
pub use lateness::Lateness;
#[cfg(feature = "map")]
pub use map::{Refused, TimerMap};
pub use pool::{Builder, ScheduledPool, Terminated};
pub use repeat::{IntoNext, Missed, Next, Repeat, Run};
pub use stats::Stats;
