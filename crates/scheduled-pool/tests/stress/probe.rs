//! A task that checks what is done to it. The last reference to its probe audits its whole life.

use std::hint::black_box;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use scheduled_pool::{Next, Run, ScheduleError, Status, TaskHandle, TaskRef, current};

use crate::subject::{Books, RUNS_BY_HAND, Settings, WORKER_NAME};

/// Not zero: a series that kept making itself due would hold a manual clock still.
const MOMENT: Duration = Duration::from_micros(50);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Timer,
    Spawned,
    /// A timer with this position in the books' queue.
    Queued(usize),
    Series {
        runs: u64,
        survives_panics: bool,
    },
}

/// What each run does, besides checking.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Deed {
    Nothing,
    Yield,
    Panic,
    CancelItself,
    MoveItself,
    WaitForItself,
    WaitForStop,
    Beget,
    PanicIfDroppedUnrun,
}

pub(crate) struct Plan {
    /// The task must not start before this.
    pub(crate) not_before: Instant,
    /// It may never end unless it is cancelled.
    pub(crate) is_far: bool,
    /// Nobody is left to cancel it, so it must not be moved.
    pub(crate) is_fixed: bool,
}

pub(crate) struct Probe {
    pub(crate) kind: Kind,
    pub(crate) plan: Mutex<Plan>,
    /// A handle's drop or `invoke_*` may cancel it, and would not say so.
    pub(crate) may_vanish: AtomicBool,
    deed: Deed,
    books: Arc<Books>,
    settings: Settings,
    runs: AtomicU64,
    runs_allowed: AtomicU64,
    is_running: AtomicBool,
    started_at: OnceLock<Instant>,
    closure_drops: AtomicU64,
    cancel_was_called: AtomicBool,
    cancels_won: AtomicU64,
    /// The end that a run brought about, and the end that a handle showed.
    caused: OnceLock<Status>,
    seen: OnceLock<Status>,
}

/// What a task's closure captures. Results and panics carry the bare probe.
pub(crate) struct Capture {
    probe: Arc<Probe>,
    takes_place: bool,
}

impl Probe {
    pub(crate) fn new(
        books: &Arc<Books>,
        settings: Settings,
        kind: Kind,
        deed: Deed,
        plan: Plan,
    ) -> Arc<Self> {
        books.tasks.fetch_add(1, Relaxed);
        books.live_probes.fetch_add(1, Relaxed);
        Arc::new(Self {
            kind,
            plan: Mutex::new(plan),
            may_vanish: AtomicBool::new(settings.is_doomed),
            deed,
            books: Arc::clone(books),
            settings,
            runs: AtomicU64::new(0),
            runs_allowed: AtomicU64::new(u64::MAX),
            is_running: AtomicBool::new(false),
            started_at: OnceLock::new(),
            closure_drops: AtomicU64::new(0),
            cancel_was_called: AtomicBool::new(false),
            cancels_won: AtomicU64::new(0),
            caused: OnceLock::new(),
            seen: OnceLock::new(),
        })
    }

    pub(crate) fn is_series(&self) -> bool {
        matches!(self.kind, Kind::Series { .. })
    }

    /// For a task that is scheduled by something other than [`submit`](Self::submit).
    pub(crate) fn capture(self: &Arc<Self>) -> Capture {
        Capture { probe: Arc::clone(self), takes_place: false }
    }

    pub(crate) fn submit<T>(
        self: &Arc<Self>,
        schedule: impl FnOnce(Capture) -> Result<TaskHandle<T>, ScheduleError>,
    ) -> Option<TaskHandle<T>> {
        let scheduled = schedule(Capture { probe: Arc::clone(self), takes_place: true });
        let taken = self.books.places_taken.fetch_add(1, AcqRel) + 1;
        // A task that is handed back gives up its place and keeps its closure.
        if let Some(places) = self.settings.max_tasks.filter(|_| !self.settings.is_doomed) {
            assert!(taken <= places as i64, "{taken} tasks in {places} places");
        }
        scheduled.inspect_err(|&error| self.refused(error)).ok()
    }

    pub(crate) fn refused(&self, error: ScheduleError) {
        match error {
            ScheduleError::Full => assert!(self.settings.max_tasks.is_some()),
            ScheduleError::ShutDown => assert!(self.settings.is_doomed),
            _ => panic!("refused with {error:?}"),
        }
        assert_eq!(self.closure_drops.load(Relaxed), 1, "a refused closure was kept");
        self.may_vanish.store(true, Relaxed);
        if !self.settings.handles_rejections {
            self.books.rejected.fetch_add(1, Relaxed);
            self.books.cancelled_outside.fetch_add(1, Relaxed);
        }
    }

