//! Destructors of users' values that panic or call back into the pool.

use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::thread;
use std::thread::ThreadId;
use std::time::Duration;

use scheduled_pool::{ManualClock, Repeat, Run, ScheduledPool, Status, TaskHandle};

use crate::support::{DropCounter, DropToken, HOUR, PATIENCE, build_manual, manual_pool, ms};

/// Panics when dropped, with a payload that does the same `depth` times over.
struct Bomb {
    depth: u8,
    token: Option<DropToken>,
}

impl Drop for Bomb {
    fn drop(&mut self) {
        drop(self.token.take());
        match self.depth.checked_sub(1) {
            Some(depth) => resume_unwind(Box::new(Bomb { depth, token: None })),
            // It has no size, so the pool leaks nothing by forgetting it.
            None => resume_unwind(Box::new(())),
        }
    }
}

/// Makes a closure own a value without using it up.
fn keep<T>(_: &T) {}

/// A one-worker pool that must come through unharmed.
struct Victim {
    pool: ScheduledPool,
    clock: ManualClock,
    worker: ThreadId,
    drops: DropCounter,
}

impl Victim {
    fn new() -> Self {
        let builder = ScheduledPool::builder().workers(1).max_tasks(1);
        let (pool, clock) = build_manual(builder.on_panic(|_, _| resume_unwind(Box::new(()))));
        let worker = pool.execute(|| thread::current().id()).unwrap().join().unwrap();
        Self { pool, clock, worker, drops: DropCounter::new() }
    }

    fn bomb(&self, depth: u8) -> Bomb {
        Bomb { depth, token: Some(self.drops.token()) }
    }

    #[track_caller]
    fn assert_unharmed(&self, drops: usize) {
        self.clock.advance(ms(1));
        assert_eq!(self.drops.count(), drops);
        let next = self.pool.execute(|| thread::current().id()).unwrap();
        assert_eq!(next.join().unwrap(), self.worker);
    }
}

#[test]
fn a_results_destructor_panics_after_the_handle_is_dropped() {
    for depth in [0, 1] {
        let victim = Victim::new();
        let bomb = victim.bomb(depth);
        drop(victim.pool.schedule(ms(1), || bomb).unwrap());
        victim.assert_unharmed(1);
    }
}

#[test]
fn a_results_destructor_panics_as_the_handle_is_dropped() {
    let victim = Victim::new();
    let bomb = victim.bomb(0);
    let handle = victim.pool.execute(|| bomb).unwrap();
    victim.assert_unharmed(0);
    // The panic is the dropping thread's to have, if anybody's.
    let _ = std::panic::catch_unwind(|| drop(handle));
    victim.assert_unharmed(1);
}

#[test]
fn a_closures_destructor_panics_after_its_run() {
    for keeps_handle in [false, true] {
        let victim = Victim::new();
        let bomb = victim.bomb(0);
        let handle = victim.pool.schedule(ms(1), move || keep(&bomb));
        let handle = handle.ok().filter(|_| keeps_handle);
        victim.assert_unharmed(1);
        assert_eq!(handle.map(|task| task.status()), keeps_handle.then_some(Status::Panicked));
    }
}

#[test]
fn a_series_destructor_panics_after_its_last_run() {
    let victim = Victim::new();
    let bomb = victim.bomb(1);
    let body = move |_: &Run| {
        keep(&bomb);
        Err::<(), _>("done")
    };
    let series = victim.pool.schedule_repeating(Repeat::fixed_rate(ms(1)), body).unwrap();
    victim.assert_unharmed(1);
    assert!(series.wait_timeout(Duration::ZERO));
}

#[test]
fn a_closures_destructor_panics_when_it_is_cancelled_or_refused() {
    let victim = Victim::new();
    let [cancelled, refused, swept] = [0, 1, 1].map(|depth| victim.bomb(depth));
    let timer = victim.pool.schedule(HOUR, || drop(cancelled)).unwrap();
    assert!(victim.pool.execute(|| drop(refused)).is_err());
    assert!(timer.cancel() && timer.status() == Status::Cancelled);
    victim.assert_unharmed(2);
    victim.pool.schedule(Duration::MAX, || drop(swept)).unwrap();
    victim.pool.shutdown();
    assert!(victim.pool.wait_terminated(PATIENCE));
    assert_eq!(victim.drops.count(), 3);
}

#[test]
fn a_panics_payload_panics_when_nobody_collects_it() {
    for depth in [0, 1] {
        let victim = Victim::new();
        let bomb = victim.bomb(depth);
        drop(victim.pool.schedule(ms(1), || resume_unwind(Box::new(bomb))).unwrap());
        victim.assert_unharmed(1);
    }
}

fn wake_with(handle: &mut TaskHandle<()>, action: impl Fn() + Send + Sync + 'static) {
    struct Action<F>(F);
    impl<F: Fn() + Send + Sync + 'static> Wake for Action<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }
    let waker = Waker::from(Arc::new(Action(action)));
    assert!(Pin::new(handle).poll(&mut Context::from_waker(&waker)).is_pending());
}

#[test]
fn a_waker_panics_when_it_is_woken_or_dropped() {
    let victim = Victim::new();
    let (mut timer, token) = (victim.pool.schedule(ms(1), || ()).unwrap(), victim.drops.token());
    wake_with(&mut timer, move || {
        keep(&token);
        resume_unwind(Box::new(()))
    });
    victim.assert_unharmed(1);
    let (mut timer, bomb) = (victim.pool.schedule(ms(1), || ()).unwrap(), victim.bomb(0));
    wake_with(&mut timer, move || keep(&bomb));
    victim.assert_unharmed(2);
    assert_eq!(timer.status(), Status::Completed);
}

/// Uses most of the pool when dropped.
struct Meddler(ScheduledPool, DropCounter);

impl Drop for Meddler {
    fn drop(&mut self) {
        let Self(pool, drops) = self;
        let timer = pool.schedule(HOUR, drops.task()).unwrap();
        assert!(timer.reschedule(2 * HOUR) && timer.cancel() && timer.wait_timeout(HOUR));
        pool.set_run_delayed_after_shutdown(pool.stats().workers > 0);
        pool.set_workers(1);
        pool.spawn(drops.task()).unwrap();
    }
}

#[test]
fn destructors_and_wakers_call_back_into_the_pool() {
    let ((pool, clock), drops) = (manual_pool(1), DropCounter::new());
    let meddler = || Meddler(pool.clone(), drops.clone());
    let [closure, result, payload, woken, replaced] = [(); 5].map(|()| meddler());
    assert!(pool.schedule(HOUR, || drop(closure)).unwrap().cancel());
    pool.schedule(ms(1), || result).unwrap();
    pool.schedule(ms(1), || resume_unwind(Box::new(payload))).unwrap();
    let mut timer = pool.schedule(ms(1), || ()).unwrap();
    for meddler in [replaced, woken] {
        let task = timer.task_ref();
        wake_with(&mut timer, move || {
            keep(&meddler);
            task.wait();
        });
    }
    clock.advance(ms(1));
    assert_eq!((drops.count(), pool.stats().pending), (10, 0));
}
