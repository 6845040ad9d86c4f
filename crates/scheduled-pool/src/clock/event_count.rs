//! Lets a thread wait for a change that others make without a lock.
//!
//! ```text
//! notifier:  make the change;  fence;  if anyone listens, raise the count
//! listener:  start listening;  fence;  look for a change, and else wait for the count to rise
//! ```
//!
//! If the notifier's fence comes first, the listener sees the change. Otherwise the notifier sees
//! the listener, which had read the count before that, so its wait ends or does not begin. A lock
//! under which the change is both made and looked for does the work of the two fences.

use executor_core::sync::{AtomicUsize, Condvar, Mutex, Ordering, fence, unpoisoned};

#[derive(Default)]
pub(super) struct EventCount {
    listeners: AtomicUsize,
    /// No other lock is taken under this one, so `notify` may be called under any.
    count: Mutex<u64>,
    raised: Condvar,
}

pub(super) struct Listener<'a> {
    events: &'a EventCount,
    key: u64,
}

impl EventCount {
    /// Wakes every listener. It takes no lock if there is none.
    pub(super) fn notify(&self) {
        if self.listeners.load(Ordering::Relaxed) > 0 {
            *unpoisoned(self.count.lock()) += 1;
            self.raised.notify_all();
        }
    }

    pub(super) fn listen(&self) -> Listener<'_> {
        let key = *unpoisoned(self.count.lock());
        self.listeners.fetch_add(1, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        Listener { events: self, key }
    }
}

impl Listener<'_> {
    /// Blocks until there has been a `notify` since `listen`.
    pub(super) fn wait(self) {
        let mut count = unpoisoned(self.events.count.lock());
        while *count == self.key {
            count = unpoisoned(self.events.raised.wait(count));
        }
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        self.events.listeners.fetch_sub(1, Ordering::Relaxed);
    }
}
