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

use std::{array, iter};

use crate::sync::{AtomicU64, GROUP, MAX_GROUPS, Ordering, fence_after_rmw};

/// The bits of a group with every slot in it.
pub(super) const WHOLE_GROUP: u64 = u64::MAX >> (64 - GROUP);

#[repr(C, align(64))]
pub(super) struct Bitmap {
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

    /// Adds slots of one group. Whatever the taker is to see must come before a fence, or be the
    /// reason that one of `slots` is still missing.
    #[inline]
    pub(super) fn set(&self, group: usize, slots: u64) {
        raise(&self.groups[group], slots);
        raise(&self.summary[group / 64], 1 << (group % 64));
    }

    /// Empties the lowest group that holds anything, and returns it with its slots.
    pub(super) fn take_first(&self) -> Option<(usize, u64)> {
        for (word, summary) in self.summary.iter().enumerate() {
            for bit in ones(summary.load(Ordering::Relaxed)) {
                summary.fetch_and(!(1 << bit), Ordering::AcqRel);
                fence_after_rmw();
                match take(&self.groups[word * 64 + bit]) {
                    0 => {}
                    slots => return Some((word * 64 + bit, slots)),
                }
            }
        }
        None
    }

    /// Empties the bitmap, showing `visit` each group with its slots.
    pub(super) fn drain(&self, mut visit: impl FnMut(usize, u64)) {
        for (word, summary) in self.summary.iter().enumerate() {
            for bit in ones(take(summary)) {
                visit(word * 64 + bit, take(&self.groups[word * 64 + bit]));
            }
        }
    }

    /// Empties a group if every slot is in it.
    pub(super) fn take_whole(&self, group: usize) -> bool {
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
    if word.load(Ordering::Acquire) & bits != bits {
        word.fetch_or(bits, Ordering::AcqRel);
        fence_after_rmw();
    }
}

/// The taker's step on one level.
#[inline]
pub(crate) fn take(word: &AtomicU64) -> u64 {
    if word.load(Ordering::Relaxed) == 0 {
        return 0;
    }
    let bits = word.swap(0, Ordering::AcqRel);
    fence_after_rmw();
    bits
}

/// The positions of the set bits, lowest first.
#[inline]
pub(super) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
