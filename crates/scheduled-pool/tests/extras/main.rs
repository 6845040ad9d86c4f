//! What the JDK's pool does not have: plans for repeating, and use from async code.

#[path = "../support/mod.rs"]
mod support;

mod awaiting;
mod cancel_on_drop;
mod executors;
mod jitter;
mod next;
mod plans;
mod running_series;
mod series_panics;
mod sleep_and_timeout;
mod stage;
mod wakers;
