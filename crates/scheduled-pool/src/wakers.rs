//! The wakers of any number of futures that wait for one event.

use std::collections::BTreeMap;
use std::mem;
use std::task::Waker;

use executor_core::contain;
use executor_core::sync::{Mutex, unpoisoned};

/// A future registers and then checks for the event, while the event is made visible before
/// `wake_all`. So whichever takes the lock second sees the other.
///
/// No waker is cloned, woken or dropped under the lock: that is users' code.
#[derive(Default)]
pub(crate) struct Wakers(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_key: BTreeMap<u64, Waker>,
    keys_issued: u64,
}

impl Wakers {
    /// Stores a future's waker in place of its last. `key` is the future's own, and starts as `None`.
    pub(crate) fn register(&self, key: &mut Option<u64>, waker: &Waker) {
        let waker = waker.clone();
        let mut entries = unpoisoned(self.0.lock());
        let key = *key.get_or_insert(entries.keys_issued);
        entries.keys_issued += 1;
        let replaced = entries.by_key.insert(key, waker);
        drop(entries);
        contain(|| drop(replaced));
    }

    pub(crate) fn remove(&self, key: u64) {
        let removed = unpoisoned(self.0.lock()).by_key.remove(&key);
        contain(|| drop(removed));
    }

    pub(crate) fn wake_all(&self) {
        let wakers = mem::take(&mut unpoisoned(self.0.lock()).by_key);
        for waker in wakers.into_values() {
            contain(|| waker.wake());
        }
    }
}
