//! The loop of one worker thread.
//!
//! # Why a pool that has shrunk grows again
//!
//! Each admission starts a worker until there are enough, so at first no work lacks one. That ends
//! when a worker exits, a start fails or the size is raised: the pool is then *short*. Waiting work
//! could now fall due while every worker is blocked, with no further call to start a thread. So in
//! a short pool the workers keep one of their number spare:
//!
//! ```text
//! about to run:   leave the wait queue;  fence;  if short, and nobody sleeps, start a worker
//! about to exit:  announce the exit;     fence;  if nobody sleeps or lingers, linger
//! ```
//!
//! Both apply only while other work is waiting to start. If the runner's
//! fence comes first, the other sees that the runner no longer sleeps, and stays. Otherwise the
//! runner sees the announcement, and starts a worker unless it finds that the other has stayed.

mod start;

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Instant;

use crossbeam_utils::Backoff;

use crate::contain::contain;
use crate::executor::Executor;
use crate::idle::Alarm;
use crate::queues::Local;
use crate::registry::{Verdict, WorkerId, flag};
use crate::source::{Poll, Source};
use crate::sync::{now, size};

/// How often a worker retries a busy source before it backs off.
const BUSY_RETRIES: usize = size(6, 0);

fn run<S: Source>(source: &S, id: WorkerId) {
    let executor = source.executor();
    let queue = executor.queues.attach(id.number);
    let mut worker = Worker {
        source,
        executor,
        id,
        queue,
        was_idle: true,
        idle_since: None,
        lingers: false,
        woke_as_backup: false,
    };
    while worker.take_turn().is_continue() {}
    drop(worker);
    // The next worker takes over our deadline and our jobs, or exits in turn.
    executor.wake();
    executor.try_terminate(source);
}

struct Worker<'a, S: Source> {
    source: &'a S,
    executor: &'a Executor<S::Job>,
    id: WorkerId,
    queue: Local<'a, S::Job>,
    /// Whether wakers may have counted on this worker since it last ran anything.
    was_idle: bool,
    /// Only kept where there is a keep-alive.
    idle_since: Option<Instant>,
    lingers: bool,
    /// Whether this worker's last sleep was as the backup, and it has not polled since.
    woke_as_backup: bool,
}

