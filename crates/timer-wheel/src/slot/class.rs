//! The sizes that slots come in.

use std::alloc::Layout;

use super::Header;

/// The room behind the header, in each class.
const ROOMS: [usize; 8] = [8, 16, 32, 64, 96, 224, 352, 608];

pub(crate) const CLASSES: usize = ROOMS.len();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Class(u8);

impl Class {
    pub(crate) const SMALLEST: Self = Self(0);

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
            && self.slot_bytes().is_multiple_of(value.align())
            && size_of::<Header>().is_multiple_of(value.align())
    }

    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) const fn slot_bytes(self) -> usize {
        size_of::<Header>() + ROOMS[self.index()]
    }
}
