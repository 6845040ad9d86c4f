//! Waiting in async code, under any runtime. Each file adds its own methods to `Clock`.

#[cfg(feature = "hyper")]
mod hyper;
mod interval;
mod sleep;
mod timeout;

pub use interval::Interval;
pub use sleep::Sleep;
pub use timeout::Timeout;
