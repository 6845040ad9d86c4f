//! A key's hash, and which of its bits pick what.
//!
//! | Bits of the spread hash | Pick |
//! |-|-|
//! | 0 to 31, and 57 to 63 | the bucket and its tag, in hashbrown |
//! | 32 to 37 | the shard |
//! | 40 to 55 | the part of the shard's table |

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};

pub(super) const SHARDS: usize = 64;
pub(super) const PARTS: usize = 64;

/// It has 32 bits, so that a timer that holds it fits the smallest slot. Even among a billion keys,
/// most have a hash of their own.
#[derive(Clone, Copy)]
pub(super) struct KeyHash(u32);

impl KeyHash {
    #[inline]
    pub(super) fn of<Q: Hash + ?Sized>(key: &Q, hasher: &RandomState) -> Self {
        let mut state = KeyHasher { hasher, only_word: None, stream: None };
        key.hash(&mut state);
        Self(state.finish() as u32)
    }

    /// The hash as hashbrown takes it. The factor is 2^64 over the golden ratio.
    #[inline]
    pub(super) fn spread(self) -> u64 {
        u64::from(self.0).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    #[inline]
    pub(super) fn shard(self) -> usize {
        (self.spread() >> 32) as usize % SHARDS
    }

    /// The parts get unequal shares of the keys: the last has twice that of the first.
    ///
    /// A part's buckets double when it is full, which leaves it half empty. Equal parts would all do
    /// so at the same time. These take turns, so the memory for each key is about the same at any
    /// length.
    #[inline]
    pub(super) fn part(self) -> usize {
        // `x` is a fraction of `ONE`. The curve x (4 - x) / 3 rises from 0 to 1, and its slope halves.
        const ONE: u64 = 1 << 16;
        let x = (self.spread() >> 40) % ONE;
        (x * (4 * ONE - x) / (3 * ONE * ONE / PARTS as u64)) as usize
    }
}

/// Hashes with a `RandomState`, but sends a key that is a single integer to `hash_word`.
struct KeyHasher<'a> {
    hasher: &'a RandomState,
    /// What has been written, for as long as that is one integer.
    only_word: Option<u64>,
    stream: Option<DefaultHasher>,
}

impl Hasher for KeyHasher<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let stream = self.stream.get_or_insert_with(|| self.hasher.build_hasher());
        if let Some(word) = self.only_word.take() {
            stream.write_u64(word);
        }
        stream.write(bytes);
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        if self.only_word.is_none() && self.stream.is_none() {
            self.only_word = Some(word);
        } else {
            self.write(&word.to_ne_bytes());
        }
    }

    #[inline]
    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    #[inline]
    fn finish(&self) -> u64 {
        match &self.stream {
            Some(stream) => stream.finish(),
            None => hash_word(self.hasher, self.only_word.unwrap_or(0)),
        }
    }
}

/// Compiled in this crate, where it is the hasher's only user, this is specialised for eight bytes.
/// Beside a program's other hash maps it would not be, and a call of the map would cost 8% more.
#[inline(never)]
fn hash_word(hasher: &RandomState, word: u64) -> u64 {
    hasher.hash_one(word)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn distinct_hashes<K: Hash>(key: impl Fn(u32) -> K) -> usize {
        let hasher = RandomState::new();
        (0..1000).map(|n| KeyHash::of(&key(n), &hasher).0).collect::<HashSet<_>>().len()
    }

    #[test]
    fn every_field_of_a_key_counts() {
        // A thousand hashes of 32 bits may have one collision by chance, but not ten.
        let counts = [
            distinct_hashes(|n| n),
            distinct_hashes(|n| u64::from(n) << 32),
            distinct_hashes(|n| (n, 0_u64)),
            distinct_hashes(|n| (0_u64, n)),
            distinct_hashes(|n| (n, "text")),
            distinct_hashes(|n| ("text", n)),
            distinct_hashes(|n| vec![n]),
            distinct_hashes(|n| n.to_string()),
        ];
        assert!(counts.iter().all(|&count| count > 990), "{counts:?}");
    }
}
