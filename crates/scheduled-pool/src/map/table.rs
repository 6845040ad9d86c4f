//! A shard's entries: a hash table that grows and shrinks in small steps.
//!
//! Rehashing happens under the shard's lock, where due timers wait for it. So a large table is split
//! into `PARTS` hashbrown tables, each of which is rehashed on its own. With ten million keys in the
//! map, a part has a few thousand.
//!
//! hashbrown is never left to rehash by itself. When it does so in place and a key's `Hash` panics,
//! it drops the entries that it has not reached. Here every key is hashed before any entry moves.

use std::borrow::Borrow;
use std::hash::{Hash, RandomState};
use std::slice;

use executor_core::contain;
use hashbrown::HashTable;

use super::hash::{KeyHash, PARTS};
use super::layouts::Layouts;
use crate::TaskHandle;

/// A whole table is split when it has to grow with at least this many entries.
const SPLIT_LEN: usize = 1024;
/// A split table is made whole again when it is down to this many.
const MERGE_LEN: usize = 256;
/// A part shrinks when it has more buckets than this for each entry, and for one more.
const MAX_BUCKETS_PER_ENTRY: usize = 8;

pub(super) struct Entry<K, V> {
    pub(super) key: K,
    pub(super) value: V,
    pub(super) timer: TaskHandle<()>,
}

type Part<K, V> = HashTable<Entry<K, V>>;

pub(super) enum Table<K, V> {
    Whole(Part<K, V>),
    Split { parts: Box<[Part<K, V>; PARTS]>, len: usize },
}

/// What a table needs of its map in order to rehash.
#[derive(Default)]
pub(super) struct Common {
    pub(super) hasher: RandomState,
    pub(super) layouts: Layouts,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self::Whole(Part::new())
    }
}

impl<K, V> Table<K, V> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Whole(part) => part.len(),
            Self::Split { len, .. } => *len,
        }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry<K, V>> {
        self.parts().iter().flatten()
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = Entry<K, V>> {
        let parts = match self {
            Self::Whole(part) => vec![part],
            Self::Split { parts, .. } => Vec::from(*parts),
        };
        parts.into_iter().flatten()
    }

    #[inline]
    pub(super) fn find_mut<Q>(&mut self, hash: KeyHash, key: &Q) -> Option<&mut Entry<K, V>>
    where
        K: Borrow<Q>,
        Q: Eq + ?Sized,
    {
        self.part(hash).find_mut(hash.spread(), |entry| entry.key.borrow() == key)
    }

    /// Adds an entry whose key is absent, after `reserve_one`. It runs none of the users' code.
    pub(super) fn insert(&mut self, hash: KeyHash, entry: Entry<K, V>) {
        insert_reserved(self.part(hash), hash, entry);
        if let Self::Split { len, .. } = self {
            *len += 1;
        }
    }

    fn parts(&self) -> &[Part<K, V>] {
        match self {
            Self::Whole(part) => slice::from_ref(part),
            Self::Split { parts, .. } => parts.as_slice(),
        }
    }

    fn part(&mut self, hash: KeyHash) -> &mut Part<K, V> {
        match self {
            Self::Whole(part) => part,
            Self::Split { parts, .. } => &mut parts[hash.part()],
        }
    }
}

impl<K: Hash, V> Table<K, V> {
    /// Makes room for an entry with this hash. If a key's `Hash` panics, nothing has changed.
    pub(super) fn reserve_one(&mut self, hash: KeyHash, common: &Common) {
        let part = self.part(hash);
        if part.len() == part.capacity() {
            self.rehash(hash, common);
        }
    }

    pub(super) fn remove(
        &mut self,
        hash: KeyHash,
        is_wanted: impl Fn(&Entry<K, V>) -> bool,
        common: &Common,
    ) -> Option<Entry<K, V>> {
        let part = self.part(hash);
        let (entry, _) = part.find_entry(hash.spread(), is_wanted).ok()?.remove();
        let mut should_shrink = part.num_buckets() > (part.len() + 1) * MAX_BUCKETS_PER_ENTRY;
        if let Self::Split { len, .. } = self {
            *len -= 1;
            should_shrink |= *len <= MERGE_LEN;
        }
        if should_shrink {
            // A panic in another key's `Hash` must not cost the entry that is on its way out.
            contain(|| self.rehash(hash, common));
        }
        Some(entry)
    }

