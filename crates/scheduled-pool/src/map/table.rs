//! A shard's entries: a hash table that grows and shrinks in small steps.
//!
//! Rehashing happens under the shard's lock, where due timers wait for it. So a large table is split
//! into `PARTS` hashbrown tables, each of which is rehashed on its own. With ten million keys in the
//! map, a part has a few thousand.
//!
//! hashbrown is never left to rehash by itself. When it does so in place and a key's `Hash` panics,
//! it drops the entries that it has not reached. Here every key is hashed before any entry moves.
//!
//! | Bits of the hash | Pick |
//! |-|-|
//! | 0 to 31, and 57 to 63 | the bucket and its tag, in hashbrown |
//! | 32 to 37 | the shard |
//! | 40 to 55 | the part |

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash, RandomState};
use std::{ptr, slice};

use executor_core::contain;
use hashbrown::hash_table::{HashTable, OccupiedEntry};
use timer_wheel::front::prefetch;

use crate::TaskHandle;

const PARTS: usize = 64;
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
    Split {
        parts: Box<[Part<K, V>; PARTS]>,
        len: usize,
        /// For `prefetch`: where each part's first bucket was at its last insertion.
        first_buckets: Box<[usize; PARTS]>,
    },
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
        let parts = match self {
            Self::Whole(part) => slice::from_ref(part),
            Self::Split { parts, .. } => parts.as_slice(),
        };
        parts.iter().flatten()
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = Entry<K, V>> {
        let parts = match self {
            Self::Whole(part) => vec![part],
            Self::Split { parts, .. } => Vec::from(*parts),
        };
        parts.into_iter().flatten()
    }

    pub(super) fn find_mut<Q>(&mut self, hash: u64, key: &Q) -> Option<&mut Entry<K, V>>
    where
        K: Borrow<Q>,
        Q: Eq + ?Sized,
    {
        self.prefetch(hash);
        self.part(hash).find_mut(hash, |entry| entry.key.borrow() == key)
    }

    /// Adds an entry whose key is absent, after `reserve_one`. It runs none of the users' code.
    pub(super) fn insert(&mut self, hash: u64, entry: Entry<K, V>) {
        let inserted = insert_reserved(self.part(hash), hash, entry);
        let address = ptr::from_ref(inserted.get()).addr();
        let first_bucket = address.wrapping_add(inserted.bucket_index() * size_of::<Entry<K, V>>());
        if let Self::Split { len, first_buckets, .. } = self {
            *len += 1;
            first_buckets[part_index(hash)] = first_bucket;
        }
    }

    /// Starts loading the buckets in which a search for this hash most likely ends.
    ///
    /// In a large table a search misses the cache twice in a row: for the control bytes, and then
    /// for the bucket that they point to. We guess the bucket's address, so that the processor can
    /// load both at once. hashbrown does not promise that buckets lie in falling order, or that a
    /// search starts at the hash's low bits, but a wrong guess only costs time.
    fn prefetch(&self, hash: u64) {
        if let Self::Split { parts, first_buckets, .. } = self {
            let (part, size) = (part_index(hash), size_of::<Entry<K, V>>());
            let bucket = hash as usize & (parts[part].num_buckets() - 1);
            let end = first_buckets[part].wrapping_sub(bucket * size).wrapping_add(size - 1);
            for line in 0..3 {
                prefetch(ptr::without_provenance(end.wrapping_sub(line * 64)));
            }
        }
    }

    fn part(&mut self, hash: u64) -> &mut Part<K, V> {
        match self {
            Self::Whole(part) => part,
            Self::Split { parts, .. } => &mut parts[part_index(hash)],
        }
    }
}

impl<K: Hash, V> Table<K, V> {
    /// Makes room for an entry with this hash. If a key's `Hash` panics, nothing has changed.
    pub(super) fn reserve_one(&mut self, hash: u64, hasher: &RandomState) {
        let part = self.part(hash);
        if part.len() == part.capacity() {
            self.grow(hash, hasher);
        }
    }

    pub(super) fn remove(
        &mut self,
        hash: u64,
        is_wanted: impl Fn(&Entry<K, V>) -> bool,
        hasher: &RandomState,
    ) -> Option<Entry<K, V>> {
        self.prefetch(hash);
        let part = self.part(hash);
        let (entry, _) = part.find_entry(hash, is_wanted).ok()?.remove();
        let mut should_shrink = part.num_buckets() > (part.len() + 1) * MAX_BUCKETS_PER_ENTRY;
        if let Self::Split { len, .. } = self {
            *len -= 1;
            should_shrink |= *len <= MERGE_LEN;
        }
        if should_shrink {
            // A panic in another key's `Hash` must not cost the entry that is on its way out.
            contain(|| self.shrink(hash, hasher));
        }
        Some(entry)
    }

