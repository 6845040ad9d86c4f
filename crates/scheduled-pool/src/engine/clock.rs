//! What a manual clock sees of the pool.

use std::ptr;

use super::Engine;
use crate::clock::AttachedPool;

impl AttachedPool for Engine {
    fn id(&self) -> *const () {
        ptr::from_ref(self.shared()).cast()
    }

    fn has_worker(&self) -> bool {
        self.shared().executor.has_worker()
    }

    fn has_untimed_work(&self) -> bool {
        let shared = self.shared();
        // Otherwise a timeout around `terminated` would elapse while the workers are on their way.
        let is_terminating = shared.lifecycle.flags().is_shut_down() && shared.is_drained();
        is_terminating || shared.executor.has_queued_jobs()
    }

    fn next_deadline(&self, limit: u64) -> Option<u64> {
        self.timers().next_deadline(limit)
    }

    fn wake_if_due(&self, time: u64) {
        if self.timers().next_due() <= time {
            self.shared().executor.wake();
        }
    }
}
