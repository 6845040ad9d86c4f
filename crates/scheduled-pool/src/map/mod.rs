//! Timers by key.
//!
//! A key is hashed once. The hash picks a `shard`, whose lock guards a `table` of entries. An entry
//! holds the key, the value and the handle of its timer, which is an ordinary one-shot. The timer
//! holds only the hash and the map's number in the `registry`. `timers` makes the calls into the pool,
//! and `layouts` serves prefetching.
//!
//! # Why each value leaves exactly once, and never early
//!
//! 1. A value leaves only by being taken from its entry under the shard's lock. So it leaves once.
//! 2. A timer takes only the entry that holds that timer's own handle. It compares handles and not
//!    keys or hashes. A running timer's slot is not reused, so no other handle can equal its own.
//! 3. `insert` and `reset` hold the lock while they set a deadline. They first try to move the
//!    entry's timer, which competes with the worker that would start it. If the move wins, the old
//!    deadline never fires. If the worker wins, they give the entry a new timer. The old one then
//!    gets the lock, finds no entry with its handle, and does nothing.
//! 4. A new timer that starts at once has to wait for the lock, and by then its entry holds it.

mod hash;
mod layouts;
mod refused;
mod registry;
mod shard;
mod table;
mod timers;

use std::borrow::Borrow;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use executor_core::contain;

use crate::ScheduledPool;
use hash::KeyHash;
pub use refused::Refused;
use registry::Registration;
use shard::{Shard, Shards};
use table::{Entry, Table};
use timers::{Move, Scheduler};

/// A concurrent map whose entries expire: pending requests by id, sessions, leases.
///
/// **Each value leaves exactly once**: to the caller of [`remove`](Self::remove),
/// [`insert`](Self::insert) or [`drain`](Self::drain), or to `on_expiry` on a worker, never before
/// its latest deadline. An entry is in the map until a worker takes it, also when it is overdue.
///
/// ```
/// use scheduled_pool::{ScheduledPool, TimerMap};
/// use std::{sync::mpsc, time::Duration};
///
/// let pool = ScheduledPool::new(1);
/// let (report, timed_out) = mpsc::channel();
/// let requests = TimerMap::new(&pool, move |id, path| report.send((id, path)).unwrap());
///
/// requests.insert(1, "/fast", Duration::from_secs(3600))?;
/// requests.insert(2, "/slow", Duration::from_millis(10))?;
/// assert_eq!(requests.remove(&1), Some("/fast")); // Its reply came in time.
/// assert_eq!(timed_out.recv()?, (2, "/slow"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # The pool
///
/// Until `on_expiry` returns, an entry is a one-shot to the pool's counters, its hooks, its shutdown
/// policy and [`max_tasks`](crate::Builder::max_tasks). If its timer is cancelled, handed back or
/// skipped by a wrapper, the entry stays, for `remove` and `drain`.
/// [`Unstarted::run`](crate::Unstarted::run) expires it at once.
///
/// # Locks
///
/// Unlike the pool's calls, these take a short lock on a part of the map. Under it may run a key's
/// `Hash` and `Eq`, a value's `Clone`, the thread factory, [`decorate`](crate::Builder::decorate),
/// and the destructor of a wrapper whose task the pool does not keep. If no thread can be started,
/// so may the destructors of the tasks that the pool gives up. Those must not use the map.
/// `on_expiry` and the destructors of keys and values may. A panic in any of them costs no other
/// entry. Keys are hashed with [`RandomState`](std::hash::RandomState).
///
/// # Clones
///
/// Clones share the entries, and the map counts as a clone of the pool. Dropping the last clone
/// cancels the timers and drops the entries, without calling `on_expiry` or waiting for a call that
/// is under way. A clone that `on_expiry` or a value holds keeps the map alive, so give them a
/// [`Weak`](std::sync::Weak):
///
/// ```
/// use scheduled_pool::{ScheduledPool, TimerMap};
/// use std::sync::{Arc, Weak};
/// use std::time::Duration;
///
/// let pool = ScheduledPool::new(1);
/// let attempts = Arc::new_cyclic(|map: &Weak<TimerMap<u64, u32>>| {
///     let map = map.clone();
///     TimerMap::new(&pool, move |id, attempt| {
///         if let Some(map) = map.upgrade() {
///             let _ = map.insert(id, attempt + 1, Duration::from_secs(1));
///         }
///     })
/// });
/// attempts.insert(7, 0, Duration::from_secs(1))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "DelayQueue", alias = "ExpiringMap")]
pub struct TimerMap<K, V> {
    inner: Arc<Inner<K, V>>,
}

