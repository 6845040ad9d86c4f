//! `ManualClock::block_on` against what other threads do. A lost wake-up is a deadlock.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::*;

/// A future that another thread makes ready. Only its waker orders anything.
#[derive(Default)]
struct Flag {
    is_set: AtomicBool,
    waker: Mutex<Option<Waker>>,
    is_polled: Latch,
}

impl Flag {
    fn wait(&self) -> impl Future<Output = ()> {
        poll_fn(|context| {
            if self.is_set.load(Relaxed) {
                return Poll::Ready(());
            }
            let is_first = self.waker.lock().unwrap().replace(context.waker().clone()).is_none();
            if is_first {
                self.is_polled.open();
            }
            Poll::Pending
        })
    }
}

impl std::task::Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.is_set.store(true, Relaxed);
        let waker = self.waker.lock().unwrap().clone();
        waker.expect("the flag has been polled").wake();
    }
}

/// Blocks on a flag, while another thread gets the waker that sets it.
fn block_on_flag<T>(manual: &ManualClock, other_thread: impl FnOnce(Waker) -> T) -> T {
    let flag = Arc::new(Flag::default());
    let once_polled = || {
        flag.is_polled.wait();
        other_thread(Arc::clone(&flag).into())
    };
    race(|| manual.block_on(flag.wait()), once_polled).1
}

#[test]
fn a_wake_up_from_another_thread_is_seen_with_what_came_before_it() {
    model(3, || block_on_flag(&ManualClock::new(), Waker::wake));
}

#[test]
fn a_deadline_from_another_thread_moves_the_clock() {
    model(2, || {
        let (mut sleep, manual) = sleep_for(Duration::MAX);
        block_on_flag(&manual, |set_flag| {
            assert!(!unexplored(|| is_ready(&mut sleep, &set_flag)));
            sleep.reset(SECOND);
        });
    });
}

#[test]
fn a_wake_up_is_seen_while_a_running_task_holds_the_clock() {
    model(2, || {
        let (manual, started, gate) = (ManualClock::new(), Latch::default(), Latch::default());
        let builder = scheduled_pool::ScheduledPool::builder().workers(1).clock(manual.clone());
        let pool = builder.thread_factory(start_worker).build().unwrap();
        let (start, wait) = (started.opener(), gate.waiter());
        unexplored(|| {
            pool.spawn(move || _ = (start(), wait())).unwrap();
            started.wait();
        });
        let_workers_rest();
        block_on_flag(&manual, Waker::wake);
        unexplored(|| {
            gate.open();
            pool.shutdown();
            join_workers();
        });
    });
}
