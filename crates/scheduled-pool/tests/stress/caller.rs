//! One of the threads that use the pool at random.

use std::any::Any;
use std::future;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use fastrand::Rng;
use scheduled_pool::{
    InvokeError, JoinError, Missed, Repeat, Status, TaskHandle, TaskRef, TimeoutError,
};

use crate::probe::{Deed, Kind, Plan, Probe};
use crate::subject::Subject;

const HOUR: Duration = Duration::from_secs(3600);

/// The tasks that any caller may cancel or move. A small board makes them collide.
pub(crate) struct Board(Vec<Mutex<Option<Entry>>>);

impl Board {
    pub(crate) fn new(size: usize) -> Self {
        Self((0..size).map(|_| Mutex::default()).collect())
    }
}

struct Entry {
    probe: Arc<Probe>,
    task: TaskRef,
    /// Does one of the things that can be done with the handle.
    use_handle: Box<dyn FnOnce(&mut Rng) + Send>,
}

pub(crate) struct Caller<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) board: &'a Board,
    pub(crate) rng: Rng,
}

impl Caller<'_> {
    pub(crate) fn play(mut self, steps: usize) {
        let is_doomed = self.subject.settings.is_doomed;
        let last_straw = self.rng.usize(steps / 2..steps * 2);
        for step in 0..steps {
            match self.rng.u16(..1_000) {
                _ if is_doomed && step == last_straw => self.shut_down(),
                0..380 => self.schedule_once(),
                380..440 => self.schedule_series(),
                // A shutdown may cancel the earlier of two tasks, and these futures cannot say
                // whether they were refused or cancelled.
                440..540 if !is_doomed => self.join_queue(),
                540..546 if !is_doomed => self.use_futures(),
                546..549 => self.invoke(),
                549..560 => self.manage(),
                _ => self.touch(),
            }
        }
    }

    pub(crate) fn clear_board(mut self) {
        for place in &self.board.0 {
            place.lock().unwrap().take().into_iter().for_each(|entry| self.retire(entry));
        }
    }

    fn delay(&mut self) -> Duration {
        match self.rng.u8(..10) {
            0 => Duration::ZERO,
            1 => HOUR,
            2 => HOUR * self.rng.u32(1..800_000),
            _ => Duration::from_nanos(self.rng.u64(..2_000_000) >> self.rng.u32(..8)),
        }
    }

    fn probe(&mut self, kind: Kind, not_before: Instant, is_far: bool) -> Arc<Probe> {
        use Deed::*;
        let rare = [Yield, Panic, CancelItself, MoveItself, WaitForItself, WaitForStop, Beget];
        let usual = if self.rng.u8(..30) == 0 { PanicIfDroppedUnrun } else { Nothing };
        let deed = rare.get(self.rng.usize(..40)).copied().unwrap_or(usual);
        let plan = Plan { not_before, is_far, is_fixed: false };
        Probe::new(&self.subject.books, self.subject.settings, kind, deed, plan)
    }

    fn schedule_once(&mut self) {
        let pool = &self.subject.pool;
        let way = self.rng.u8(..12);
        let delay = if way < 4 { Duration::ZERO } else { self.delay() };
        let (deadline, was_shut_down) = (pool.now() + delay, pool.is_shutdown());
        let kind = if way < 2 { Kind::Spawned } else { Kind::Timer };
        let deadline = if way == 3 { deadline - Duration::from_millis(46) } else { deadline };
        let probe = self.probe(kind, deadline, delay >= HOUR || way == 4);
        let handle = probe.submit(|capture| match way {
            0 | 1 => pool.spawn(capture.once()),
            2 => pool.execute(capture.once()),
            4 => pool.schedule(Duration::MAX, capture.once()),
            5 => pool.schedule(delay, capture.padded::<80>()),
            6 => pool.schedule(delay, capture.padded::<200>()),
            7 => pool.schedule(delay, capture.padded::<1_000>()),
            3 | 8 => pool.schedule_at(deadline, capture.once()),
            _ => pool.schedule(delay, capture.once()),
        });
        assert!(!was_shut_down || handle.is_none() || self.subject.settings.handles_rejections);
        if delay < HOUR && way != 4 && self.rng.u8(..4) == 0 {
            return;
        }
        self.post(probe, handle);
    }

    fn schedule_series(&mut self) {
        let pool = &self.subject.pool;
        let (first, period) = (self.delay(), Duration::from_micros(self.rng.u64(200..1_500)));
        let (way, survives_panics) = (self.rng.u8(..8), self.rng.bool());
        let survives_panics = survives_panics && way > 1;
        let kind = Kind::Series { runs: self.rng.u64(1..8), survives_panics };
        let probe =
            self.probe(kind, pool.now() + first, first >= HOUR || way < 2 || survives_panics);
        let plan = match way {
            0 | 1 => {
                let handle = probe.submit(|capture| match way {
                    0 => pool.schedule_at_fixed_rate(first, period, capture.endless()),
                    _ => pool.schedule_with_fixed_delay(first, period, capture.endless()),
                });
                return self.post_briefly(probe, handle);
            }
            2 => Repeat::fixed_rate(period).missed(Missed::Skip),
            3 => Repeat::fixed_rate(period).missed(Missed::Delay),
            4 => Repeat::fixed_delay(period).jitter(0.5),
            5 => Repeat::backoff(period / 8, period),
            _ => Repeat::fixed_rate(period / 4),
        };
        let plan = if survives_panics { plan.survive_panics() } else { plan }.first_after(first);
        let handle = probe.submit(|capture| pool.schedule_repeating(plan, capture.counted()));
        if survives_panics { self.post_briefly(probe, handle) } else { self.post(probe, handle) }
    }

    /// Schedules a task that is due no earlier than the last such task of any thread.
    fn join_queue(&mut self) {
        let Subject { pool, books, .. } = self.subject;
        let mut queue = books.queue.lock().unwrap();
        let soon = pool.now() + Duration::from_micros(self.rng.u64(..1_000));
        let deadline =
            queue.0.map_or(soon, |last| if self.rng.bool() { last } else { last.max(soon) });
        let probe = self.probe(Kind::Queued(queue.1), deadline, false);
        *queue = (Some(deadline), queue.1 + 1);
        probe.submit(|capture| pool.schedule_at(deadline, capture.once()));
    }

    fn post<T: Send + 'static>(&mut self, probe: Arc<Probe>, handle: Option<TaskHandle<T>>) {
        self.post_within(self.board.0.len(), probe, handle);
    }

    /// Only a few endless series may be on the board, or the workers would fall ever further behind.
    fn post_briefly<T: Send + 'static>(
        &mut self,
        probe: Arc<Probe>,
        handle: Option<TaskHandle<T>>,
    ) {
        self.post_within(self.board.0.len().min(2), probe, handle);
    }

    fn post_within<T: Send + 'static>(
        &mut self,
        places: usize,
        probe: Arc<Probe>,
        handle: Option<TaskHandle<T>>,
    ) {
        let Some(handle) = handle else { return };
        let (task, owner) = (handle.task_ref(), Arc::clone(&probe));
        let use_handle = Box::new(move |rng: &mut Rng| use_handle(&owner, handle, rng));
        let entry = Entry { probe, task, use_handle };
        let evicted = self.board.0[self.rng.usize(..places)].lock().unwrap().replace(entry);
        evicted.into_iter().for_each(|entry| self.retire(entry));
    }

    /// Sees to it that the task will end, and lets go of it.
    fn retire(&mut self, Entry { probe, task, use_handle }: Entry) {
        let mut plan = probe.plan.lock().unwrap();
        plan.is_fixed = true;
        let is_far = plan.is_far;
        drop(plan);
        if is_far {
            probe.cancel(&task);
        }
        if let Kind::Series { survives_panics: true, .. } = probe.kind {
            // Only its handle can tell how such a series ended.
            task.wait();
            assert!(probe.observe(&task));
        }
        drop(task);
        use_handle(&mut self.rng);
    }

    fn touch(&mut self) {
        let place = self.board.0[self.rng.usize(..self.board.0.len())].lock().unwrap();
        let Some(Entry { probe, task, .. }) = &*place else { return };
        let (probe, task) = (Arc::clone(probe), task.clone());
        drop(place);
        let (pool, delay) = (&self.subject.pool, self.delay());
        let (deadline, was_shut_down) = (pool.now() + delay, pool.is_shutdown());
        match self.rng.u8(..40) {
            0..10 => probe.cancel(&task),
            10..15 => _ = probe.observe(&task),
            15 => assert!(!task.wait_timeout(Duration::from_micros(20)) || probe.observe(&task)),
            way => {
                probe.plan.lock().unwrap().is_far |= delay >= HOUR;
                probe.reschedule(&task, deadline, || {
                    let was_moved = match way % 2 {
                        0 => task.reschedule(delay),
                        _ => task.reschedule_at(deadline),
                    };
                    assert!(!(was_moved && was_shut_down), "moved after shutdown");
                    was_moved
                });
            }
        }
    }

    fn use_futures(&mut self) {
        let pool = &self.subject.pool;
        let delay = Duration::from_micros(self.rng.u64(..300));
        let deadline = pool.now() + delay;
        let mut sleep = pool.sleep(HOUR);
        assert_eq!(poll_once(&mut sleep), None);
        match self.rng.u8(..4) {
            0 => return,
            1 => block_on(pool.sleep(delay)),
            2 => {
                sleep.reset(delay);
                block_on(sleep);
            }
            _ => {
                let timeout = pool.timeout(delay, future::pending::<()>());
                assert_eq!(block_on(timeout), Err(TimeoutError::Elapsed));
            }
        }
        assert!(pool.now() >= deadline, "{:?} early", deadline - pool.now());
    }

    fn invoke(&mut self) {
        let pool = &self.subject.pool;
        let limit = self.rng.bool().then_some(Duration::from_micros(100));
        let (wants_all, mut probes) = (self.rng.bool(), Vec::new());
        let tasks = (0..3).map(|_| {
            let probe = self.probe(Kind::Timer, pool.now(), false);
            probe.expect_silent_cancel();
            probes.push(Arc::clone(&probe));
            probe.capture().once()
        });
        let refusal = if wants_all {
            let results = pool.invoke_all(tasks, limit);
            for (result, probe) in results.iter().flatten().zip(&probes) {
                assert!(result.as_ref().ok().is_none_or(|result| Arc::ptr_eq(result, probe)));
            }
            results.err()
        } else {
            match pool.invoke_any(tasks.map(|task| || Ok::<_, ()>(task())), limit) {
                Err(InvokeError::Rejected(error)) => Some(error),
                Err(InvokeError::Elapsed) if limit.is_some() => None,
                Err(InvokeError::Ended(_)) => None,
                Ok(winner) if probes.iter().any(|probe| Arc::ptr_eq(probe, &winner)) => None,
                wrong => panic!("invoke_any gave {:?}", wrong.err()),
            }
        };
        refusal.inspect(|&error| probes.last().unwrap().refused(error));
    }

    fn manage(&mut self) {
        let Subject { pool, settings, .. } = self.subject;
        match self.rng.u8(..5) {
            0 => pool.set_workers(self.rng.usize(..=settings.workers)),
            1 => _ = pool.prestart().unwrap(),
            2 => pool.set_run_delayed_after_shutdown(self.rng.bool()),
            3 => pool.set_run_periodic_after_shutdown(self.rng.bool()),
            _ => assert!(pool.stats().workers <= settings.workers.max(1)),
        }
    }

    fn shut_down(&mut self) {
        let Subject { pool, books, .. } = self.subject;
        if self.rng.bool() {
            return pool.shutdown();
        }
        for task in pool.shutdown_now() {
            books.dispose(task, self.rng.bool());
        }
    }
}

