//! Everything that depends on the operating system.
//!
//! A `Bell` is an event count: `wait` returns at once if the bell has been rung since `ticket`,
//! and otherwise when it is rung, when its time is up, or for no reason. A ring wakes one waiter.

#![cfg_attr(scheduled_pool_loom, expect(dead_code))]

#[cfg_attr(scheduled_pool_loom, expect(unused_imports))]
pub(crate) use imp::Bell;
pub(crate) use imp::with_precise_sleep;

#[cfg(all(target_os = "linux", not(miri)))]
mod imp {
    use std::num::NonZeroU64;
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::time::Instant;

    use rustix::thread::{current_timer_slack, futex, set_current_timer_slack};

    /// A bare futex. `Thread::unpark` would skip the system call after another thread has promised
    /// to make it, and a condition variable would need a lock: a frozen caller could block either.
    #[derive(Default)]
    pub(crate) struct Bell(AtomicU32);

    impl Bell {
        pub(crate) fn ticket(&self) -> u32 {
            self.0.load(Ordering::Relaxed)
        }

        pub(crate) fn wait(&self, ticket: u32, until: Option<Instant>) {
            let limit =
                until.and_then(|until| until.duration_since(Instant::now()).try_into().ok());
            // Every error is a way of returning.
            let _ = futex::wait(&self.0, futex::Flags::PRIVATE, ticket, limit.as_ref());
        }

        pub(crate) fn ring(&self) {
            self.0.fetch_add(1, Ordering::Relaxed);
            let _ = futex::wake(&self.0, futex::Flags::PRIVATE, 1);
        }
    }

    /// Runs `work` without the 50 µs by which Linux may delay this thread's timed sleeps.
    pub(crate) fn with_precise_sleep(work: impl FnOnce()) {
        let before = current_timer_slack().ok().and_then(NonZeroU64::new);
        let _ = set_current_timer_slack(Some(NonZeroU64::MIN));
        work();
        let _ = set_current_timer_slack(before);
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
mod imp {
    use std::sync::{Condvar, Mutex};
    use std::time::Instant;

    use crate::sync::unpoisoned;

    #[derive(Default)]
    pub(crate) struct Bell {
        rings: Mutex<u32>,
        rung: Condvar,
    }

    impl Bell {
        pub(crate) fn ticket(&self) -> u32 {
            *unpoisoned(self.rings.lock())
        }

        pub(crate) fn wait(&self, ticket: u32, until: Option<Instant>) {
            let rings = unpoisoned(self.rings.lock());
            match until.map(|until| until.duration_since(Instant::now())) {
                _ if *rings != ticket => {}
                Some(limit) => drop(self.rung.wait_timeout(rings, limit)),
                None => drop(self.rung.wait(rings)),
            }
        }

        pub(crate) fn ring(&self) {
            let mut rings = unpoisoned(self.rings.lock());
            *rings = rings.wrapping_add(1);
            drop(rings);
            self.rung.notify_one();
        }
    }

    pub(crate) fn with_precise_sleep(work: impl FnOnce()) {
        work();
    }
}
