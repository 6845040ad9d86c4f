//! The levels of the wheel: rings of buckets, with bitmaps so that empty time costs nothing.
//!
//! Time is cut into ticks. A bucket of level `n` is `256^n` ticks wide, and each ring covers the
//! 2,048 buckets from the one that holds the wheel's *position* onwards. So a ring reaches eight
//! times as far as one bucket of the level above is wide. That is what lets such a bucket be
//! cascaded well before its time.

use super::stack::{Chunks, Stack};

const LEVEL_BITS: u32 = 8;
const RING: u64 = 2048;
const WORDS: usize = RING as usize / 64;

/// Which bucket an entry is in: one bit for the generation, three for the level and eleven for the
/// index in the ring, under a top bit that keeps it from being [`NONE`](Self::NONE).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BucketId(pub(crate) u16);

impl BucketId {
    pub(crate) const NONE: Self = Self(0);

    fn new(generation: usize, level: usize, index: usize) -> Self {
        Self((1 << 15 | generation << 14 | level << 11 | index) as u16)
    }

    /// The bucket for `tick`, on the lowest level that reaches it. The bucket that holds the
    /// position also takes every earlier tick.
    #[inline]
    pub(super) fn for_tick(generation: usize, position: u64, tick: u64) -> Self {
        let (mut level, mut first, mut wanted) = (0, position, tick.max(position));
        while wanted - first >= RING {
            (level, first, wanted) = (level + 1, first >> LEVEL_BITS, wanted >> LEVEL_BITS);
        }
        Self::new(generation, level, (wanted % RING) as usize)
    }

    pub(super) fn generation(self) -> usize {
        usize::from(self.0 >> 14 & 1)
    }

    pub(super) fn level(self) -> usize {
        usize::from(self.0 >> 11 & 7)
    }

    fn index(self) -> usize {
        usize::from(self.0) % RING as usize
    }

    /// The first tick of a bucket that is not empty.
    pub(super) fn first_tick(self, position: u64) -> u64 {
        let shift = self.level() as u32 * LEVEL_BITS;
        let first = position >> shift;
        (first + (self.index() as u64).wrapping_sub(first) % RING) << shift
    }

    /// The last tick of a bucket that is not empty.
    pub(super) fn last_tick(self, position: u64) -> u64 {
        self.first_tick(position) | ((1 << (self.level() as u32 * LEVEL_BITS)) - 1)
    }

    /// How many ticks ahead of its time this bucket can be cascaded. Any earlier, the ring below
    /// would not reach to its end. A bucket of the lowest level is sorted instead, which is possible
    /// at any time, and gets the same limit as the level above: in the pool, just under a second.
    pub(super) fn longest_lead(self) -> u64 {
        ((RING >> LEVEL_BITS) - 1) << (self.level().max(1) as u32 * LEVEL_BITS)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Bucket {
    pub(super) entries: Stack,
    /// No timer that relies on an entry in this bucket is due before this.
    pub(super) min_deadline: u64,
}

#[derive(Default)]
struct Level {
    /// Allocated 64 at a time, so that a small wheel stays small.
    buckets: [Option<Box<[Bucket; 64]>>; WORDS],
    occupied: [u64; WORDS],
    occupied_words: u32,
}

impl Level {
    #[inline]
    fn bucket(&mut self, index: usize) -> &mut Bucket {
        let empty = || Box::new([Bucket::default(); 64]);
        &mut self.buckets[index / 64].get_or_insert_with(empty)[index % 64]
    }

    /// The first occupied index from `start` onwards, going round the ring.
    fn first_from(&self, start: usize) -> usize {
        let rest_of_word = self.occupied[start / 64] >> (start % 64);
        if rest_of_word != 0 {
            return start + rest_of_word.trailing_zeros() as usize;
        }
        let next = start / 64 + 1;
        let skipped = self.occupied_words.rotate_right(next as u32).trailing_zeros();
        let word = (next + skipped as usize) % WORDS;
        word * 64 + self.occupied[word].trailing_zeros() as usize
    }
}

/// A whole set of levels, and the memory of their entries. Compaction moves the live entries from
/// one generation to another.
#[derive(Default)]
pub(super) struct Generation {
    levels: Vec<Level>,
    pub(super) chunks: Chunks,
    pub(super) occupied_buckets: usize,
}

impl Generation {
    /// A bucket that has been pushed to.
    #[inline]
    pub(super) fn bucket(&mut self, id: BucketId) -> &mut Bucket {
        self.levels[id.level()].bucket(id.index())
    }

    /// Adds an entry, and returns how many the bucket then has.
    #[inline(always)]
    pub(super) fn push(&mut self, id: BucketId, timer: u32, deadline: u64) -> usize {
        let (word, bit) = (id.index() / 64, id.index() % 64);
        let buckets =
            self.levels.get_mut(id.level()).and_then(|level| level.buckets[word].as_mut());
        let bucket = buckets.map(|buckets| &mut buckets[bit]);
        let Some(bucket) = bucket.filter(|bucket| bucket.entries.len() > 0) else {
            self.occupy(id, timer, deadline);
            return 1;
        };
        bucket.min_deadline = bucket.min_deadline.min(deadline);
        self.chunks.push(&mut bucket.entries, timer);
        bucket.entries.len()
    }

    /// Gives an empty bucket its first entry.
    fn occupy(&mut self, id: BucketId, timer: u32, deadline: u64) {
        if self.levels.len() <= id.level() {
            self.levels.resize_with(id.level() + 1, Level::default);
        }
        let (level, index) = (&mut self.levels[id.level()], id.index());
        level.occupied[index / 64] |= 1 << (index % 64);
        level.occupied_words |= 1 << (index / 64);
        self.occupied_buckets += 1;
        let bucket = level.bucket(index);
        bucket.min_deadline = deadline;
        self.chunks.push(&mut bucket.entries, timer);
    }

    /// Moves up to `count` entries of an occupied bucket to `into`. Returns how many are left.
    pub(super) fn pop(&mut self, id: BucketId, count: usize, into: &mut Vec<u32>) -> usize {
        let (level, index) = (&mut self.levels[id.level()], id.index());
        let entries = &mut level.bucket(index).entries;
        self.chunks.pop(entries, count, into);
        let left = entries.len();
        if left == 0 {
            level.occupied[index / 64] &= !(1 << (index % 64));
            if level.occupied[index / 64] == 0 {
                level.occupied_words &= !(1 << (index / 64));
            }
            self.occupied_buckets -= 1;
        }
        left
    }

    /// The bucket with the least minimum deadline, and that deadline. Levels overlap in time, so
    /// it can be the first of any of them.
    pub(super) fn first(&mut self, generation: usize, position: u64) -> Option<(u64, BucketId)> {
        let levels = self.levels.iter_mut().enumerate();
        let firsts =
            levels.filter(|(_, level)| level.occupied_words != 0).map(|(number, level)| {
                let start = (position >> (number as u32 * LEVEL_BITS)) % RING;
                let index = level.first_from(start as usize);
                (level.bucket(index).min_deadline, BucketId::new(generation, number, index))
            });
        firsts.min()
    }
}