    #[cold]
    fn grow(&mut self, hash: u64, hasher: &RandomState) {
        match self {
            Self::Whole(whole) if whole.len() >= SPLIT_LEN => {
                let len = whole.len();
                let parts = Box::new(split(whole, hasher));
                *self = Self::Split { parts, len, first_buckets: Box::new([0; PARTS]) };
            }
            _ => {
                let part = self.part(hash);
                *part = merge(slice::from_mut(part), hasher);
            }
        }
    }

    #[cold]
    fn shrink(&mut self, hash: u64, hasher: &RandomState) {
        match self {
            Self::Split { parts, len, .. } if *len <= MERGE_LEN => {
                *self = Self::Whole(merge(parts.as_mut_slice(), hasher));
            }
            _ => {
                let part = self.part(hash);
                *part = merge(slice::from_mut(part), hasher);
            }
        }
    }
}

/// The parts get unequal shares of the keys: the last has twice that of the first.
///
/// A part's buckets double when it is full, which leaves it half empty. Equal parts would all do so
/// at the same time. These take turns, so the memory for each key is about the same at any length.
#[inline]
fn part_index(hash: u64) -> usize {
    // `x` is a fraction of `ONE`. The curve x (4 - x) / 3 rises from 0 to 1, and its slope halves.
    const ONE: u64 = 1 << 16;
    let x = (hash >> 40) % ONE;
    (x * (4 * ONE - x) / (3 * ONE * ONE / PARTS as u64)) as usize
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
        lens[part_index(hash)] += 1;
    }
    let mut parts = lens.map(with_room_beyond);
    for (bucket, hash) in buckets {
        insert_reserved(&mut parts[part_index(hash)], hash, take_bucket(whole, bucket));
    }
    parts
}

/// The index and the hash of each bucket that is in use.
fn hash_buckets<K: Hash, V>(part: &Part<K, V>, hasher: &RandomState) -> Vec<(usize, u64)> {
    let key = |bucket| &part.get_bucket(bucket).expect("the bucket is in use").key;
    part.iter_buckets().map(|bucket| (bucket, hasher.hash_one(key(bucket)))).collect()
}

fn take_bucket<K, V>(part: &mut Part<K, V>, bucket: usize) -> Entry<K, V> {
    part.get_bucket_entry(bucket).ok().expect("the bucket is in use").remove().0
}

/// An empty part for `len` entries and half as many again, so that insertions pay for the next
/// rehash.
fn with_room_beyond<K, V>(len: usize) -> Part<K, V> {
    Part::with_capacity(len + len / 2 + 1)
}

fn insert_reserved<K, V>(
    part: &mut Part<K, V>,
    hash: u64,
    entry: Entry<K, V>,
) -> OccupiedEntry<'_, Entry<K, V>> {
    part.insert_unique(hash, entry, |_| unreachable!("room was reserved for the entry"))
}

#[cfg(all(test, not(scheduled_pool_loom)))]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::ScheduledPool;

    fn buckets(table: &Table<u32, ()>) -> usize {
        match table {
            Table::Whole(part) => part.num_buckets(),
            Table::Split { parts, .. } => parts.iter().map(Part::num_buckets).sum(),
        }
    }

    #[test]
    fn the_buckets_follow_the_entries_up_and_down() {
        let (pool, hasher) = (ScheduledPool::new(1), RandomState::new());
        let mut table = Table::default();
        let assert_fits = |table: &Table<u32, ()>| {
            let parts = if table.len() > MERGE_LEN { PARTS } else { 1 };
            assert!(buckets(table) <= (table.len() + parts) * MAX_BUCKETS_PER_ENTRY);
        };
        for key in 0..20_000 {
            let (hash, timer) = (hasher.hash_one(key), pool.schedule(Duration::MAX, || ()));
            table.reserve_one(hash, &hasher);
            table.insert(hash, Entry { key, value: (), timer: timer.unwrap() });
            assert_fits(&table);
        }
        for key in 0..20_000 {
            table.remove(hasher.hash_one(key), |entry| entry.key == key, &hasher).unwrap();
            assert_fits(&table);
        }
    }
}
