//! `TimerThread`, which serves both the system's clock and `timer_wheel::Driver`.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use executor_core::ThreadStart;
use timer_wheel::front::{Config, Host, Payload, Running, ThreadExecutor, ThreadHost, TimerThread};

use crate::harness::*;

const NOW: u64 = 1 << 40;

/// A host whose clock stands still, so that only a wake-up ends the thread's sleep.
struct StoppedClock {
    thread: ThreadExecutor,
    created: Instant,
    failures_left: AtomicUsize,
    token: Token,
}

impl Host for StoppedClock {
    fn wake_by(&self, time: u64) {
        self.thread.wake_by(time);
    }

    fn is_polled(&self) -> bool {
        self.thread.has_worker()
    }
}

impl ThreadHost for StoppedClock {
    const THREAD_NAME: &str = "model";

    fn now(&self) -> u64 {
        self.token.touch();
        NOW
    }

    fn alarm(&self, time: u64) -> Option<Instant> {
        (time <= NOW).then_some(self.created)
    }

    fn start_thread(&self, start: ThreadStart) -> io::Result<()> {
        match self.failures_left.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)) {
            Ok(_) => Err(io::ErrorKind::WouldBlock.into()),
            Err(_) => start_worker(start),
        }
    }
}

struct Call<F>(F);

impl<F: FnOnce() + Send + 'static> Payload<StoppedClock> for Call<F> {
    type Output = ();

    fn fire(run: Running<StoppedClock, Self>) {
        let (Self(call), ending) = run.take();
        call();
        ending.complete(());
    }
}

fn unstarted(failures: usize) -> TimerThread<StoppedClock> {
    TimerThread::new(Config::manual(), |thread| StoppedClock {
        thread,
        created: Instant::now(),
        failures_left: AtomicUsize::new(failures),
        token: Token::new(),
    })
}

fn finish(thread: TimerThread<StoppedClock>) {
    unexplored(|| {
        drop(thread);
        join_workers();
    });
}

#[test]
fn a_due_timer_wakes_the_thread() {
    model(2, || {
        let (thread, fired) = (unstarted(0), Latch::default());
        thread.start().unwrap();
        thread.timers().insert(NOW, NOW, Call(fired.opener())).unwrap();
        fired.wait();
        finish(thread);
    });
}

#[test]
fn stopping_fires_what_is_due_and_drops_the_rest() {
    model(2, || {
        let (thread, due, later) = (unstarted(0), Plain::default(), Plain::default());
        thread.timers().insert(2 * NOW, NOW, Call(later.raiser())).unwrap();
        thread.start().unwrap();
        thread.timers().insert(NOW, NOW, Call(due.raiser())).unwrap();
        drop(thread);
        join_workers();
        assert_eq!((due.get(), later.get()), (1, 0));
    });
}

#[test]
fn no_caller_relies_on_a_start_that_fails() {
    model(2, || {
        let thread = unstarted(1);
        let (first, second) = race(|| thread.start().is_ok(), || thread.start().is_ok());
        assert!(first != second && thread.timers().host().is_polled());
        finish(thread);
    });
}
