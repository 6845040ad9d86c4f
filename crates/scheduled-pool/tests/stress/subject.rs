//! A pool under test, and the books that its statistics must agree with.

use std::cell::Cell;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use scheduled_pool::{Invocation, ManualClock, ScheduledPool, Status, TaskHandle, Unstarted};

use crate::caller::{Board, Caller};

pub(crate) const WORKER_NAME: &str = "worker";
const CALLERS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    /// The most that `set_workers` is given.
    pub(crate) workers: usize,
    pub(crate) max_tasks: Option<usize>,
    pub(crate) handles_rejections: bool,
    /// Whether callers shut the pool down in the middle of the round.
    pub(crate) is_doomed: bool,
    tick: Duration,
    keep_alive: Option<Duration>,
    is_manual: bool,
    decorates: bool,
}

impl Settings {
    pub(crate) fn long_lived() -> Self {
        Self {
            workers: 3,
            max_tasks: None,
            handles_rejections: false,
            is_doomed: false,
            tick: Duration::from_millis(1),
            keep_alive: None,
            is_manual: false,
            decorates: false,
        }
    }

    pub(crate) fn random(rng: &mut Rng) -> Self {
        let is_manual = rng.u8(..3) == 0;
        Self {
            workers: [0, 1, 1, 2, 4, 8][rng.usize(..6)],
            max_tasks: (rng.u8(..3) == 0).then(|| rng.usize(1..300)),
            handles_rejections: rng.bool(),
            is_doomed: rng.bool(),
            tick: Duration::from_micros(10_u64.pow(rng.u32(..=if is_manual { 6 } else { 3 }))),
            keep_alive: (rng.u8(..3) == 0).then(|| Duration::from_micros(rng.u64(1..500))),
            is_manual,
            decorates: rng.u8(..4) == 0,
        }
    }
}

/// What the tasks of one pool have seen of themselves.
///
/// Here and in the probes, atomics are relaxed wherever the contract promises the ordering. Stronger
/// ones would hide the pool's races from ThreadSanitizer.
#[derive(Default)]
pub(crate) struct Books {
    pub(crate) tasks: AtomicU64,
    pub(crate) live_probes: AtomicU64,
    pub(crate) runs: AtomicU64,
    pub(crate) panics: AtomicU64,
    pub(crate) rejected: AtomicU64,
    pub(crate) cancelled: AtomicU64,
    /// Those of the cancelled tasks that had been refused or handed back.
    pub(crate) cancelled_outside: AtomicU64,
    /// Raised after acceptance and lowered before the end, so it is never above the pool's count.
    pub(crate) places_taken: AtomicI64,
    /// The last deadline and the length of a queue of tasks that must start in order.
    pub(crate) queue: Mutex<(Option<Instant>, usize)>,
    pub(crate) left_queue: AtomicUsize,
    reported_panics: AtomicU64,
    terminations: AtomicU64,
}

thread_local! {
    /// Whether this thread is inside `Unstarted::run`.
    pub(crate) static RUNS_BY_HAND: Cell<bool> = const { Cell::new(false) };
}

impl Books {
    /// Runs or drops a task that has left the pool.
    pub(crate) fn dispose(&self, unstarted: Unstarted, should_run: bool) {
        let task = unstarted.task_ref();
        assert!(!task.reschedule(Duration::ZERO), "a task outside the pool was moved");
        if should_run {
            let outer = RUNS_BY_HAND.replace(true);
            unstarted.run();
            RUNS_BY_HAND.set(outer);
        } else {
            drop(unstarted);
        }
        task.wait();
        self.cancelled_outside.fetch_add((task.status() == Status::Cancelled).into(), Relaxed);
    }
}

pub(crate) struct Subject {
    pub(crate) pool: ScheduledPool,
    pub(crate) books: Arc<Books>,
    pub(crate) settings: Settings,
    clock: Option<ManualClock>,
}

