//! The sizes that slots come in.

use std::alloc::Layout;

use crate::slot::Header;

/// The room behind the header, in each class.
const ROOMS: [usize; 8] = [8, 16, 32, 64, 96, 224, 352, 608];

pub(super) const CLASSES: usize = ROOMS.len();

#[cfg_attr(scheduled_pool_loom, expect(dead_code))]
pub(crate) const SMALLEST_SLOT: usize = Class(0).slot_bytes();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Class(u8);

impl Class {
    /// The smallest class that can hold either of two values.
    pub(crate) const fn fitting(a: Layout, b: Layout) -> Option<Self> {
        let mut class = Self(0);
        while class.index() < CLASSES {
            if class.holds(a) && class.holds(b) {
                return Some(class);
            }
            class.0 += 1;
        }
        None
    }

    const fn holds(self, value: Layout) -> bool {
        value.size() <= ROOMS[self.index()]
            && self.slot_bytes() % value.align() == 0
            && size_of::<Header>() % value.align() == 0
    }

    pub(super) const fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) const fn slot_bytes(self) -> usize {
        size_of::<Header>() + ROOMS[self.index()]
    }
}
