//! The pool, tested from outside: one module for each feature, and each situation once.
//!
//! Tests that need a process to themselves are binaries of their own, beside this one.

// Helpers.
mod common;
mod executors;
mod stage;
#[path = "../support/mod.rs"]
mod support;

// Features.
mod awaiting;
mod callers;
mod cancel;
mod cancel_on_drop;
mod deadlines;
mod decorate;
mod destructors;
mod handles;
mod heap_order;
mod invoke;
mod jitter;
mod next;
mod one_shot;
mod order;
mod panics;
mod payloads;
mod plans;
mod pool_drop;
mod public_types;
mod rejection;
mod reschedule;
mod series;
mod shutdown;
mod shutdown_now;
mod stats;
mod termination;
mod thread_factory;
mod threads;
mod wakers;
