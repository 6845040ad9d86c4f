//! The map's entries, in shards that each have a lock.

use std::array;
use std::hash::Hash;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use crossbeam_utils::CachePadded;
use executor_core::sync::{AtomicUsize, Ordering};
use timer_wheel::front::{Guard, TryLock};

use super::hash::{KeyHash, SHARDS};
use super::table::{Common, Entry, Table};

type BoxedShard<K, V> = Box<CachePadded<Shard<K, V>>>;

/// All of a map's entries. A shard is allocated for its first key.
pub(super) struct Shards<K, V> {
    shards: [OnceLock<BoxedShard<K, V>>; SHARDS],
    pub(super) common: Common,
}

pub(super) struct Shard<K, V> {
    /// Unlocking it is a plain store, which makes a call about 8% quicker than a `Mutex` would.
    table: TryLock<Table<K, V>>,
    /// The table's length when the lock was last released.
    len: AtomicUsize,
}

/// A shard's table, locked. It publishes the table's length when it is dropped.
pub(super) struct TableGuard<'a, K, V> {
    table: Guard<'a, Table<K, V>>,
    len: &'a AtomicUsize,
}

impl<K, V> Shards<K, V> {
    pub(super) fn new() -> Self {
        Self { shards: array::from_fn(|_| OnceLock::new()), common: Common::default() }
    }

    #[inline]
    pub(super) fn hash<Q: Hash + ?Sized>(&self, key: &Q) -> KeyHash {
        KeyHash::of(key, &self.common.hasher)
    }

    /// The shard for a hash, unless it has never held a key.
    #[inline]
    pub(super) fn get(&self, hash: KeyHash) -> Option<&Shard<K, V>> {
        self.common.layouts.prefetch::<Entry<K, V>>(hash);
        Some(self.shards[hash.shard()].get()?)
    }

    pub(super) fn get_or_init(&self, hash: KeyHash) -> &Shard<K, V> {
        self.common.layouts.prefetch::<Entry<K, V>>(hash);
        self.shards[hash.shard()].get_or_init(|| {
            let shard = Shard { table: TryLock::default(), len: AtomicUsize::new(0) };
            Box::new(shard.into())
        })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Shard<K, V>> {
        self.shards.iter().filter_map(|shard| Some(&***shard.get()?))
    }

    /// Takes an entry out. The lock is free again by the time that the caller has it.
    pub(super) fn remove(
        &self,
        hash: KeyHash,
        is_wanted: impl Fn(&Entry<K, V>) -> bool,
    ) -> Option<Entry<K, V>>
    where
        K: Hash,
    {
        self.get(hash)?.lock().remove(hash, is_wanted, &self.common)
    }
}

impl<K, V> Shard<K, V> {
    pub(super) fn lock(&self) -> TableGuard<'_, K, V> {
        TableGuard { table: self.table.lock(), len: &self.len }
    }

    pub(super) fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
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
