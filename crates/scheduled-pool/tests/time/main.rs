//! Clocks, and what async code waits for on them.

// Helpers.
#[allow(dead_code, reason = "the pool's tests use the rest")]
#[path = "../pool/executors.rs"]
mod executors;
#[path = "../support/mod.rs"]
mod support;

// Features.
mod block_on;
#[cfg(feature = "hyper")]
mod hyper_timer;
mod interval;
mod missed_once;
mod sleep;
#[cfg(all(target_os = "linux", not(miri)))]
mod system_thread;
mod terminated;
mod waking;
mod wall_clock;

use std::time::Duration;

use scheduled_pool::{Clock, ManualClock};

const NANOSECOND: Duration = Duration::from_nanos(1);

/// Two handles to one manual clock.
fn manual_clock() -> (Clock, ManualClock) {
    let manual = ManualClock::new();
    (manual.clone().into(), manual)
}
