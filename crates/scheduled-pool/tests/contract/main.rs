//! The pool's promises, checked from outside.

#[path = "../support/mod.rs"]
mod support;

mod any_time;
mod callers;
mod endings;
mod heap_order;
mod payloads;
mod public_types;
mod situations;
mod unruly_code;
