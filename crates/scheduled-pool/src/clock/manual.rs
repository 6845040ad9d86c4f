//! A clock that tests move by hand.
//!
//! Its workers sleep without a timeout, and are woken when something falls due. Callers and the
//! clock meet like callers and sleepers: a caller publishes a deadline, passes a fence and reads
//! the time; the clock stores the time, passes a fence and wakes a worker, which reads the
//! deadline.
//!
//! `advance` only sets a target. Whoever finds every worker asleep takes the next step towards it,
//! and that is usually the last worker to become idle, which then stays awake to run what is due.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};

use timer_wheel::front::{NEVER, Timeline, after};

use crate::engine::Engine;
use crate::scope;
use crate::sync::{AtomicU64, Condvar, Mutex, MutexGuard, Ordering, fence, unpoisoned};

/// A clock that stands still until it is moved, so that tests of timed code need not wait.
///
/// Give it to [`Builder::clock`](crate::Builder::clock). Clones share it, and it may serve several
/// pools. The pools' own workers run whatever is due, whether or not the clock is being moved. The
/// limits of waiting calls, and `keep_alive`, stay in real time. The clock stops after 250 years.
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

struct Inner {
    timeline: Timeline,
    /// Written only under the lock.
    time: AtomicU64,
    state: Mutex<State>,
    arrived: Condvar,
}

#[derive(Default)]
struct State {
    /// The pools that have not terminated.
    pools: Vec<Engine>,
    awake_workers: usize,
    /// Where the calls of `advance` in progress are going.
    target: Option<u64>,
    arrivals: u64,
}

/// The last time that the clock can show.
const END_OF_TIME: u64 = NEVER - 1;

impl ManualClock {
    /// A clock that shows the present.
    pub fn new() -> Self {
        let timeline = Timeline::starting_now();
        let time = AtomicU64::new(Timeline::ORIGIN);
        Self(Arc::new(Inner { timeline, time, state: Mutex::default(), arrived: Condvar::new() }))
    }

    /// The time that the clock shows.
    ///
    /// # Panics
    ///
    /// If it has been moved beyond the range of this platform's `Instant`.
    pub fn now(&self) -> Instant {
        self.0.timeline.instant(self.time()).expect("the clock is within the range of `Instant`")
    }

    /// Moves the clock on, stopping at each deadline until the work due there has run. Returns when
    /// nothing is due or running, so `advance(Duration::ZERO)` waits for the workers.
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
        let from = state.target.unwrap_or(0).max(self.time());
        state.target = Some(after(from, by).min(END_OF_TIME));
        let arrivals = state.arrivals;
        self.step(&mut state, None);
        while state.arrivals == arrivals {
            state = unpoisoned(self.0.arrived.wait(state));
        }
    }

    /// Moves the clock on at once, as a pause of the process would, and does not wait. Inside a
    /// task it plays a long run.
    pub fn jump(&self, by: Duration) {
        let state = self.lock();
        self.0.time.store(after(self.time(), by).min(END_OF_TIME), Ordering::Release);
        state.pools.iter().for_each(|pool| pool.shared().executor.wake());
    }

    /// Moves towards the target as far as the next deadline, if no work is in progress. The workers
    /// of `awake_pool` need no waking.
    fn step(&self, state: &mut State, awake_pool: Option<&Engine>) {
        let Some(target) = state.target.filter(|_| state.awake_workers == 0) else { return };
        let staffed = || state.pools.iter().filter(|pool| pool.shared().executor.has_worker());
        if staffed().any(|pool| pool.shared().executor.has_queued_jobs()) {
            return;
        }
        let next = staffed().filter_map(|pool| pool.timers().next_deadline()).min();
        let time = self.time().max(next.unwrap_or(NEVER).min(target));
        self.0.time.store(time, Ordering::Release);
        if next.is_none_or(|next| next > time) {
            state.target = None;
            state.arrivals += 1;
            self.0.arrived.notify_all();
        }
        // A timer that is being scheduled right now may have read the old time.
        fence(Ordering::SeqCst);
        let others = state.pools.iter().filter(|&pool| Some(pool) != awake_pool);
        let due = others.filter(|pool| pool.timers().next_due() <= time);
        due.for_each(|pool| pool.shared().executor.wake());
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        unpoisoned(self.0.state.lock())
    }

    pub(crate) fn timeline(&self) -> Timeline {
        self.0.timeline
    }

    #[inline]
    pub(crate) fn time(&self) -> u64 {
        self.0.time.load(Ordering::Acquire)
    }

    pub(crate) fn attach(&self, pool: &Engine) {
        self.lock().pools.push(pool.clone());
    }

    pub(crate) fn detach(&self, pool: &Engine) {
        let mut state = self.lock();
        state.pools.retain(|other| other != pool);
        self.step(&mut state, None);
    }

    pub(crate) fn worker_woke(&self) {
        self.lock().awake_workers += 1;
    }

    /// A worker is about to exit, or else to check `pool` once more and sleep.
    pub(crate) fn worker_rests(&self, pool: Option<&Engine>) {
        let mut state = self.lock();
        state.awake_workers -= 1;
        self.step(&mut state, pool);
    }

    /// Takes a step that was waiting for work that no worker will now run.
    pub(crate) fn reconsider(&self) {
        self.step(&mut self.lock(), None);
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
