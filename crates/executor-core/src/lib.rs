#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// How the crate fits together, from the bottom up. docs/protocols/executor.md has the arguments.
//
// * `queues` holds spawned jobs, `idle` the sleeping workers, and `registry` the list of workers.
//   `thread_start` makes and joins threads.
// * `executor` puts those in one struct, and `source` is what its owner implements.
// * `worker` starts workers, and is the loop that each one runs.
// * `admission` is the way in and out for work, which sees to it that work always has a worker.
// * `pool` is the smallest useful source: closures, and nothing timed.
// * `sync` and `contain` are hidden, and also serve the other two crates.

mod admission;
mod contain;
mod executor;
mod idle;
mod os;
mod pool;
mod queues;
mod registry;
mod source;
#[doc(hidden)]
pub mod sync;
mod thread_start;
mod worker;

pub use admission::Admission;
#[doc(hidden)]
pub use contain::contain;
pub use executor::{Config, Executor};
pub use pool::Pool;
pub use source::{Poll, Source};
pub use thread_start::ThreadStart;
