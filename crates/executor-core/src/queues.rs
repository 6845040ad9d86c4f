//! Spawned jobs: one shared queue, and one for each worker that the others steal from.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::iter;
use std::rc::Rc;

use crate::sync::{Injector, RwLock, Steal, Stealer, Worker, thread_local, unpoisoned};

/// A worker with a longer queue takes no further batches, and renews it once it is empty.
const LONG: usize = 256;

/// Every so many turns a worker looks elsewhere first, so that jobs that keep spawning jobs starve
/// nothing. The two are prime, and so seldom coincide.
const SHARED_FIRST: usize = 31;
const STEAL_FIRST: usize = 61;

thread_local! {
    /// The address of this worker's `Queues`, and its `Own<J>`.
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's macro takes no `const`")]
    static OWN: RefCell<Option<(usize, Rc<dyn Any>)>> = RefCell::new(None);
}

struct Own<J> {
    deque: Worker<J>,
    has_been_long: Cell<bool>,
}

impl<J> Own<J> {
    fn new() -> Rc<Self> {
        Rc::new(Self { deque: Worker::new_fifo(), has_been_long: Cell::new(false) })
    }

    #[inline]
    fn push(&self, job: J) {
        self.deque.push(job);
        self.has_been_long.set(self.has_been_long.get() || self.deque.len() > LONG);
    }
}

pub(crate) struct Queues<J> {
    shared: Injector<J>,
    /// Each with the number of its worker. Callers never take this lock.
    stealers: RwLock<Vec<(u64, Stealer<J>)>>,
}

impl<J: 'static> Queues<J> {
    pub(crate) fn new() -> Self {
        Self { shared: Injector::new(), stealers: RwLock::new(Vec::new()) }
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline]
    pub(crate) fn push(&self, job: J) {
        let mut job = Some(job);
        let _ = OWN.try_with(|current| {
            let current = current.borrow();
            let (_, erased) = current.as_ref().filter(|(queues, _)| *queues == self.address())?;
            let own = erased.downcast_ref::<Own<J>>()?;
            job.take().map(|job| own.push(job))
        });
        if let Some(job) = job {
            self.shared.push(job);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.shared.is_empty() && unpoisoned(self.stealers.read()).iter().all(|(_, s)| s.is_empty())
    }

    /// Drops the jobs that no worker is left to run.
    pub(crate) fn clear(&self) {
        while retry(|| self.shared.steal()).is_some() {}
    }

    /// Gives the calling thread a queue of its own, until the result is dropped.
    pub(crate) fn attach(&self, worker: u64) -> Local<'_, J> {
        let own = Own::new();
        let outer = self.install(worker, &own);
        Local { queues: self, own, worker, turn: 0, outer }
    }

    /// Makes `own` the calling thread's queue, and returns the one before.
    fn install(&self, worker: u64, own: &Rc<Own<J>>) -> Option<(usize, Rc<dyn Any>)> {
        let mut stealers = unpoisoned(self.stealers.write());
        stealers.retain(|(other, _)| *other != worker);
        stealers.push((worker, own.deque.stealer()));
        OWN.with(|current| current.replace(Some((self.address(), own.clone()))))
    }
}

/// One worker's view of the queues.
pub(crate) struct Local<'a, J> {
    queues: &'a Queues<J>,
    own: Rc<Own<J>>,
    worker: u64,
    turn: usize,
    /// The thread may have been another executor's worker already.
    outer: Option<(usize, Rc<dyn Any>)>,
}

impl<J: 'static> Local<'_, J> {
    /// The next job, and whether more were moved to this worker's queue with it. Stealing costs
    /// more than the rest, so it is only tried now and then unless the worker `is_idle`.
    #[inline]
    pub(crate) fn pop(&mut self, is_idle: bool) -> Option<(J, bool)> {
        self.turn = self.turn.wrapping_add(1);
        let elsewhere = match self.turn {
            turn if turn % STEAL_FIRST == 0 => self.steal(),
            turn if turn % SHARED_FIRST == 0 => self.take_shared(),
            _ => None,
        };
        if elsewhere.is_none() {
            if let Some(job) = self.own.deque.pop() {
                return Some((job, false));
            }
        }
        let job = elsewhere
            .or_else(|| self.take_shared())
            .or_else(|| is_idle.then(|| self.steal())?)?;
        Some((job, !self.own.deque.is_empty()))
    }

    #[inline]
    fn take_shared(&self) -> Option<J> {
        let shared = &self.queues.shared;
        if shared.is_empty() {
            return None;
        }
        retry(|| {
            if self.has_room() {
                shared.steal_batch_and_pop(&self.own.deque)
            } else {
                shared.steal()
            }
        })
    }

    fn steal(&self) -> Option<J> {
        let stealers = unpoisoned(self.queues.stealers.read());
        // A different victim comes first each time.
        let (last, first) = stealers.split_at(self.turn / STEAL_FIRST % stealers.len());
        let victims = first.iter().chain(last).filter(|(worker, _)| *worker != self.worker);
        victims.map(|(_, victim)| victim).filter(|victim| !victim.is_empty()).find_map(|victim| {
            retry(|| {
                if self.has_room() {
                    victim.steal_batch_and_pop(&self.own.deque)
                } else {
                    victim.steal()
                }
            })
        })
    }

    fn has_room(&self) -> bool {
        self.own.deque.len() < LONG
    }

    /// Gives back the memory of a burst. A deque that thieves have emptied does not shrink.
    pub(crate) fn renew(&mut self) {
        if self.own.has_been_long.get() && self.own.deque.is_empty() {
            self.own = Own::new();
            self.queues.install(self.worker, &self.own);
        }
    }

    /// Moves this worker's jobs to the shared queue.
    pub(crate) fn share_all(&self) {
        iter::from_fn(|| self.own.deque.pop()).for_each(|job| self.queues.shared.push(job));
    }
}

impl<J> Drop for Local<'_, J> {
    fn drop(&mut self) {
        OWN.with(|own| own.replace(self.outer.take()));
        unpoisoned(self.queues.stealers.write()).retain(|(worker, _)| *worker != self.worker);
    }
}

/// `Steal::Retry` does not mean empty, and can happen without contention.
#[inline]
fn retry<J>(steal: impl FnMut() -> Steal<J>) -> Option<J> {
    iter::repeat_with(steal).find(|result| !result.is_retry())?.success()
}
