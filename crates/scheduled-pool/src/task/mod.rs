//! Tasks: what sits in a slot, and the handles that lead to it.

mod control;
mod handle;
mod once;
mod run;
mod series;
mod unstarted;
mod wrap;

pub use control::Status;
pub(crate) use control::{cancel, cancel_if_excluded, cancel_waiting, is_stopping, wait_until};
pub use handle::{TaskHandle, TaskRef};
pub(crate) use once::submit_once;
pub(crate) use series::submit_series;
pub use unstarted::Unstarted;
pub(crate) use wrap::Wrapper;
pub use wrap::{Invocation, TaskInfo};

use crate::engine::Shared;
use crate::error::Panic;

/// What a task leaves in its slot, unless it is cancelled.
pub(crate) type Output<T> = Result<T, Panic>;

pub(crate) type Owner<T> = timer_wheel::front::Owner<Shared, Output<T>>;
