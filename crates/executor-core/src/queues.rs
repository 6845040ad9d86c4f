//! Spawned jobs: a shared queue, its backlog, and a short deque for each worker to be stolen from.
//!
//! A deque pins crossbeam's global epoch when it is stolen from or resized, and pinning can run any
//! crate's deferred destructors, which may panic. A steal pins before it takes anything, so `retry`
//! catches the panic and steals again. A resize pins with a job in hand, which the panic would
//! lose, so no deque is ever resized: jobs that do not fit go to the shared queue, which is an
//! `Injector` and uses no epoch.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::{iter, mem, ptr};

use crate::contain::contain;
use crate::sync::{AtomicBool, Injector, Mutex, Ordering, RwLock, size};
use crate::sync::{Steal, Stealer, Worker, thread_local, unpoisoned};

/// The capacity that crossbeam gives a new deque, and below which it never shrinks one.
const DEQUE_CAPACITY: usize = 64;

/// The length at which the shared queue is moved to the backlog.
const LONG_QUEUE: usize = size(512, 3);

/// Every so many turns a worker looks elsewhere first, so that jobs that keep spawning jobs starve
/// nothing. The two are prime, and so seldom coincide.
const SHARED_FIRST: usize = 31;
const STEAL_FIRST: usize = 61;

thread_local! {
    /// The address of this worker's `Queues`, and its `Worker<J>`.
    static OWN: RefCell<Option<(usize, Rc<dyn Any>)>> = const { RefCell::new(None) };
}

pub(crate) struct Queues<J> {
    shared: Injector<J>,
    /// Jobs that `prune` has moved out of `shared`. They are older, and so are taken first. Unlike
    /// an `Injector`, it can be filtered in place, and its memory is one block, which an allocator
    /// gives back to the system.
    backlog: Mutex<VecDeque<J>>,
    /// Written under the backlog's lock. It is false during `prune`, so that workers keep away.
    has_backlog: AtomicBool,
    /// Each with the number of its worker. Callers never take this lock.
    stealers: RwLock<Vec<(u64, Stealer<J>)>>,
}

impl<J: 'static> Queues<J> {
    pub(crate) fn new() -> Self {
        let (backlog, has_backlog, stealers) = Default::default();
        Self { shared: Injector::new(), backlog, has_backlog, stealers }
    }

    fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    /// The calling thread's deque, if it is one of our workers.
    fn own_deque(&self) -> Option<Rc<Worker<J>>> {
        let (queues, deque) = OWN.try_with(|own| own.borrow().clone()).ok()??;
        if queues == self.address() { deque.downcast().ok() } else { None }
    }

    pub(crate) fn push(&self, job: J) {
        match self.own_deque() {
            Some(deque) if deque.len() < DEQUE_CAPACITY => deque.push(job),
            _ => self.shared.push(job),
        }
    }

    /// It can miss jobs that are moving between queues. Whoever moves them wakes a worker after.
    pub(crate) fn is_empty(&self) -> bool {
        !self.has_backlog.load(Ordering::Relaxed)
            && self.shared.is_empty()
            && unpoisoned(self.stealers.read()).iter().all(|(_, deque)| deque.is_empty())
    }

    pub(crate) fn is_empty_once_pruned(&self) -> bool {
        let _not_pruning = unpoisoned(self.backlog.lock());
        self.is_empty()
    }

    pub(crate) fn is_long(&self) -> bool {
        self.shared.len() >= LONG_QUEUE
    }

    /// Moves the shared queue to the backlog, in order. If over half of the backlog is then dead,
    /// which pays for a look at each job, it drops those. The deques are too short to matter.
    #[cold]
    pub(crate) fn prune(&self, live: u64, is_live: impl Fn(&J) -> bool) {
        let mut dead = VecDeque::new();
        let mut backlog = unpoisoned(self.backlog.lock());
        self.has_backlog.store(false, Ordering::Relaxed);
        backlog.extend(drain(&self.shared).take(self.shared.len()));
        if backlog.len() as u64 / 2 > live {
            (*backlog, dead) = backlog.drain(..).partition(is_live);
        }
        self.has_backlog.store(!backlog.is_empty(), Ordering::Relaxed);
        // A job's destructor may spawn.
        drop(backlog);
        discard(dead);
    }

    /// Gives the calling thread a deque of its own, until the result is dropped.
    pub(crate) fn attach(&self, worker: u64) -> Local<'_, J> {
        let deque = Rc::new(Worker::new_fifo());
        unpoisoned(self.stealers.write()).push((worker, deque.stealer()));
        let outer = OWN.with(|own| own.replace(Some((self.address(), deque.clone()))));
        Local { queues: self, deque, worker, turn: 0, outer }
    }
}

