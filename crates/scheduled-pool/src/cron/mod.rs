//! Calendars: the points in time that a cron expression names in a time zone.
//!
//! `field` and `expression` check the user's text and give croner plain numbers, because croner
//! accepts some mistakes and does not say which field it refuses. croner then searches in civil
//! time, which knows no zone, and `calendar` places the result on the time line with jiff.
//! Nothing here knows of pools or tasks.

mod calendar;
mod error;
mod expression;
mod field;
#[cfg(test)]
mod tests;
mod zone;

pub(crate) use calendar::Calendar;
pub use error::CronError;
