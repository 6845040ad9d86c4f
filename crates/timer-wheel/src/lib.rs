#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

// How the crate fits together, from the bottom up. Each module imports only those before it.
//
// * `wheel` is single-threaded and safe. It orders entries for timers that are stored elsewhere.
// * `slot` says what one timer's memory holds and who may touch it when. The slot is the truth
//   about a timer, and the wheel only promises to look at it in time.
// * `inbox` is how callers tell the driver which slots have changed.
// * `arena` hands out slots from pages, and gives free memory back.
// * `front` joins them: callers fill slots and mark them dirty, and whichever thread is in `poll`
//   inserts the dirty slots in the wheel and claims the least due one.
// * `channel` has a thread poll, and deliver values.
//
// docs/protocols/wheel.md in the repository walks through each protocol.

#[allow(unsafe_code)]
mod arena;
mod channel;
#[doc(hidden)]
#[allow(missing_debug_implementations)]
pub mod front;
mod inbox;
#[allow(unsafe_code)]
mod lock;
#[allow(unsafe_code)]
mod os;
#[allow(unsafe_code)]
mod slot;
mod sync;
mod time;
mod wheel;

pub use channel::{Delivery, Disconnected, Driver};
pub use wheel::{Key, Wheel};
