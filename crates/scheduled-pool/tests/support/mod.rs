//! Helpers that the integration tests share.

// Each test binary uses its own subset.
#![allow(dead_code)]

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use scheduled_pool::{Builder, ManualClock, ScheduledPool, TaskHandle};

/// The limit on every wait that should succeed. Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = secs(30);
pub(crate) const HOUR: Duration = secs(3600);

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A pool on a manual clock of its own.
pub(crate) fn manual_pool(workers: usize) -> (ScheduledPool, ManualClock) {
    build_manual(ScheduledPool::builder().workers(workers))
}

/// Finishes `builder` with a manual clock of its own.
pub(crate) fn build_manual(builder: Builder) -> (ScheduledPool, ManualClock) {
    let clock = ManualClock::new();
    let pool = builder.clock(clock.clone()).build().unwrap();
    (pool, clock)
}

/// Polls for something that offers no latch, such as a thread's exit.
#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let give_up = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < give_up, "the condition never came true");
        thread::sleep(ms(1));
    }
}

/// Opens for good after a number of [`count_down`](Self::count_down)s. Clones share the count.
#[derive(Clone, Debug)]
pub(crate) struct Latch(Arc<(Mutex<usize>, Condvar)>);

impl Latch {
    pub(crate) fn new(count: usize) -> Self {
        Self(Arc::new((Mutex::new(count), Condvar::new())))
    }

    pub(crate) fn count_down(&self) {
        let (count, opened) = &*self.0;
        let mut count = count.lock().unwrap();
        *count = count.saturating_sub(1);
        if *count == 0 {
            opened.notify_all();
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        *self.0.0.lock().unwrap() == 0
    }

    /// Panics if the latch stays shut for [`PATIENCE`].
    #[track_caller]
    pub(crate) fn wait(&self) {
        let (count, opened) = &*self.0;
        let left = *opened
            .wait_timeout_while(count.lock().unwrap(), PATIENCE, |count| *count > 0)
            .unwrap()
            .0;
        assert_eq!(left, 0, "the latch never opened");
    }
}

/// Holds a task in the middle of its run. Clones are the same gate.
#[derive(Clone, Debug)]
pub(crate) struct Gate {
    reached: Latch,
    opened: Latch,
}

impl Gate {
    pub(crate) fn new() -> Self {
        Self::for_tasks(1)
    }

    /// A gate that counts as reached once `tasks` have come to it.
    pub(crate) fn for_tasks(tasks: usize) -> Self {
        Self { reached: Latch::new(tasks), opened: Latch::new(1) }
    }

    /// The task's side: reports its arrival and waits until the gate is open.
    pub(crate) fn pass(&self) {
        self.reached.count_down();
        self.opened.wait();
    }

    /// A task body that only passes the gate.
    pub(crate) fn task(&self) -> impl Fn() + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    #[track_caller]
    pub(crate) fn wait_reached(&self) {
        self.reached.wait();
    }

    pub(crate) fn open(&self) {
        self.opened.count_down();
    }
}

/// A task that occupies a worker until it is released or dropped.
#[derive(Debug)]
pub(crate) struct Blocker {
    gate: Gate,
    pub(crate) handle: TaskHandle<()>,
}

/// Returns once a worker is blocked. The blocking task counts in the pool's statistics.
#[track_caller]
pub(crate) fn block_worker(pool: &ScheduledPool) -> Blocker {
    let gate = Gate::new();
    let handle = pool.execute(gate.task()).unwrap();
    gate.wait_reached();
    Blocker { gate, handle }
}

impl Blocker {
    /// Lets the task return, and waits until it has ended.
    #[track_caller]
    pub(crate) fn release(self) {
        self.gate.open();
        assert!(self.handle.wait_timeout(PATIENCE), "the blocker never ended");
    }
}

impl Drop for Blocker {
    fn drop(&mut self) {
        self.gate.open();
    }
}

/// Counts how many of its [`token`](Self::token)s have been dropped.
#[derive(Clone, Debug, Default)]
pub(crate) struct DropCounter(Arc<AtomicUsize>);

/// Owns a `Box`, so that Miri and the sanitizers see a leak or a double drop.
#[derive(Debug)]
pub(crate) struct DropToken(Box<DropCounter>);

impl DropCounter {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn token(&self) -> DropToken {
        DropToken(Box::new(self.clone()))
    }

    /// A task body that does nothing but own a token.
    pub(crate) fn task(&self) -> impl Fn() + Send + Sync + use<> {
        let token = self.token();
        move || {
            let _owned = &token;
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

impl Drop for DropToken {
    fn drop(&mut self) {
        let DropCounter(drops) = &*self.0;
        drops.fetch_add(1, Ordering::SeqCst);
    }
}

/// What happened, in order, across threads. Clones share the entries.
#[derive(Clone, Debug)]
pub(crate) struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send + Sync> Log<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// A task body that logs `entry` on each run.
    pub(crate) fn task(&self, entry: T) -> impl Fn() + Send + Sync + use<T> {
        let log = self.clone();
        move || log.push(entry.clone())
    }

    pub(crate) fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}