/// What the clones share. Timers do not hold it, so it is dropped with the last clone.
struct Inner<K, V> {
    shards: Arc<Shards<K, V>>,
    registration: Registration,
    pool: ScheduledPool,
}

impl<K: Hash + Eq + Send + 'static, V: Send + 'static> TimerMap<K, V> {
    /// An empty map whose timers run on `pool`.
    ///
    /// A worker calls `on_expiry` with each entry that expires, after the entry has left the map. A
    /// panic in it goes to [`on_panic`](crate::Builder::on_panic).
    pub fn new(pool: &ScheduledPool, on_expiry: impl Fn(K, V) + Send + Sync + 'static) -> Self {
        let shards = Arc::new(Shards::new());
        let entries = Arc::clone(&shards);
        let registration = Registration::new(move |hash| {
            if let Some(entry) = entries.remove(hash, |entry| timers::is_current(&entry.timer)) {
                drop(entry.timer);
                on_expiry(entry.key, entry.value);
            }
        });
        Self { inner: Arc::new(Inner { shards, registration, pool: pool.clone() }) }
    }

    /// Stores `value` until `delay` from now, and returns the value that it replaces. After `Ok`,
    /// no earlier deadline of the key can take the new value.
    ///
    /// As in a `HashMap`, an entry keeps its first key. A delay too long to represent never ends.
    ///
    /// # Errors
    ///
    /// If the pool refuses the timer, the key and the value come back and the map is as it was.
    /// [`on_rejected`](crate::Builder::on_rejected) is not asked. Replacing a value needs no second
    /// place under `max_tasks`, unless the key's timer has just started.
    pub fn insert(&self, key: K, value: V, delay: Duration) -> Result<Option<V>, Refused<K, V>> {
        let Inner { shards, registration, pool } = &*self.inner;
        let hash = shards.hash(&key);
        let (shard, body) = (shards.get_or_init(hash), registration.timer_body(hash));

        let mut scheduler = Scheduler::new(pool);
        let mut table = shard.lock();
        let start = timers::start_after(pool, delay);
        let Some(entry) = table.find_mut(hash, &key) else {
            // This can panic in a key's `Hash`, so it comes before there is a timer to undo.
            table.reserve_one(hash, &shards.common);
            return match scheduler.schedule(start, body) {
                Ok(timer) => {
                    table.insert(hash, Entry { key, value, timer });
                    Ok(None)
                }
                Err(error) => Err(Refused { key, value, error }),
            };
        };
        let moved = timers::try_move(pool, &entry.timer, start);
        if let Err(error) = scheduler.complete_move(moved, &mut entry.timer, start, body) {
            return Err(Refused { key, value, error });
        }
        let old_value = mem::replace(&mut entry.value, value);
        drop(table);
        contain(|| drop(key));
        Ok(Some(old_value))
    }