    /// Reads the status, and says whether it is an end.
    pub(crate) fn observe(&self, task: &TaskRef) -> bool {
        let status = task.status();
        let has_ended = !matches!(status, Status::Pending | Status::Running);
        if has_ended {
            assert_eq!(*self.seen.get_or_init(|| status), status, "two endings");
            assert_eq!(self.closure_drops.load(Relaxed), 1, "it ended before its closure went");
            assert_eq!(task.remaining(), None);
        }
        has_ended
    }

    pub(crate) fn cancel(&self, task: &TaskRef) {
        let had_ended = self.observe(task);
        self.cancel_was_called.store(true, Relaxed);
        if task.cancel() {
            assert!(!had_ended, "an ended task was cancelled");
            assert_eq!(self.cancels_won.fetch_add(1, Relaxed), 0, "two cancels won");
            if self.is_series() {
                // A run can have been claimed without having reached its first line.
                self.runs_allowed.store(self.runs.load(Relaxed) + 1, Relaxed);
            } else {
                self.runs_allowed.store(0, Relaxed);
                assert!(self.observe(task), "a cancelled one-shot has not ended");
            }
        }
    }

    /// Notes that the task may be cancelled by something that gives no answer.
    pub(crate) fn expect_silent_cancel(&self) {
        self.cancel_was_called.store(true, Relaxed);
        self.may_vanish.store(true, Relaxed);
    }

    /// Checks the answer of `reschedule`, which moves the task to `deadline` or later.
    pub(crate) fn reschedule(
        &self,
        task: &TaskRef,
        deadline: Instant,
        reschedule: impl FnOnce() -> bool,
    ) {
        let mut plan = self.plan.lock().unwrap();
        if plan.is_fixed {
            return;
        }
        let is_immovable = self.observe(task) || self.kind == Kind::Spawned;
        let cannot_have_started = self.runs.load(Relaxed) == 0;
        if reschedule() {
            assert!(!is_immovable, "an ended or spawned task was moved");
            assert!(cannot_have_started || self.is_series(), "a started one-shot was moved");
            // A series may have made its first run already.
            let bound = if self.is_series() { plan.not_before } else { deadline };
            plan.not_before = deadline.min(bound);
        } else if task.status() == Status::Pending && self.kind != Kind::Spawned {
            let has_excuse = self.settings.is_doomed || self.cancel_was_called.load(Relaxed);
            assert!(has_excuse, "a pending task would not move");
        }
    }

    fn run(self: &Arc<Self>, due: Option<Instant>) {
        assert!(!self.is_running.swap(true, Relaxed), "a series overlaps itself");
        self.runs.fetch_add(1, Relaxed);
        let (pool, task) = (current::pool().unwrap(), current::task().unwrap());
        assert_eq!((task.status(), task.is_periodic()), (Status::Running, self.is_series()));
        let is_in_pool = !RUNS_BY_HAND.get();
        if is_in_pool {
            let now = pool.now();
            assert!(due.is_none_or(|due| due <= now), "a run is early");
            assert!(thread::current().name().is_some_and(|name| name.starts_with(WORKER_NAME)));
            self.started_at.get_or_init(|| now);
            self.books.runs.fetch_add(1, Relaxed);
        }
        if let Kind::Queued(position) = self.kind {
            let overtaken = position.saturating_sub(self.books.left_queue.fetch_add(1, Relaxed));
            let is_orderly = overtaken < self.settings.workers.max(1);
            assert!(is_orderly || !is_in_pool, "it overtook {overtaken}: {:?}", self.settings);
        }
        match self.deed {
            Deed::Nothing | Deed::Panic | Deed::PanicIfDroppedUnrun => {}
            Deed::Yield => thread::yield_now(),
            Deed::CancelItself => {
                self.cancel(&task);
                assert!(current::stop_requested());
            }
            Deed::MoveItself => assert!(!task.reschedule(MOMENT) || self.is_series()),
            Deed::WaitForItself => assert!(!task.wait_timeout(Duration::MAX)),
            Deed::WaitForStop => {
                let was_stopped = current::wait_for_stop(MOMENT);
                assert!(!was_stopped || current::stop_requested());
            }
            Deed::Beget => {
                let delay = Duration::from_micros(self.books.tasks.load(Relaxed) % 3 * 100);
                let plan = Plan { not_before: pool.now() + delay, is_far: false, is_fixed: true };
                let child =
                    Probe::new(&self.books, self.settings, Kind::Timer, Deed::Nothing, plan);
                child.submit(|capture| match delay {
                    Duration::ZERO => pool.spawn(capture.once()),
                    _ => pool.schedule(delay, capture.once()),
                });
            }
        }
        self.is_running.store(false, Relaxed);
        if self.deed == Deed::Panic {
            self.books.panics.fetch_add(is_in_pool.into(), Relaxed);
            if !is_in_pool || !matches!(self.kind, Kind::Series { survives_panics: true, .. }) {
                self.caused.set(Status::Panicked).expect("a run after the end");
            }
            resume_unwind(Box::new(Arc::clone(self)));
        }
    }

