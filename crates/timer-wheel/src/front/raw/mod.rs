//! The typed handles to slots. This is the only part of the front with `unsafe` code: it keeps the
//! rules of `slot` and `arena`, whatever the safe modules around it do with these types.

mod claim;
mod owner;
mod timer;
mod timers;

pub use claim::{Cancelling, Claim, Ending, Running};
pub use owner::Owner;
pub use timer::{Cancel, Timer};
pub(super) use timers::Clones;
pub use timers::Timers;
