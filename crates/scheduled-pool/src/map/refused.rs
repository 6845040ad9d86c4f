//! The error of a refused insertion.

use std::error::Error;
use std::fmt;

use crate::ScheduleError;

/// An entry that [`TimerMap::insert`](crate::TimerMap::insert) hands back, because the pool refused
/// its timer. The map is as it was.
pub struct Refused<K, V> {
    /// The key that was passed in.
    pub key: K,
    /// The value that was passed in.
    pub value: V,
    /// Why the pool refused.
    pub error: ScheduleError,
}

impl<K, V> fmt::Debug for Refused<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<K, V> fmt::Display for Refused<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the entry was refused: {}", self.error)
    }
}

impl<K, V> Error for Refused<K, V> {}

impl<K, V> From<Refused<K, V>> for ScheduleError {
    fn from(refused: Refused<K, V>) -> Self {
        refused.error
    }
}
