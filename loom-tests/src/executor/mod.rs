//! Models of `executor_core`. Under loom a wait of under a minute times out at once and a longer
//! one never does, so a lost wake-up is a deadlock.

mod backup;
mod prune;
mod registry;
mod sleep;
mod spare;
mod threads;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, mem};

use executor_core::{Admission, Config, Executor, Poll, Source, ThreadStart};
use loom::sync::atomic::AtomicU64;
use loom::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::harness::{Plain, Token, join_workers, start_worker, unexplored};

type Job = Box<dyn FnOnce() + Send>;
type Factory = Box<dyn Fn(ThreadStart) -> io::Result<()> + Send + Sync>;

/// Times before this are due from the start.
const SOON: u64 = 8;
/// This time never comes.
const DISTANT: u64 = 9;

loom::thread_local!(
    static HAS_POLLED: Cell<bool> = Cell::new(false);
);

/// A source that keeps the letter of [`Source`]'s contract and orders nothing more.
#[derive(Clone)]
struct Agenda(Arc<Shared>);

struct Shared {
    executor: Executor<Job>,
    /// One bit for each time that has work.
    times: AtomicU64,
    unfinished: AtomicU64,
    terminations: Plain,
    factory: Factory,
    start: Instant,
    // Loom does not see these locks.
    work: Mutex<BTreeMap<u64, Job>>,
    now: Mutex<u64>,
    /// Turns the next poll away, as if another thread were polling.
    is_busy: Mutex<bool>,
    /// Has polls answer `Again` until the list is this long. Each notes whether it followed a sleep.
    own_steps: Mutex<(usize, Vec<bool>)>,
    /// Runs once, between a poll and the sleep that follows it.
    before_sleep: Mutex<Option<Job>>,
    /// Whether any worker has slept twice with no poll in between.
    has_slept_on: Mutex<bool>,
    _leak_check: Token,
}

fn short_lived(workers: usize) -> Config {
    Config { keep_alive: Some(Duration::from_secs(1)), ..Config::new(workers) }
}

impl Agenda {
    fn new(config: Config) -> Self {
        Self::with_factory(config, Box::new(start_worker))
    }

    fn with_factory(config: Config, factory: Factory) -> Self {
        Self(Arc::new(Shared {
            executor: Executor::new(config),
            times: AtomicU64::new(0),
            unfinished: AtomicU64::new(0),
            terminations: Plain::default(),
            factory,
            start: Instant::now(),
            work: Mutex::default(),
            now: Mutex::new(SOON - 1),
            is_busy: Mutex::default(),
            own_steps: Mutex::default(),
            before_sleep: Mutex::default(),
            has_slept_on: Mutex::default(),
            _leak_check: Token::new(),
        }))
    }

    /// With all its workers started, though they may not have run yet.
    fn started(workers: usize) -> Self {
        let agenda = Self::new(Config::new(workers));
        unexplored(|| while agenda.executor().start_worker(&agenda).unwrap() {});
        agenda
    }

    /// Counts a piece of work in, and makes sure that it will have a thread.
    fn admit(&self) -> io::Result<Admission<'_, Self>> {
        self.0.unfinished.fetch_add(1, Relaxed);
        let admission = self.executor().admit(self);
        if admission.is_err() {
            self.withdraw();
        }
        admission
    }

    fn withdraw(&self) {
        self.0.unfinished.fetch_sub(1, Release);
        self.executor().work_left(self);
    }

    fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        let _admission = self.admit().unwrap();
        self.executor().spawn(Box::new(job));
    }

    fn schedule(&self, time: u64, job: impl FnOnce() + Send + 'static) {
        let _admission = self.admit().unwrap();
        self.publish(time, job);
        self.executor().poll_by(time);
    }

    fn publish(&self, time: u64, job: impl FnOnce() + Send + 'static) {
        self.0.work.lock().unwrap().insert(time, Box::new(job));
        self.0.times.fetch_or(1 << time, Release);
    }

    fn take(&self, time: u64) -> Option<Job> {
        let was_set = self.0.times.fetch_and(!(1 << time), Acquire) & 1 << time != 0;
        was_set.then(|| self.0.work.lock().unwrap().remove(&time).unwrap())
    }

    fn cancel(&self, time: u64) {
        assert!(self.take(time).is_some());
        self.withdraw();
    }

    fn now(&self) -> u64 {
        *self.0.now.lock().unwrap()
    }

    /// Closes, and checks that the workers leave and that termination comes once.
    fn close(&self) {
        self.executor().close(self);
        join_workers();
        assert_eq!(self.0.terminations.get(), 1);
    }

    /// For models that are not about closing.
    fn finish(&self) {
        unexplored(|| self.close());
    }
}

impl Source for Agenda {
    type Job = Job;
    type Due = Job;

    fn executor(&self) -> &Executor<Job> {
        &self.0.executor
    }

    fn run(&self, job: Job) {
        job();
        self.0.unfinished.fetch_sub(1, Release);
    }

    fn poll(&self) -> Poll<Job> {
        let follows_sleep = !HAS_POLLED.with(|has_polled| has_polled.replace(true));
        if mem::take(&mut *self.0.is_busy.lock().unwrap()) {
            return Poll::Retry;
        }
        if let (wanted, steps) = &mut *self.0.own_steps.lock().unwrap()
            && steps.len() < *wanted
        {
            steps.push(follows_sleep);
            return Poll::Again;
        }
        let next_due = self.next_due();
        if next_due <= self.now() {
            return self.take(next_due).map_or(Poll::Retry, Poll::Ready);
        }
        if next_due == SOON {
            // The clock moves on as the first worker goes to sleep for it.
            *self.0.now.lock().unwrap() = SOON;
        }
        Poll::Idle { next_due, wake_at: self.instant(next_due) }
    }

    fn run_due(&self, due: Job) {
        self.run(due);
    }

    fn next_due(&self) -> u64 {
        match self.0.times.load(Relaxed) {
            0 => u64::MAX,
            times => times.trailing_zeros().into(),
        }
    }

    fn is_due(&self) -> bool {
        self.next_due() <= self.now()
    }

    fn instant(&self, time: u64) -> Option<Instant> {
        match time {
            SOON => Some(self.0.start + Duration::from_secs(30)),
            DISTANT => Some(self.0.start + Duration::from_secs(3600)),
            _ => None,
        }
    }

    fn is_drained(&self) -> bool {
        self.0.unfinished.load(Acquire) == 0
    }

    fn start_thread(&self, start: ThreadStart) -> io::Result<()> {
        (self.0.factory)(start)
    }

    fn around_sleep<R>(&self, sleep: impl FnOnce() -> R) -> R {
        *self.0.has_slept_on.lock().unwrap() |= !HAS_POLLED.with(Cell::take);
        let job = self.0.before_sleep.lock().unwrap().take();
        job.into_iter().for_each(|job| job());
        sleep()
    }

    fn terminated(&self) {
        self.0.terminations.raise();
    }
}