    /// Takes a key's value out and cancels its timer. `None` means that the key is absent, perhaps
    /// because a worker has just taken it for `on_expiry`.
    pub fn remove<Q>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let hash = self.inner.shards.hash(key);
        let entry = self.inner.shards.remove(hash, |entry| entry.key.borrow() == key)?;
        timers::cancel(&entry.timer);
        contain(|| drop(entry.key));
        Some(entry.value)
    }

    /// Moves a key's deadline to `delay` from now, earlier or later. After `true`, no earlier
    /// deadline can take the value. An entry whose timer was skipped gets a new one.
    ///
    /// Returns `false`, and changes nothing, if the key is absent, after shutdown, and if the entry
    /// needs a new timer that the pool refuses. So in a full pool, an entry whose timer has just
    /// started expires.
    pub fn reset<Q>(&self, key: &Q, delay: Duration) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let Inner { registration, pool, .. } = &*self.inner;
        let Some((shard, hash)) = self.locate(key) else { return false };
        let mut scheduler;
        let mut table = shard.lock();
        let start = timers::start_after(pool, delay);
        let Some(entry) = table.find_mut(hash, key) else { return false };
        match timers::try_move(pool, &entry.timer, start) {
            Move::Done => true,
            // The pool would refuse a new timer too, but would count a rejected task.
            Move::Failed if pool.is_shutdown() => false,
            moved => {
                scheduler = Scheduler::new(pool);
                let body = registration.timer_body(hash);
                scheduler.complete_move(moved, &mut entry.timer, start, body).is_ok()
            }
        }
    }

    /// A clone of a key's value. The deadline stays as it is.
    pub fn get<Q>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
        V: Clone,
    {
        self.read(key, |entry| entry.value.clone())
    }

    /// The time until a key expires, or `None` if it is absent. It is zero when the entry is
    /// overdue, and [`Duration::MAX`] if its timer never fires or has been cancelled.
    pub fn remaining<Q>(&self, key: &Q) -> Option<Duration>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.read(key, |entry| timers::remaining(&entry.timer))
    }

    /// Whether the key is in the map. An overdue one is, until a worker takes it.
    pub fn contains_key<Q>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.read(key, |_| ()).is_some()
    }

    /// Takes every entry out, in no order, and cancels the timers. It works after shutdown too.
    ///
    /// It is not atomic: an entry that is inserted meanwhile may stay, and one may expire.
    pub fn drain(&self) -> Vec<(K, V)> {
        let tables = self.inner.take_and_cancel();
        let mut pairs = Vec::with_capacity(tables.iter().map(Table::len).sum());
        for entry in tables.into_iter().flat_map(Table::into_entries) {
            pairs.push((entry.key, entry.value));
        }
        pairs
    }

    /// A key's shard and hash, unless that shard has never held a key.
    #[inline]
    fn locate<Q: Hash + ?Sized>(&self, key: &Q) -> Option<(&Shard<K, V>, KeyHash)> {
        let hash = self.inner.shards.hash(key);
        Some((self.inner.shards.get(hash)?, hash))
    }

    fn read<Q, R>(&self, key: &Q, read: impl FnOnce(&Entry<K, V>) -> R) -> Option<R>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let (shard, hash) = self.locate(key)?;
        let mut table = shard.lock();
        Some(read(table.find_mut(hash, key)?))
    }
}

impl<K, V> TimerMap<K, V> {
    /// The number of entries. It takes no lock, and is exact while nothing changes the map.
    pub fn len(&self) -> usize {
        self.inner.shards.iter().map(Shard::len).sum()
    }

    /// Whether [`len`](Self::len) is zero.
    pub fn is_empty(&self) -> bool {
        self.inner.shards.iter().all(|shard| shard.len() == 0)
    }
}

impl<K, V> Inner<K, V> {
    /// Empties every shard first, so that no entry expires while the timers are being cancelled.
    fn take_and_cancel(&self) -> Vec<Table<K, V>> {
        let tables: Vec<_> =
            self.shards.iter().map(|shard| mem::take(&mut *shard.lock())).collect();
        for entry in tables.iter().flat_map(Table::entries) {
            timers::cancel(&entry.timer);
        }
        tables
    }
}

impl<K, V> Drop for Inner<K, V> {
    fn drop(&mut self) {
        for entry in self.take_and_cancel().into_iter().flat_map(Table::into_entries) {
            // One at a time, since a second panic during the first would abort the process.
            contain(|| drop(entry.key));
            contain(|| drop(entry.value));
        }
    }
}

impl<K, V> Clone for TimerMap<K, V> {
    fn clone(&self) -> Self {
        Self { inner: Arc::clone(&self.inner) }
    }
}

impl<K, V> UnwindSafe for TimerMap<K, V> {}
impl<K, V> RefUnwindSafe for TimerMap<K, V> {}

impl<K, V> fmt::Debug for TimerMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimerMap").field("len", &self.len()).finish_non_exhaustive()
    }
}
