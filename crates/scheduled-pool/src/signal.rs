//! A flag that threads can wait for, in real time.

use std::sync::Arc;
use std::task::Wake;
use std::time::{Duration, Instant};

use executor_core::sync::{Condvar, Mutex, unpoisoned};

/// The end of a wait. A limit too long to represent has none.
#[derive(Clone, Copy)]
pub(crate) struct Limit(Option<Instant>);

impl Limit {
    pub(crate) fn after(limit: Duration) -> Self {
        Self(Instant::now().checked_add(limit))
    }

    pub(crate) fn remaining(self) -> Duration {
        self.0.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }
}

#[derive(Default)]
pub(crate) struct Signal {
    is_set: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    pub(crate) fn set(&self) {
        *unpoisoned(self.is_set.lock()) = true;
        self.changed.notify_all();
    }

    pub(crate) fn clear(&self) {
        *unpoisoned(self.is_set.lock()) = false;
    }

    /// Returns `false` if the limit comes first.
    pub(crate) fn wait(&self, limit: Limit) -> bool {
        let mut is_set = unpoisoned(self.is_set.lock());
        while !*is_set {
            is_set = match limit.remaining() {
                Duration::ZERO => return false,
                Duration::MAX => unpoisoned(self.changed.wait(is_set)),
                remaining => unpoisoned(self.changed.wait_timeout(is_set, remaining)).0,
            };
        }
        true
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.set();
    }
}