impl<J> Queues<J> {
    /// Drops the jobs that no worker is left to run.
    pub(crate) fn clear(&self) {
        discard(drain(&self.shared));
        let backlog = mem::take(&mut *unpoisoned(self.backlog.lock()));
        self.has_backlog.store(false, Ordering::Relaxed);
        discard(backlog);
    }
}

impl<J> Drop for Queues<J> {
    fn drop(&mut self) {
        self.clear();
    }
}

/// One worker's view of the queues.
pub(crate) struct Local<'a, J> {
    queues: &'a Queues<J>,
    deque: Rc<Worker<J>>,
    worker: u64,
    turn: usize,
    /// The thread may have been another executor's worker already.
    outer: Option<(usize, Rc<dyn Any>)>,
}

impl<J> Local<'_, J> {
    /// The next job, and whether more may have been moved to this worker's deque with it. Stealing
    /// costs more than the rest, so it is only tried now and then unless the worker `is_idle`.
    pub(crate) fn pop(&mut self, is_idle: bool) -> Option<(J, bool)> {
        self.turn = self.turn.wrapping_add(1);
        let mut job = match self.turn {
            turn if turn % STEAL_FIRST == 0 => self.steal(),
            turn if turn % SHARED_FIRST == 0 => self.take_shared(),
            _ => None,
        };
        if job.is_none() {
            if let Some(own) = self.deque.pop() {
                return Some((own, false));
            }
            job = self.take_shared();
        }
        if job.is_none() && is_idle {
            job = self.steal();
        }
        Some((job?, !self.deque.is_empty()))
    }

    #[inline(always)]
    fn take_shared(&self) -> Option<J> {
        let Queues { shared, has_backlog, .. } = self.queues;
        if has_backlog.load(Ordering::Relaxed) {
            self.take_backlog()
        } else if shared.is_empty() {
            None
        } else {
            retry(|| shared.steal_batch_with_limit_and_pop(&self.deque, self.batch_limit()))
        }
    }

    fn take_backlog(&self) -> Option<J> {
        let mut backlog = unpoisoned(self.queues.backlog.lock());
        let mut batch = iter::from_fn(|| backlog.pop_front()).take(self.batch_limit());
        let first = batch.next();
        batch.for_each(|job| self.deque.push(job));
        if backlog.is_empty() {
            backlog.shrink_to_fit();
            self.queues.has_backlog.store(false, Ordering::Relaxed);
        }
        first
    }

    fn steal(&self) -> Option<J> {
        let stealers = unpoisoned(self.queues.stealers.read());
        // A different victim comes first each time.
        let (last, first) = stealers.split_at(self.turn / STEAL_FIRST % stealers.len());
        let others = first.iter().chain(last).filter(|(worker, _)| *worker != self.worker);
        others.filter(|(_, victim)| !victim.is_empty()).find_map(|(_, victim)| {
            retry(|| victim.steal_batch_with_limit_and_pop(&self.deque, self.batch_limit()))
        })
    }

    /// One job to run, and as many as leave half of the deque free for jobs that it spawns.
    fn batch_limit(&self) -> usize {
        1 + (DEQUE_CAPACITY / 2).saturating_sub(self.deque.len())
    }

    /// Moves this worker's jobs to the shared queue.
    pub(crate) fn share_all(&self) {
        while let Some(job) = self.deque.pop() {
            self.queues.shared.push(job);
        }
    }
}

impl<J> Drop for Local<'_, J> {
    fn drop(&mut self) {
        OWN.with(|own| own.replace(self.outer.take()));
        unpoisoned(self.queues.stealers.write()).retain(|(worker, _)| *worker != self.worker);
    }
}

/// Steals until there is an answer. This waits for nobody: a steal is retried because another
/// thread took a job, because a weak compare-exchange failed, or because a destructor panicked.
fn retry<J>(steal: impl Fn() -> Steal<J>) -> Option<J> {
    loop {
        match contain(&steal) {
            Some(Steal::Success(job)) => return Some(job),
            Some(Steal::Empty) => return None,
            Some(Steal::Retry) | None => {}
        }
    }
}

fn drain<J>(queue: &Injector<J>) -> impl Iterator<Item = J> {
    iter::from_fn(|| retry(|| queue.steal()))
}

fn discard<J>(jobs: impl IntoIterator<Item = J>) {
    for job in jobs {
        contain(|| drop(job));
    }
}
