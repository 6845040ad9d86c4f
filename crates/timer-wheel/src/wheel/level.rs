//! One ring of buckets, with a bitmap so that empty time costs nothing.

use super::piles::Pile;

pub(super) const LEVEL_BITS: u32 = 10;
pub(super) const BUCKETS: usize = 1 << LEVEL_BITS;

#[derive(Clone, Copy)]
pub(super) struct Bucket {
    pub(super) pile: Pile,
    /// No timer that relies on a hint in this bucket is due before this.
    pub(super) earliest: u64,
}

impl Default for Bucket {
    fn default() -> Self {
        Self { pile: Pile::default(), earliest: u64::MAX }
    }
}

#[derive(Default)]
pub(super) struct Level {
    /// Empty until the level is first used.
    buckets: Vec<Bucket>,
    occupied: [u64; BUCKETS / 64],
    occupied_words: u64,
}

impl Level {
    /// The bucket at `index`, which counts as occupied until it is taken.
    #[inline]
    pub(super) fn occupy(&mut self, index: usize) -> &mut Bucket {
        if self.buckets.is_empty() {
            self.buckets.resize(BUCKETS, Bucket::default());
        }
        self.occupied[index / 64] |= 1 << (index % 64);
        self.occupied_words |= 1 << (index / 64);
        &mut self.buckets[index]
    }

    pub(super) fn take(&mut self, index: usize) -> Bucket {
        self.occupied[index / 64] &= !(1 << (index % 64));
        if self.occupied[index / 64] == 0 {
            self.occupied_words &= !(1 << (index / 64));
        }
        std::mem::take(&mut self.buckets[index])
    }

    /// The index and contents of the first occupied bucket.
    #[inline]
    pub(super) fn first(&self) -> Option<(usize, &Bucket)> {
        let word = self.occupied_words.trailing_zeros() as usize;
        let index = word * 64 + self.occupied.get(word)?.trailing_zeros() as usize;
        Some((index, &self.buckets[index]))
    }
}
