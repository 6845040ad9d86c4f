//! A clock that tests move by hand.
//!
//! Its pools' workers sleep without a timeout, and are woken when something falls due. Its sleeps
//! have no thread: the caller of `advance`, `jump` or `block_on` wakes them.
//!
//! # Why no deadline is missed
//!
//! ```text
//! caller:  publish a deadline;  fence;  read the time, and if it is due, wake a worker or the waker
//! clock:   store the time;      fence;  read the deadlines, and for those that are due, do the same
//! ```
//!
//! Whichever fence comes second, its thread sees the other's write.
//!
//! # Who moves the clock
//!
//! The clock takes a *step*, to the next deadline, only while nothing is in progress. `advance` just
//! sets a target. Whoever then finds nothing in progress takes the next step towards it, and that is
//! usually the last worker to become idle, which then stays awake to run what is due. `block_on`
//! takes its own steps, since it must first see that its future has not been woken.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant, SystemTime};

use executor_core::sync::thread::{self, ThreadId};
use executor_core::sync::{
    AtomicBool, AtomicU64, Condvar, Mutex, MutexGuard, Ordering, fence, unpoisoned,
};
use timer_wheel::front::{Config, NEVER, Timeline, Timers, after};

use super::event_count::EventCount;
use super::sleeps::SleepHost;
use super::wall::WallReading;
use crate::scope;

/// A clock that stands still until it is moved, so that tests of timed code need not wait.
///
/// Give it to [`Builder::clock`](crate::Builder::clock), or turn it into a [`Clock`](crate::Clock)
/// for async code. Clones share it, and it may serve several pools. The pools' own workers run
/// whatever is due, whether or not the clock is being moved. The limits of waiting calls, and
/// `keep_alive`, stay in real time. The clock stops after 250 years.
///
/// ```
/// use scheduled_pool::{ManualClock, ScheduledPool, Status};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let pool = ScheduledPool::builder().clock(clock.clone()).build()?;
/// let task = pool.schedule(Duration::from_secs(3600), || ())?;
/// clock.advance(Duration::from_secs(3599));
/// assert_eq!(task.status(), Status::Pending);
/// clock.advance(Duration::from_secs(1));
/// assert_eq!(task.status(), Status::Completed);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ManualClock(Arc<Inner>);

/// What a manual clock needs of a pool. It calls these under its lock.
pub(crate) trait AttachedPool: Send + 'static {
    /// An address that no other live pool has.
    fn id(&self) -> *const ();

    /// Whether there is a worker. The clock does not wait for a pool that has none.
    fn has_worker(&self) -> bool;

    /// Whether a worker, even if it is still asleep, has something to do that has no deadline.
    fn has_untimed_work(&self) -> bool;

    /// The earliest deadline, if any is `limit` or sooner.
    fn next_deadline(&self, limit: u64) -> Option<u64>;

    /// Wakes a worker if anything may be due by `time`.
    fn wake_if_due(&self, time: u64);
}

struct Inner {
    timeline: Timeline,
    /// Written only under the lock of `state`.
    time: AtomicU64,
    wall: Mutex<WallReading>,
    sleeps: Timers<SleepHost>,
    state: Mutex<State>,
    /// What `advance` waits on, for an arrival or for sleeps to wake.
    stepped: Condvar,
    /// What `block_on` waits on, for a wake-up, a new deadline or the end of work in progress.
    changes: Arc<EventCount>,
}

#[derive(Default)]
struct State {
    /// The pools that have not terminated.
    pools: Vec<Box<dyn AttachedPool>>,
    awake_workers: usize,
    /// Whether a sleep may be due that no thread has set out to wake.
    has_due_sleeps: bool,
    /// The threads that are waking sleeps.
    waking: Vec<ThreadId>,
    /// Where the calls of `advance` in progress are going.
    target: Option<u64>,
    arrivals: u64,
}

/// The last time that the clock can show.
const END_OF_TIME: u64 = NEVER - 1;

impl ManualClock {
    /// A clock that shows the present.
    pub fn new() -> Self {
        let changes = Arc::new(EventCount::default());
        let wall = WallReading { time: Timeline::ORIGIN, system_time: SystemTime::now() };
        Self(Arc::new(Inner {
            timeline: Timeline::starting_now(),
            time: AtomicU64::new(Timeline::ORIGIN),
            wall: Mutex::new(wall),
            sleeps: Timers::new(SleepHost::Manual(Arc::clone(&changes)), Config::manual()),
            state: Mutex::default(),
            stepped: Condvar::new(),
            changes,
        }))
    }

    /// The time that the clock shows.
    ///
    /// # Panics
    ///
    /// If it has been moved beyond the range of this platform's `Instant`.
    pub fn now(&self) -> Instant {
        self.0.timeline.instant(self.time()).expect("the clock is within the range of `Instant`")
    }

