//! Loom models of the three crates, through their public APIs. Each is named after its claim.
//!
//! `cargo loom` runs them all, and `cargo loom wheel::order` some. `LOOM_EXTRA_PREEMPTIONS=1` raises
//! every model's preemption bound by one. Without `--cfg scheduled_pool_loom` this crate is empty.

#![cfg(all(test, scheduled_pool_loom))]

mod executor;
mod harness;
mod jobs;
mod map;
mod pool;
mod sleep;
mod wheel;
