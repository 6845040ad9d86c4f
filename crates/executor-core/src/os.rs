//! Everything that depends on the operating system.
//!
//! A sleeper takes an `EventCount`'s `key` and then calls `wait`. That returns at once if `notify`
//! has been called since the key was taken, and otherwise on a `notify`, when its time is up, or
//! for no reason. Each `notify` wakes one waiter.
//!
//! `--cfg scheduled_pool_portable` selects the path of other systems, so that Linux can test it.

#![cfg_attr(scheduled_pool_loom, expect(dead_code))]

#[cfg_attr(scheduled_pool_loom, expect(unused_imports))]
pub(crate) use imp::EventCount;

#[cfg(all(target_os = "linux", not(any(miri, scheduled_pool_portable))))]
mod imp {
    use std::num::NonZeroU64;
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::time::{Duration, Instant};

    use rustix::io::Errno;
    use rustix::thread::{current_timer_slack, futex, set_current_timer_slack};

    /// A bare futex. `Thread::unpark` would skip the system call after another thread has promised
    /// to make it, and a condition variable would need a lock: a frozen caller could block either.
    #[derive(Default)]
    pub(crate) struct EventCount(AtomicU32);

    impl EventCount {
        pub(crate) fn key(&self) -> u32 {
            self.0.load(Ordering::Relaxed)
        }

        /// Linux ends a timed sleep as much as the thread's timer slack late, 50 µs by default.
        /// Lowering the slack for good would pass it on to users' code and all that it starts. So
        /// we ask to be woken that much sooner, and lower the slack only for what then remains.
        pub(crate) fn wait(&self, key: u32, until: Option<Instant>) {
            let Some(until) = until else {
                self.times_out(key, Duration::MAX);
                return;
            };
            let slack = current_timer_slack().unwrap_or(0);
            let remaining = || until.duration_since(Instant::now());
            if let Some(shortened) = remaining().checked_sub(Duration::from_nanos(slack)) {
                let is_woken = !self.times_out(key, shortened);
                if is_woken {
                    return;
                }
            }
            if !remaining().is_zero() {
                let _ = set_current_timer_slack(Some(NonZeroU64::MIN));
                self.times_out(key, remaining());
                let _ = set_current_timer_slack(NonZeroU64::new(slack));
            }
        }

        /// Waits once. A limit that is too long to represent is no limit.
        fn times_out(&self, key: u32, limit: Duration) -> bool {
            let limit = limit.try_into().ok();
            futex::wait(&self.0, futex::Flags::PRIVATE, key, limit.as_ref()) == Err(Errno::TIMEDOUT)
        }

        pub(crate) fn notify(&self) {
            self.0.fetch_add(1, Ordering::Relaxed);
            let _ = futex::wake(&self.0, futex::Flags::PRIVATE, 1);
        }
    }
}

#[cfg(any(not(target_os = "linux"), miri, scheduled_pool_portable))]
mod imp {
    use std::sync::{Condvar, Mutex};
    use std::time::Instant;

    use crate::sync::unpoisoned;

    #[derive(Default)]
    pub(crate) struct EventCount {
        count: Mutex<u32>,
        notified: Condvar,
    }

    impl EventCount {
        pub(crate) fn key(&self) -> u32 {
            *unpoisoned(self.count.lock())
        }

        pub(crate) fn wait(&self, key: u32, until: Option<Instant>) {
            let count = unpoisoned(self.count.lock());
            match until.map(|until| until.duration_since(Instant::now())) {
                _ if *count != key => {}
                Some(limit) => drop(self.notified.wait_timeout(count, limit)),
                None => drop(self.notified.wait(count)),
            }
        }

        pub(crate) fn notify(&self) {
            let mut count = unpoisoned(self.count.lock());
            *count = count.wrapping_add(1);
            drop(count);
            self.notified.notify_one();
        }
    }
}