    /// Steps the [wall clock](crate::Clock::system_time) to `time`, either way. It moves no deadline
    /// and leaves [`now`](Self::now) alone. The wall clock starts at the real one, and otherwise
    /// moves with this clock.
    pub fn set_system_time(&self, time: SystemTime) {
        *unpoisoned(self.0.wall.lock()) = WallReading { time: self.time(), system_time: time };
    }

    /// The earliest deadline among the clock's sleeps and its pools' pending tasks. It lies in the
    /// past if a task is overdue. Those that never fire have none.
    pub fn next_deadline(&self) -> Option<Instant> {
        let state = self.lock();
        let tasks = state.pools.iter().filter_map(|pool| pool.next_deadline(NEVER));
        self.0.timeline.instant(tasks.chain(self.0.sleeps.next_deadline(NEVER)).min()?)
    }

    /// Moves the clock on, stopping at each deadline until the tasks due there have run and the
    /// sleeps due there have been woken. Returns when nothing is due or running, so
    /// `advance(Duration::ZERO)` waits for the workers.
    ///
    /// It does not wait for a runtime to poll what it has woken. To take async code through one
    /// sleep after another, use [`block_on`](Self::block_on).
    ///
    /// # Panics
    ///
    /// Inside a task or a hook, where it would wait for itself. Use [`jump`](Self::jump) there.
    #[track_caller]
    pub fn advance(&self, by: Duration) {
        assert!(
            !scope::is_inside_any_pool(),
            "`ManualClock::advance` would wait for the task or hook that called it; use `jump`",
        );
        let mut state = self.lock();
        state.stop_waiting_for_this_thread();
        let from = state.target.unwrap_or(0).max(self.time());
        state.target = Some(after(from, by).min(END_OF_TIME));
        let arrivals = state.arrivals;
        self.resume(&mut state, None);
        loop {
            state = self.wake_sleeps(state);
            if state.arrivals != arrivals {
                return;
            }
            state = unpoisoned(self.0.stepped.wait(state));
        }
    }

    /// Moves the clock on at once, as a pause of the process would. It wakes the sleeps that are
    /// then due, and does not wait for tasks. Inside a task it plays a long run.
    pub fn jump(&self, by: Duration) {
        let mut state = self.lock();
        self.set_time(&mut state, after(self.time(), by).min(END_OF_TIME), None);
        drop(self.wake_sleeps(state));
    }

    /// Runs `future` on this thread, and moves the clock on whenever only time can help it.
    ///
    /// The future is polled whenever it is woken, also while tasks run. When it waits and the
    /// clock's pools have nothing due or running, the clock goes to the
    /// [next deadline](Self::next_deadline). With none, this waits for a wake-up or a new deadline.
    /// It does not wait for I/O or other threads, so a timeout around those elapses at once.
    ///
    /// ```
    /// use scheduled_pool::{Clock, ManualClock};
    /// use std::time::Duration;
    ///
    /// let manual = ManualClock::new();
    /// let (clock, start) = (Clock::from(manual.clone()), manual.now());
    /// manual.block_on(async {
    ///     for _ in 0..24 {
    ///         clock.sleep(Duration::from_secs(3600)).await;
    ///     }
    /// });
    /// assert_eq!(clock.now() - start, Duration::from_secs(24 * 3600));
    /// ```
    ///
    /// # Panics
    ///
    /// Inside a task or a hook, where it would wait for itself, and if the future panics.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        assert!(
            !scope::is_inside_any_pool(),
            "`ManualClock::block_on` would wait for the task or hook that called it",
        );
        self.lock().stop_waiting_for_this_thread();
        let changes = Arc::clone(&self.0.changes);
        let wakeup = Arc::new(Wakeup { is_woken: AtomicBool::new(false), changes });
        let waker = Waker::from(Arc::clone(&wakeup));
        let mut future = pin!(future);
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            self.step_until_woken(&wakeup);
        }
    }

    fn step_until_woken(&self, wakeup: &Wakeup) {
        loop {
            let listener = self.0.changes.listen();
            let mut state = self.lock();
            // Read under the lock. A task that wakes the future does so before its worker takes
            // the lock to become idle, so the clock cannot step past that wake-up.
            if wakeup.is_woken.swap(false, Ordering::Acquire) {
                return;
            }
            if !state.is_in_progress() {
                self.step(&mut state, None, None);
            }
            if state.has_due_sleeps {
                drop(listener);
                drop(self.wake_sleeps(state));
            } else {
                // Work is in progress, or a worker has just been woken, or there is no deadline.
                drop(state);
                listener.wait();
            }
        }
    }

    /// Lets the calls that wait for work in progress go on, if none is left. The workers of
    /// `awake_pool` need no waking.
    fn resume(&self, state: &mut State, awake_pool: Option<&dyn AttachedPool>) {
        if state.is_in_progress() {
            return;
        }
        self.0.changes.notify();
        let Some(target) = state.target else { return };
        let is_due = self.step(state, Some(target), awake_pool);
        if !is_due {
            state.target = None;
            state.arrivals += 1;
        }
        if !is_due || state.has_due_sleeps {
            self.0.stepped.notify_all();
        }
    }

    /// Moves to the next deadline, or to `limit` if that comes first. Says whether anything is due.
    fn step(
        &self,
        state: &mut State,
        limit: Option<u64>,
        awake_pool: Option<&dyn AttachedPool>,
    ) -> bool {
        // A `jump` may have taken the clock past the limit.
        let horizon = limit.map_or(NEVER, |limit| limit.max(self.time()));
        let next_sleep = self.0.sleeps.next_deadline(horizon);
        let next = state
            .pools_with_workers()
            .fold(next_sleep, |next, pool| pool.next_deadline(next.unwrap_or(horizon)).or(next));
        let Some(time) = next.into_iter().chain(limit).min() else { return false };
        let time = time.max(self.time());
        self.set_time(state, time, awake_pool);
        state.has_due_sleeps |= next_sleep.is_some_and(|next| next <= time);
        next.is_some_and(|next| next <= time)
    }

    /// The clock's half of the protocol at the top. The caller sees to `has_due_sleeps`.
    fn set_time(&self, state: &mut State, time: u64, awake_pool: Option<&dyn AttachedPool>) {
        self.0.time.store(time, Ordering::Release);
        // Unmodelled: under loom the `SeqCst` load in `next_due` starts with a fence of its own.
        fence(Ordering::SeqCst);
        state.has_due_sleeps |= self.0.sleeps.next_due() <= time;
        let awake_pool = awake_pool.map(AttachedPool::id);
        for pool in state.pools.iter().filter(|pool| Some(pool.id()) != awake_pool) {
            pool.wake_if_due(time);
        }
    }

    /// Wakes the sleeps that are due, in order. Wakers may call back, so they run without the lock,
    /// and `waking` keeps the clock from stepping meanwhile.
    fn wake_sleeps<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        while state.has_due_sleeps {
            state.has_due_sleeps = false;
            let this_thread = thread::current().id();
            state.waking.push(this_thread);
            drop(state);
            self.0.sleeps.fire_due(|| self.time());
            state = self.lock();
            if let Some(index) = state.waking.iter().position(|&thread| thread == this_thread) {
                state.waking.swap_remove(index);
            }
            self.resume(&mut state, None);
        }
        state
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        unpoisoned(self.0.state.lock())
    }
}

