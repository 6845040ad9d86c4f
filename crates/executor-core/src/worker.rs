//! The loop of one worker thread.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Instant;

use crossbeam_utils::Backoff;

use crate::idle::Alarm;
use crate::queues::Local;
use crate::roster::{Verdict, Wish, WorkerId, flag};
use crate::sync::{BUSY_RETRIES, now};
use crate::{Executor, Poll, Source, os};

/// What one collision at the source adds to a worker's `contention`; a clear poll takes off one.
const COLLISION: u32 = 3;
const TOO_CONTENDED: u32 = 16 * COLLISION;

pub(crate) fn run<S: Source>(source: &S, id: WorkerId) {
    let executor = source.executor();
    let queue = executor.queues.attach(id.number);
    let mut worker = Worker {
        source,
        executor,
        id,
        queue,
        was_idle: true,
        idle_since: None,
        is_lingering: false,
        contention: 0,
    };
    os::with_precise_sleep(|| while worker.take_turn().is_continue() {});
    drop(worker);
    // The next worker takes over our seat and our jobs, or exits in turn.
    executor.wake();
    executor.finish(source);
}

struct Worker<'a, S: Source> {
    source: &'a S,
    executor: &'a Executor<S::Job>,
    id: WorkerId,
    queue: Local<'a, S::Job>,
    /// Whether this worker has sat on a bench since it last ran anything.
    was_idle: bool,
    /// Only kept where there is a keep-alive.
    idle_since: Option<Instant>,
    is_lingering: bool,
    contention: u32,
}

impl<S: Source> Worker<'_, S> {
    /// Runs one piece of timed work, then spawned jobs until more is due; or else rests.
    #[inline]
    fn take_turn(&mut self) -> ControlFlow<()> {
        if self.executor.roster.is(flag::SURPLUS) {
            self.retire(Wish::None)?;
        }
        let mut alarm = match self.source.poll() {
            Poll::Retry => self.poll_again(),
            poll => {
                self.contention = self.contention.saturating_sub(1);
                self.act_on(poll)
            }
        };
        while let Some((job, took_more)) = self.queue.pop(alarm.is_some()) {
            if took_more {
                // A worker may have gone to sleep while the batch was in neither queue.
                self.executor.wake();
            }
            self.before_work();
            self.source.run(job);
            alarm = None;
            if self.source.is_due() || self.executor.roster.is(flag::SURPLUS) {
                break;
            }
        }
        while let Some(next) = alarm {
            alarm = self.rest(next)?;
        }
        Continue(())
    }

    /// Runs what is due, or else says how to rest.
    #[inline(always)]
    fn act_on(&mut self, poll: Poll<S::Due>) -> Option<Alarm> {
        match poll {
            Poll::Ready(due) => {
                self.before_work();
                self.source.run_due(due);
                None
            }
            Poll::Retry => Some(Alarm::nap()),
            Poll::Idle { next_due, wake_at } => Some(Alarm::Deadline { next_due, wake_at }),
        }
    }

    /// Retries a busy source briefly. A worker that collides often is only slowing the others down
    /// on work too short to share, so it gives up and naps.
    #[cold]
    fn poll_again(&mut self) -> Option<Alarm> {
        self.contention = (self.contention + COLLISION).min(TOO_CONTENDED);
        let retries = if self.contention < TOO_CONTENDED { BUSY_RETRIES } else { 0 };
        let backoff = Backoff::new();
        let mut polls = (0..retries).map(|_| {
            backoff.spin();
            self.source.poll()
        });
        let poll = polls.find(|poll| !matches!(poll, Poll::Retry));
        self.act_on(poll.unwrap_or(Poll::Retry))
    }

    #[inline]
    fn before_work(&mut self) {
        if self.was_idle {
            self.hand_over();
        }
    }

    /// The work ahead may block, and callers may have relied on our seat. So an idle worker must
    /// take over whatever else is waiting.
    fn hand_over(&mut self) {
        self.was_idle = false;
        self.idle_since = None;
        if std::mem::take(&mut self.is_lingering) {
            self.executor.roster.stop_lingering();
        }
        if self.executor.queues.is_empty() {
            self.executor.wake_by(self.source.next_due());
        } else {
            self.executor.wake();
        }
    }

    /// Sleeps once. Returns another alarm if there is still no need to poll.
    fn rest(&mut self, alarm: Alarm) -> ControlFlow<(), Option<Alarm>> {
        self.queue.renew();
        let Self { source, executor, .. } = *self;
        let roster = &executor.roster;
        let keep_alive = roster.keep_alive();
        let exit_at =
            keep_alive.and_then(|idle| self.idle_since.get_or_insert_with(now).checked_add(idle));
        let idle_too_long = exit_at.is_some_and(|exit_at| exit_at <= now());
        if idle_too_long {
            self.retire(Wish::IdleTooLong)?;

            if !self.is_lingering {
                // It stays because work has just come.
                self.idle_since = None;
                return Continue(None);
            }
        } else if roster.is(flag::CLOSED) && source.is_drained() {
            self.retire(Wish::Done)?;
        }
        let has_work = || {
            source.next_due() < alarm.next_due()
                || !executor.queues.is_empty()
                || roster.is(flag::SURPLUS)
                || roster.keep_alive() != keep_alive
                || (idle_too_long || roster.is(flag::CLOSED)) && source.is_drained()
        };
        let limit = exit_at.filter(|_| !idle_too_long);
        let was_backup = source.around_sleep(|| executor.idle.sleep(alarm, limit, has_work));
        self.was_idle = true;
        if !was_backup {
            return Continue(None);
        }
        let next_due = source.next_due();
        Continue(source.instant(next_due).and_then(|due| executor.idle.stand_by(next_due, due)))
    }

    #[cold]
    fn retire(&mut self, wish: Wish) -> ControlFlow<()> {
        self.queue.share_all();
        // Jobs that the source no longer counts must still be seen off.
        let is_needed = |is_last| {
            let has_work = if is_last {
                !self.source.is_drained()
            } else {
                wish != Wish::Done && self.source.is_due()
            };
            has_work || !self.executor.queues.is_empty()
        };
        let verdict = self.executor.roster.retire(self.id, wish, is_needed);
        if verdict == Verdict::Leaves {
            return Break(());
        }
        self.is_lingering = verdict == Verdict::Lingers;
        // Others may have missed our jobs on their way to the shared queue.
        self.was_idle = true;
        Continue(())
    }
}
