#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

// How the crate fits together, from the bottom up:
//
// * `wheel` is single-threaded and safe. It orders hints to timers that are stored elsewhere.
// * `arena` hands out slots from large pages, and `slot` says what a slot holds and who may
//   touch it when. The slot is the truth about a timer; the wheel only promises to look at it
//   in time.
// * `front` joins the two: callers change slots and mark them in the inbox, and whichever thread
//   is in `poll` files the marked slots in the wheel and claims the least due one.
// * `thread` is a thread that loops over `poll`, and `channel` has it deliver values.

#[allow(unsafe_code)]
mod arena;
mod channel;
mod contain;
pub mod front;
#[allow(unsafe_code)]
mod lock;
#[allow(unsafe_code)]
mod os;
#[allow(unsafe_code)]
mod slot;
mod stripe;
mod sync;
mod thread;
mod time;
mod wheel;

pub use channel::{Delivery, Disconnected, Driver};
pub use wheel::{Key, Wheel};