/// What `RawClock` passes on.
impl ManualClock {
    pub(super) fn timeline(&self) -> &Timeline {
        &self.0.timeline
    }

    #[inline]
    pub(super) fn time(&self) -> u64 {
        self.0.time.load(Ordering::Acquire)
    }

    pub(super) fn system_time_at(&self, time: u64) -> SystemTime {
        unpoisoned(self.0.wall.lock()).at(time)
    }

    pub(super) fn sleeps(&self) -> &Timers<SleepHost> {
        &self.0.sleeps
    }

    pub(super) fn deadline_added(&self) {
        self.0.changes.notify();
    }

    pub(super) fn attach(&self, pool: Box<dyn AttachedPool>) {
        self.lock().pools.push(pool);
    }

    pub(super) fn detach(&self, pool: &dyn AttachedPool) {
        let mut state = self.lock();
        state.pools.retain(|other| other.id() != pool.id());
        self.resume(&mut state, None);
    }

    pub(super) fn worker_woke(&self) {
        self.lock().awake_workers += 1;
    }

    pub(super) fn worker_idles(&self, pool: Option<&dyn AttachedPool>) {
        let mut state = self.lock();
        state.awake_workers -= 1;
        self.resume(&mut state, pool);
    }

    pub(super) fn work_abandoned(&self) {
        self.resume(&mut self.lock(), None);
    }
}

impl State {
    fn pools_with_workers(&self) -> impl Iterator<Item = &dyn AttachedPool> {
        self.pools.iter().map(Box::as_ref).filter(|pool| pool.has_worker())
    }

    fn is_in_progress(&self) -> bool {
        self.awake_workers > 0
            || !self.waking.is_empty()
            || self.pools_with_workers().any(AttachedPool::has_untimed_work)
    }

    /// Lets a waker call `advance` or `block_on`, which would otherwise wait for that very waker.
    fn stop_waiting_for_this_thread(&mut self) {
        self.waking.retain(|&thread| thread != thread::current().id());
    }
}

/// The waker of `block_on`.
struct Wakeup {
    is_woken: AtomicBool,
    changes: Arc<EventCount>,
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        // A swap and not a store, so that the poll sees what each of several wakers did before.
        self.is_woken.swap(true, Ordering::Release);
        fence(Ordering::SeqCst);
        self.changes.notify();
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl UnwindSafe for ManualClock {}
impl RefUnwindSafe for ManualClock {}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let elapsed = Duration::from_nanos(self.time() - Timeline::ORIGIN);
        f.debug_struct("ManualClock").field("elapsed", &elapsed).finish()
    }
}
