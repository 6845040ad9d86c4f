//! Tasks: what sits in a slot, and how it is run.

mod body;
mod once;
mod run;
mod series;
mod stderr;
mod steered;
mod steering;

pub(crate) use body::{Body, Plain, Repeating, Retry};
pub(crate) use once::submit_once;
pub(crate) use run::Turn;
pub(crate) use series::{submit_fixed_rate, submit_series};
pub(crate) use steered::submit_steered;
pub(crate) use steering::Steering;