impl<S: Source> Worker<'_, S> {
    /// Runs one piece of timed work, then spawned jobs until more is due; or else sleeps.
    fn take_turn(&mut self) -> ControlFlow<()> {
        if self.is(flag::SURPLUS) {
            // It stays if another worker has exited first.
            self.retire(|_, _, _| Verdict::Stays)?;
        }
        let woke_as_backup = mem::take(&mut self.woke_as_backup);
        let mut alarm = match self.poll() {
            Poll::Ready(due) => {
                self.before_work();
                self.source.run_due(due);
                None
            }
            Poll::Again if woke_as_backup => return self.give_way(),
            Poll::Again => None,
            Poll::Retry => Some(Alarm::after_collision()),
            Poll::Idle { next_due, wake_at } => Some(Alarm::Deadline { next_due, wake_at }),
        };
        while let Some((job, took_more)) = self.queue.pop(alarm.is_some()) {
            if took_more {
                // A worker may have gone to sleep while the batch was in neither queue.
                self.executor.wake();
            }
            self.before_work();
            self.source.run(job);
            alarm = None;
            if self.source.is_due() || self.is(flag::SURPLUS) {
                break;
            }
        }
        while let Some(next) = alarm {
            alarm = self.sleep(next)?;
        }
        Continue(())
    }

    /// If no core was free, a backup's wake-up may have preempted the leader just as that had claimed
    /// a task. The task would wait for our whole time slice while we did the source's own work, so we
    /// first sleep once more, briefly. A yield does not make Linux run the other thread.
    #[cold]
    fn give_way(&mut self) -> ControlFlow<()> {
        self.sleep(Alarm::to_give_way())?;
        self.woke_as_backup = false;
        Continue(())
    }

    fn is(&self, flags: u64) -> bool {
        self.executor.registry.summary().has(flags)
    }

    /// Polls the source, and tries a few more times if another thread is in the way.
    fn poll(&self) -> Poll<S::Due> {
        let (backoff, mut retries) = (Backoff::new(), 0..BUSY_RETRIES);
        loop {
            match self.source.poll() {
                Poll::Retry if retries.next().is_some() => backoff.spin(),
                poll => return poll,
            }
        }
    }

    /// The work ahead may block, so another worker must be ready for whatever else is waiting.
    fn before_work(&mut self) {
        if self.was_idle {
            self.hand_over();
        }
        if self.is(flag::SHORT) {
            self.start_spare();
        }
    }

    /// Wakers may have counted on this worker, so it passes their wake-up on.
    #[cold]
    fn hand_over(&mut self) {
        self.was_idle = false;
        self.idle_since = None;
        if mem::take(&mut self.lingers) {
            self.executor.registry.set_live(self.id);
        }
        if self.executor.queues.is_empty() {
            self.executor.wake_by(self.source.next_due());
        } else {
            self.executor.wake();
        }
    }

    #[cold]
    fn start_spare(&self) {
        let Self { source, executor, .. } = *self;
        // One piece of work is ours, and has yet to start.
        if !executor.idle.has_sleeper()
            && (!executor.queues.is_empty() || source.has_work_beyond(1))
        {
            // If this fails the pool is still short, so the next call or run tries again.
            contain(|| drop(executor.start_worker(source)));
        }
    }

    /// Sleeps once, unless it is time to exit. Returns another alarm if there is no need to poll.
    #[inline(never)]
    fn sleep(&mut self, alarm: Alarm) -> ControlFlow<(), Option<Alarm>> {
        let Self { source, executor, .. } = *self;
        let keep_alive = executor.registry.keep_alive();
        let mut exit_at = None;
        if let Some(keep_alive) = keep_alive {
            exit_at = self.idle_since.get_or_insert_with(now).checked_add(keep_alive);
        }
        let idle_too_long = exit_at.is_some_and(|exit_at| exit_at <= now());
        if idle_too_long {
            self.retire(Self::judge)?;
            if !self.lingers {
                // It stays because work has just come.
                self.idle_since = None;
                return Continue(None);
            }
            exit_at = None;
        } else if self.is(flag::CLOSED) && source.is_drained() {
            self.retire(Self::judge)?;
        }
        let has_work = || {
            source.next_due() < alarm.next_due()
                || !executor.queues.is_empty()
                || self.is(flag::SURPLUS)
                || executor.registry.keep_alive() != keep_alive
                || (idle_too_long || self.is(flag::CLOSED)) && source.is_drained()
        };
        let was_backup = source.around_sleep(|| executor.idle.sleep(alarm, exit_at, has_work));
        self.was_idle = true;
        self.woke_as_backup = was_backup;
        if !was_backup {
            return Continue(None);
        }
        let next_due = source.next_due();
        Continue(source.instant(next_due).and_then(|due| executor.idle.back_off(next_due, due)))
    }

    /// Breaks if this worker is surplus, or if `judge` lets it exit.
    #[cold]
    fn retire(&mut self, judge: fn(&Self, usize, bool) -> Verdict) -> ControlFlow<()> {
        self.queue.share_all();
        let judge = |others, one_lingers| judge(self, others, one_lingers);
        let verdict = self.executor.registry.retire(self.id, judge);
        self.lingers = verdict == Verdict::Lingers;
        // Others may have missed our jobs on their way to the shared queue.
        self.was_idle = true;
        if verdict == Verdict::Exits { Break(()) } else { Continue(()) }
    }

    /// Whether the other workers can do without this idle one.
    fn judge(&self, others: usize, one_lingers: bool) -> Verdict {
        let Self { source, executor, .. } = *self;
        // Cancelled jobs count too: the source has forgotten them, but somebody must drop them.
        if !executor.queues.is_empty() {
            Verdict::Stays
        } else if source.is_drained() {
            Verdict::Exits
        } else if others == 0 {
            Verdict::Lingers
        } else if source.is_due() {
            Verdict::Stays
        } else if !one_lingers && !executor.idle.has_sleeper() && source.has_work_beyond(0) {
            Verdict::Lingers
        } else {
            Verdict::Exits
        }
    }
}