    fn complete(self: &Arc<Self>) -> Arc<Self> {
        self.caused.set(Status::Completed).expect("a run after the end");
        Arc::clone(self)
    }
}

impl Capture {
    fn probe(&self) -> &Arc<Probe> {
        &self.probe
    }

    pub(crate) fn once(self) -> impl FnOnce() -> Arc<Probe> {
        move || {
            self.probe().run(None);
            self.probe().complete()
        }
    }

    /// The same with `N` more bytes, for a larger slot or none.
    pub(crate) fn padded<const N: usize>(self) -> impl FnOnce() -> Arc<Probe> {
        let padding = [N as u8; N];
        move || {
            assert!(black_box(padding) == [N as u8; N], "the closure was overwritten");
            self.once()()
        }
    }

    pub(crate) fn endless(self) -> impl FnMut() {
        move || self.probe().run(None)
    }

    pub(crate) fn counted(self) -> impl FnMut(&Run) -> Next<Arc<Probe>> {
        move |run| {
            let probe = self.probe();
            assert_eq!(run.number(), probe.runs.load(Relaxed));
            probe.run(Some(run.due()));
            match (probe.kind, run.number()) {
                (Kind::Series { runs, .. }, n) if n + 1 == runs => Next::Stop(probe.complete()),
                (_, 1) => Next::After(Duration::from_micros(70)),
                (_, 3) => Next::At(run.due()),
                _ => Next::Continue,
            }
        }
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        let Probe { books, closure_drops, is_running, runs, kind, deed, .. } = &*self.probe;
        assert_eq!(closure_drops.fetch_add(1, Relaxed), 0, "a closure was dropped twice");
        assert!(!is_running.load(Relaxed), "a closure was dropped while it ran");
        books.places_taken.fetch_sub(self.takes_place.into(), AcqRel);
        if runs.load(Relaxed) == 0 {
            books.left_queue.fetch_add(matches!(kind, Kind::Queued(_)).into(), Relaxed);
            if *deed == Deed::PanicIfDroppedUnrun {
                resume_unwind(Box::new(Arc::clone(&self.probe)));
            }
        }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        let story = (self.kind, self.deed, self.settings);
        assert_eq!(*self.closure_drops.get_mut(), 1, "{story:?}");
        assert!(self.runs.get_mut() <= self.runs_allowed.get_mut(), "ran on, {story:?}");
        let not_before = self.plan.get_mut().unwrap().not_before;
        let is_exempt = self.kind == Kind::Spawned;
        assert!(is_exempt || self.started_at.get().is_none_or(|&at| at >= not_before), "early");

        let caused = self.caused.get().copied().unwrap_or(Status::Cancelled);
        let ending = self.seen.get().copied().unwrap_or(caused);
        // One that survives panics ends as panicked if it is cancelled during one.
        let is_either = self.deed == Deed::Panic
            && matches!(self.kind, Kind::Series { survives_panics: true, .. });
        assert!(
            ending == caused || is_either && ending == Status::Panicked,
            "{ending:?} {story:?}"
        );
        if ending == Status::Cancelled {
            let may_be_handled =
                self.settings.handles_rejections && self.settings.max_tasks.is_some();
            let has_cause = *self.cancels_won.get_mut() == 1 || *self.may_vanish.get_mut();
            assert!(has_cause || may_be_handled, "cancelled by nobody, {story:?}");
            self.books.cancelled.fetch_add(1, Relaxed);
        }
        self.books.live_probes.fetch_sub(1, Release);
    }
}
