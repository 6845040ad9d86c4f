//! Timers by key.
