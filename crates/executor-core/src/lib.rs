#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// How the crate fits together:
//
// * `executor` is what callers use, and `source` is what they implement.
// * `worker` is the loop of one thread. It takes turns between the source and `queues`, rests in
//   `idle`, and comes and goes through `roster`.
// * `pool` is the smallest useful source: closures, and nothing timed.

mod contain;
mod executor;
mod idle;
mod os;
mod pool;
mod queues;
mod roster;
mod source;
mod sync;
mod thread_start;
mod worker;

#[doc(hidden)]
pub use contain::contain;
pub use executor::{Config, Executor};
pub use pool::Pool;
pub use source::{Poll, Source};
pub use thread_start::ThreadStart;
