//! One lock's share of the map, and what a timer does when it fires.

use std::hash::{Hash, RandomState};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use timer_wheel::front::{Guard, TryLock};

use super::table::{Entry, Table};
use super::timers;
use crate::sync::{AtomicUsize, Ordering};

pub(super) type OnExpiry<K, V> = dyn Fn(K, V) + Send + Sync;

/// Holds all that a timer needs. So a timer counts a reference to its shard, whose memory the
/// caller is writing anyway, and not to the map, whose one count every caller would compete for.
///
/// The entries hold their timers and the timers hold the shard. The map breaks that cycle when it
/// is dropped.
pub(super) struct Shard<K, V> {
    /// Unlocking it is a plain store, which makes a call about 8% quicker than a `Mutex` would.
    table: TryLock<Table<K, V>>,
    /// The table's length when the lock was last released.
    len: AtomicUsize,
    hasher: RandomState,
    on_expiry: Arc<OnExpiry<K, V>>,
}

/// A shard's table, locked. It publishes the table's length when it is dropped.
pub(super) struct TableGuard<'a, K, V> {
    table: Guard<'a, Table<K, V>>,
    len: &'a AtomicUsize,
}

impl<K, V> Shard<K, V> {
    pub(super) fn new(hasher: &RandomState, on_expiry: &Arc<OnExpiry<K, V>>) -> Arc<Self> {
        Arc::new(Self {
            table: TryLock::new(Table::default()),
            len: AtomicUsize::new(0),
            hasher: hasher.clone(),
            on_expiry: Arc::clone(on_expiry),
        })
    }

    pub(super) fn lock(&self) -> TableGuard<'_, K, V> {
        TableGuard { table: self.table.lock(), len: &self.len }
    }

    pub(super) fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }
}

impl<K: Hash + Send + 'static, V: Send + 'static> Shard<K, V> {
    /// Takes an entry out. The lock is free again by the time that the caller has it.
    pub(super) fn remove(
        &self,
        hash: u64,
        is_wanted: impl Fn(&Entry<K, V>) -> bool,
    ) -> Option<Entry<K, V>> {
        self.lock().remove(hash, is_wanted, &self.hasher)
    }

    /// The body of a timer for a key with this hash.
    pub(super) fn expiry(self: &Arc<Self>, hash: u64) -> impl FnOnce() + Send + use<K, V> {
        let shard = Arc::clone(self);
        move || {
            if let Some(entry) = shard.remove(hash, |entry| timers::is_current(&entry.timer)) {
                drop(entry.timer);
                (shard.on_expiry)(entry.key, entry.value);
            }
        }
    }
}

impl<K, V> Deref for TableGuard<'_, K, V> {
    type Target = Table<K, V>;

    fn deref(&self) -> &Table<K, V> {
        &self.table
    }
}

impl<K, V> DerefMut for TableGuard<'_, K, V> {
    fn deref_mut(&mut self) -> &mut Table<K, V> {
        &mut self.table
    }
}

impl<K, V> Drop for TableGuard<'_, K, V> {
    fn drop(&mut self) {
        self.len.store(self.table.len(), Ordering::Relaxed);
    }
}