impl Subject {
    pub(crate) fn new(settings: Settings) -> Self {
        let books = Arc::new(Books::default());
        let [panics, ends, rejections, wrappers] = [(); 4].map(|()| Arc::clone(&books));
        let mut builder = ScheduledPool::builder()
            .workers(settings.workers)
            .tick(settings.tick)
            .thread_name(WORKER_NAME)
            .on_panic(move |task, _| {
                assert_eq!(task.status(), Status::Running);
                panics.reported_panics.fetch_add(1, Relaxed);
            })
            .on_terminated(move || _ = ends.terminations.fetch_add(1, Relaxed));
        let clock = settings.is_manual.then(ManualClock::new);
        if let Some(clock) = &clock {
            builder = builder.clock(clock.clone());
        }
        if let Some(tasks) = settings.max_tasks {
            builder = builder.max_tasks(tasks);
        }
        if let Some(idle) = settings.keep_alive {
            builder = builder.keep_alive(idle);
        }
        if settings.handles_rejections {
            builder = builder.on_rejected(move |task, error| {
                let count = rejections.rejected.fetch_add(1, Relaxed);
                rejections.dispose(task, count % 2 == 0);
                if count % 3 == 0 { Err(error) } else { Ok(()) }
            });
        }
        if settings.decorates {
            builder = builder.decorate(move |_| {
                let leak_witness = Arc::clone(&wrappers);
                move |run: Invocation<'_>| {
                    let _captured = &leak_witness;
                    run.call();
                }
            });
        }
        Self { pool: builder.build().unwrap(), books, settings, clock }
    }

    /// Lets the callers loose, checks the pool once it is at rest, and says how many tasks it saw.
    pub(crate) fn play_round(&self, rng: &mut Rng) -> u64 {
        let tasks_before = self.books.tasks.load(Relaxed);
        let (board, steps) = (Board::new(1 << rng.u32(..10)), 1 << rng.u32(2..11));
        let mut clock_rng = rng.fork();
        thread::scope(|scope| {
            let round = scope.spawn(|| {
                thread::scope(|scope| {
                    for _ in 0..CALLERS {
                        let caller = Caller { subject: self, board: &board, rng: rng.fork() };
                        scope.spawn(move || caller.play(steps));
                    }
                });
                Caller { subject: self, board: &board, rng: rng.fork() }.clear_board();
                wait_until(|| self.books.live_probes.load(Acquire) == 0);
            });
            while let Some(clock) = self.clock.as_ref().filter(|_| !round.is_finished()) {
                let step = Duration::from_micros(clock_rng.u64(..300));
                if clock_rng.bool() {
                    clock.advance(step)
                } else {
                    clock.jump(step)
                }
                thread::yield_now();
            }
        });
        self.check_at_rest();
        self.books.tasks.load(Relaxed) - tasks_before
    }

    fn check_at_rest(&self) {
        let Self { pool, books, settings, .. } = self;
        // Closures go just before their tasks are counted out.
        wait_until(|| matches!(pool.stats(), stats if stats.pending + stats.running == 0));
        let stats = pool.stats();
        let cancelled = books.cancelled.load(Relaxed) - books.cancelled_outside.load(Relaxed);
        assert_eq!(stats.runs, books.runs.load(Relaxed), "{settings:?}");
        assert_eq!(stats.panics, books.panics.load(Relaxed), "{settings:?}");
        assert_eq!(stats.rejected, books.rejected.load(Relaxed), "{settings:?}");
        assert_eq!(stats.cancelled, cancelled, "{settings:?}");
        assert!(books.reported_panics.load(Relaxed) >= stats.panics, "{settings:?}");
        assert!(stats.largest_workers <= settings.workers.max(1), "{stats:?} {settings:?}");
        assert_eq!(books.places_taken.load(Relaxed), 0, "{settings:?}");

        if let Some(places) = settings.max_tasks.filter(|_| !pool.is_shutdown()) {
            let fill = |_| pool.schedule(Duration::MAX, || ()).unwrap().cancel_on_drop();
            let fillers: Vec<_> = (0..places).map(fill).collect();
            assert_eq!(pool.stats().pending, fillers.len() as u64, "a place was lost");
            // A handler may take the task, so the count is what shows the refusal.
            let dropped_before = books.cancelled_outside.load(Relaxed);
            drop(pool.schedule(Duration::MAX, || ()).map(TaskHandle::cancel_on_drop));
            assert_eq!(pool.stats().rejected, stats.rejected + 1, "a place was gained");
            let dropped_by_handler = books.cancelled_outside.load(Relaxed) - dropped_before;
            books.cancelled.fetch_add(places as u64 + dropped_by_handler, Relaxed);
            books.rejected.store(stats.rejected + 1, Relaxed);
        }
    }

    /// Ends the pool in one of the ways that there are, and waits until nothing of it is left.
    pub(crate) fn close(self, rng: &mut Rng) {
        let Self { pool, books, .. } = self;
        match rng.u8(..3) {
            0 => {
                pool.shutdown_and_wait();
                assert!(pool.is_terminated() && books.terminations.load(Relaxed) == 1);
            }
            1 => assert!(pool.shutdown_now().is_empty()),
            _ => {}
        }
        drop(pool);
        wait_until(|| books.terminations.load(Relaxed) == 1 && Arc::strong_count(&books) == 1);
    }
}

/// The watchdog is the limit.
fn wait_until(holds: impl Fn() -> bool) {
    while !holds() {
        thread::sleep(Duration::from_micros(100));
    }
}