    /// Gives the part for this hash the size that suits it, or else splits or merges the table.
    #[cold]
    fn rehash(&mut self, hash: KeyHash, Common { hasher, layouts }: &Common) {
        let publish = |parts: &[Part<K, V>]| {
            for (index, part) in parts.iter().enumerate() {
                layouts.set(hash.shard(), index, part);
            }
        };
        match self {
            Self::Whole(whole) if whole.len() >= SPLIT_LEN => {
                let len = whole.len();
                *self = Self::Split { parts: Box::new(split(whole, hasher)), len };
                publish(self.parts());
            }
            Self::Whole(whole) => *whole = merge(slice::from_mut(whole), hasher),
            Self::Split { parts, len: ..=MERGE_LEN } => {
                let whole = merge(parts.as_mut_slice(), hasher);
                // They are empty now, and so have no layout.
                publish(parts.as_slice());
                *self = Self::Whole(whole);
            }
            Self::Split { parts, .. } => {
                let part = &mut parts[hash.part()];
                *part = merge(slice::from_mut(part), hasher);
                layouts.set(hash.shard(), hash.part(), part);
            }
        }
    }
}

/// Moves the entries of some parts into a new one that suits their number.
fn merge<K: Hash, V>(parts: &mut [Part<K, V>], hasher: &RandomState) -> Part<K, V> {
    let hashed: Vec<_> = parts.iter().map(|part| hash_buckets(part, hasher)).collect();
    let mut merged = with_room_beyond(parts.iter().map(Part::len).sum());
    for (part, buckets) in parts.iter_mut().zip(hashed) {
        for (bucket, hash) in buckets {
            insert_reserved(&mut merged, hash, take_bucket(part, bucket));
        }
    }
    merged
}

/// Moves the entries of a whole table into new parts.
fn split<K: Hash, V>(whole: &mut Part<K, V>, hasher: &RandomState) -> [Part<K, V>; PARTS] {
    let buckets = hash_buckets(whole, hasher);
    let mut lens = [0; PARTS];
    for &(_, hash) in &buckets {
        lens[hash.part()] += 1;
    }
    let mut parts = lens.map(with_room_beyond);
    for (bucket, hash) in buckets {
        insert_reserved(&mut parts[hash.part()], hash, take_bucket(whole, bucket));
    }
    parts
}

/// The index and the hash of each bucket that is in use.
fn hash_buckets<K: Hash, V>(part: &Part<K, V>, hasher: &RandomState) -> Vec<(usize, KeyHash)> {
    let key = |bucket| &part.get_bucket(bucket).expect("the bucket is in use").key;
    part.iter_buckets().map(|bucket| (bucket, KeyHash::of(key(bucket), hasher))).collect()
}

fn take_bucket<K, V>(part: &mut Part<K, V>, bucket: usize) -> Entry<K, V> {
    part.get_bucket_entry(bucket).ok().expect("the bucket is in use").remove().0
}

/// An empty part for `len` entries and half as many again, so that insertions pay for the next
/// rehash.
fn with_room_beyond<K, V>(len: usize) -> Part<K, V> {
    Part::with_capacity(len + len / 2 + 1)
}

fn insert_reserved<K, V>(part: &mut Part<K, V>, hash: KeyHash, entry: Entry<K, V>) {
    part.insert_unique(hash.spread(), entry, |_| unreachable!("room was reserved for the entry"));
}

#[cfg(all(test, not(scheduled_pool_loom)))]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::ScheduledPool;

    fn buckets(table: &Table<u32, ()>) -> usize {
        table.parts().iter().map(Part::num_buckets).sum()
    }

    #[test]
    fn the_buckets_follow_the_entries_up_and_down() {
        let (pool, common) = (ScheduledPool::new(1), Common::default());
        let mut table = Table::default();
        let assert_fits = |table: &Table<u32, ()>| {
            let parts = if table.len() > MERGE_LEN { PARTS } else { 1 };
            assert!(buckets(table) <= (table.len() + parts) * MAX_BUCKETS_PER_ENTRY);
        };
        for key in 0..20_000 {
            let (hash, timer) =
                (KeyHash::of(&key, &common.hasher), pool.schedule(Duration::MAX, || ()));
            table.reserve_one(hash, &common);
            table.insert(hash, Entry { key, value: (), timer: timer.unwrap() });
            assert_fits(&table);
        }
        for key in 0..20_000 {
            table
                .remove(KeyHash::of(&key, &common.hasher), |entry| entry.key == key, &common)
                .unwrap();
            assert_fits(&table);
        }
    }
}
