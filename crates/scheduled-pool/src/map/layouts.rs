//! Where the parts of a large map lie in memory, so that a call can start loading its key's bucket
//! before it has the lock.
//!
//! A search would otherwise miss the cache four times in a row: for the lock, the part, the control
//! bytes, and the bucket that those point to. We guess that hashbrown keeps its buckets in falling
//! order just below the control bytes, and starts a search at the hash's low bits. It promises
//! neither, and a layout can be out of date, but a wrong guess only costs time.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hashbrown::HashTable;
use timer_wheel::front::prefetch;

use super::hash::{KeyHash, PARTS, SHARDS};

/// A layout is the address of the control bytes, above this many bits for the number of bits in a
/// bucket's index. Zero stands for none.
const SIZE_BITS: u32 = 6;

/// A layout for each part of each shard, from the time that the first table is split.
#[derive(Default)]
pub(super) struct Layouts(OnceLock<Box<[AtomicUsize]>>);

impl Layouts {
    pub(super) fn set<T>(&self, shard: usize, part: usize, table: &HashTable<T>) {
        let any = table.iter_buckets().find_map(|index| Some((index, table.get_bucket(index)?)));
        let layout = any.map_or(0, |(index, entry)| {
            let control_bytes = ptr::from_ref(entry).addr() + (index + 1) * size_of::<T>();
            control_bytes << SIZE_BITS | table.num_buckets().ilog2() as usize
        });
        let all = self.0.get_or_init(|| (0..SHARDS * PARTS).map(|_| AtomicUsize::new(0)).collect());
        all[shard * PARTS + part].store(layout, Relaxed);
    }

    /// Starts loading the control bytes and the buckets in which a search most likely ends.
    #[inline]
    pub(super) fn prefetch<T>(&self, hash: KeyHash) {
        let Some(all) = self.0.get() else { return };
        let layout @ 1.. = all[hash.shard() * PARTS + hash.part()].load(Relaxed) else { return };
        let index = hash.spread() as usize % (1 << (layout % (1 << SIZE_BITS)));
        let control_bytes = ptr::without_provenance::<u8>(layout >> SIZE_BITS);
        for line in 0..3 {
            prefetch(control_bytes.wrapping_sub(index * size_of::<T>() + line * 64 + 1));
        }
        // A search reads sixteen at once.
        prefetch(control_bytes.wrapping_add(index));
        prefetch(control_bytes.wrapping_add(index + 15));
    }
}