fn use_handle<T: Send + 'static>(probe: &Arc<Probe>, mut handle: TaskHandle<T>, rng: &mut Rng) {
    let task = handle.task_ref();
    let result: Result<T, JoinError> = match rng.u8(..100) {
        0 => handle.join(),
        1 => block_on(handle),
        2..15 => {
            probe.expect_silent_cancel();
            return drop(handle.cancel_on_drop());
        }
        15..60 => {
            let Some(result) = poll_once(&mut handle) else { return };
            result
        }
        _ => return,
    };
    assert!(probe.observe(&task), "a result came before the end");
    let is_ours = |value: &dyn Any| value.downcast_ref().is_some_and(|p| Arc::ptr_eq(p, probe));
    match (task.status(), result) {
        (Status::Completed, Ok(value)) => assert!(is_ours(&value)),
        (Status::Panicked, Err(error)) => assert!(is_ours(&*error.into_panic().unwrap())),
        (Status::Cancelled, Err(error)) => assert!(error.is_cancelled()),
        (status, result) => panic!("{status:?} with {:?}", result.err()),
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn poll_once<F: Future + Unpin>(future: &mut F) -> Option<F::Output> {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    match Pin::new(future).poll(&mut Context::from_waker(&waker)) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        match poll_once(&mut future) {
            Some(output) => return output,
            None => thread::park(),
        }
    }
}
