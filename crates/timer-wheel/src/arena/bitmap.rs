//! A set of slots that any thread adds to without waiting, and that is emptied a group at a time.
//!
//! Each word of `groups` has a bit in `summary`. A setter works upwards and a taker downwards:
//!
//! ```text
//! setter: write the lower level;  fence;  set the upper bit, unless it is set already
//! taker:  clear the upper bit;    fence;  read the lower level
//! ```
//!
//! Of the two fences one comes first. If the setter's does, the taker sees the write. If the
//! taker's does, the setter sees the bit cleared and sets it again. Every setter checks every
//! level for itself, so one that is frozen half way hides nothing that another has set.

use std::array;

use crate::sync::{AtomicU64, GROUP, MAX_GROUPS, Ordering, fence_after_rmw};

/// The bits of a group with every slot in it.
pub(super) const WHOLE_GROUP: u64 = u64::MAX >> (64 - GROUP);

#[repr(C, align(64))]
pub(crate) struct Bitmap {
    summary: [AtomicU64; MAX_GROUPS.div_ceil(64)],
    groups: [AtomicU64; MAX_GROUPS],
}

impl Bitmap {
    /// A bitmap that holds the first `groups` groups.
    pub(super) fn with_groups(groups: usize) -> Self {
        let summarise = |word: usize| match groups.saturating_sub(word * 64) {
            count @ 0..64 => (1 << count) - 1,
            _ => u64::MAX,
        };
        let fill = |group| if group < groups { WHOLE_GROUP } else { 0 };
        Self {
            summary: array::from_fn(|word| AtomicU64::new(summarise(word))),
            groups: array::from_fn(|group| AtomicU64::new(fill(group))),
        }
    }

    /// Adds slots of one group. Whatever the taker is to see must come before a fence, unless one
    /// of `slots` is sure to be missing.
    #[inline]
    pub(crate) fn set(&self, group: usize, slots: u64) {
        raise(&self.groups[group], slots);
        raise(&self.summary[group / 64], 1 << (group % 64));
    }

    /// Empties the lowest groups until about `wanted` slots have been taken, or none are left.
    /// Shows `taken` each group with its slots, and so calls it at most `wanted` times.
    pub(super) fn take_some(&self, mut wanted: usize, taken: &mut impl FnMut(usize, u64)) {
        for (word, summary) in self.summary.iter().enumerate() {
            let (mut chosen, mut expected) = (0, 0);
            for bit in Ones(summary.load(Ordering::Relaxed)) {
                if expected >= wanted {
                    break;
                }
                chosen |= 1 << bit;
                expected += self.get(word * 64 + bit).count_ones().max(1) as usize;
            }
            if chosen != 0 {
                summary.fetch_and(!chosen, Ordering::Relaxed);
                fence_after_rmw();
                self.take_groups(word, chosen, &mut |group, slots| {
                    wanted = wanted.saturating_sub(slots.count_ones() as usize);
                    taken(group, slots);
                });
            }
        }
    }

    #[inline]
    fn take_groups(&self, word: usize, chosen: u64, taken: &mut impl FnMut(usize, u64)) {
        for group in Ones(chosen).map(|bit| word * 64 + bit) {
            match take(&self.groups[group]) {
                0 => {}
                slots => taken(group, slots),
            }
        }
    }

    /// Empties the bitmap, showing `visit` each group with its slots.
    pub(super) fn drain(&self, mut visit: impl FnMut(usize, u64)) {
        for (word, summary) in self.summary.iter().enumerate() {
            self.take_groups(word, take(summary), &mut visit);
        }
    }

    /// Empties a group if every slot is in it.
    pub(super) fn take_whole(&self, group: usize) -> bool {
        // Unmodelled: it orders the slots' last use before their memory goes, which loom cannot
        // see.
        let (acquire, relaxed) = (Ordering::Acquire, Ordering::Relaxed);
        self.get(group) == WHOLE_GROUP
            && self.groups[group].compare_exchange(WHOLE_GROUP, 0, acquire, relaxed).is_ok()
    }

    pub(super) fn get(&self, group: usize) -> u64 {
        self.groups[group].load(Ordering::Relaxed)
    }
}

/// The setter's step on one level. Skipping the write keeps a busy word shared between callers.
#[inline]
pub(crate) fn raise(word: &AtomicU64, bits: u64) {
    if word.load(Ordering::Relaxed) & bits != bits {
        word.fetch_or(bits, Ordering::Release);
    }
    // Also when another thread set the bits: the level above must not be read before this one.
    fence_after_rmw();
}

/// The taker's step on one level.
#[inline]
pub(crate) fn take(word: &AtomicU64) -> u64 {
    if word.load(Ordering::Relaxed) == 0 {
        return 0;
    }
    // Unmodelled: the fence implies it, but on x86 and to ThreadSanitizer that is no fence.
    let bits = word.swap(0, Ordering::Acquire);
    fence_after_rmw();
    bits
}

/// The positions of the set bits, lowest first.
pub(super) struct Ones(pub(super) u64);

impl Iterator for Ones {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 ^= 1 << lowest;
        Some(lowest as usize)
    }
}

impl DoubleEndedIterator for Ones {
    #[inline]
    fn next_back(&mut self) -> Option<usize> {
        let highest = self.0.checked_ilog2()?;
        self.0 ^= 1 << highest;
        Some(highest as usize)
    }
}
