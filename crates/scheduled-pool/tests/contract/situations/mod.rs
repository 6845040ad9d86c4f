//! Situations that have broken other timer libraries.
//!
//! Those that need the whole process are in `memory.rs` (cancelled and moved timers) and `idle.rs`
//! (wake-ups).

mod load;
mod periodic;
mod race;
mod shutdown;
mod wheel;
