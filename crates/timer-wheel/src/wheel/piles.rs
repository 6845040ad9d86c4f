//! Storage for the buckets: many stacks that share one pool of chunks.
//!
//! A vector for each bucket would copy itself as it grew, and leave thousands of small blocks that
//! the allocator keeps after a burst.

use crate::os;

const CHUNK_IDS: usize = 63;
const BLOCK_CHUNKS: usize = 256;

/// One stack. Only its top chunk can be part full.
#[derive(Clone, Copy, Default)]
pub(super) struct Pile {
    top: u32,
    in_top: u32,
    len: usize,
}

impl Pile {
    pub(super) fn len(&self) -> usize {
        self.len
    }
}

struct Chunk<Id> {
    ids: [Id; CHUNK_IDS],
    /// The next chunk down its pile, or along the spare list.
    below: u32,
}

pub(super) struct Piles<Id> {
    blocks: Vec<Vec<Chunk<Id>>>,
    spare: u32,
    spare_count: usize,
    len: usize,
}

impl<Id: Copy> Piles<Id> {
    pub(super) fn new() -> Self {
        Self { blocks: Vec::new(), spare: 0, spare_count: 0, len: 0 }
    }

    /// How many ids all piles hold.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// How many more ids the spare chunks could hold.
    pub(super) fn spare_capacity(&self) -> usize {
        self.spare_count * CHUNK_IDS
    }

    #[inline]
    pub(super) fn push(&mut self, pile: &mut Pile, id: Id) {
        if pile.len == 0 || pile.in_top as usize == CHUNK_IDS {
            let index = self.take_chunk(id);
            self.chunk(index).below = pile.top;
            (pile.top, pile.in_top) = (index, 0);
        }
        self.chunk(pile.top).ids[pile.in_top as usize] = id;
        pile.in_top += 1;
        pile.len += 1;
        self.len += 1;
    }

    #[inline]
    pub(super) fn pop(&mut self, pile: &mut Pile) -> Option<Id> {
        let id = (pile.len > 0).then(|| self.chunk(pile.top).ids[pile.in_top as usize - 1])?;
        self.shorten(pile, 1);
        Some(id)
    }

    /// Pops what is in the top chunk of a pile that is not empty.
    pub(super) fn pop_chunk(&mut self, pile: &mut Pile, into: &mut Vec<Id>) {
        into.extend(self.chunk(pile.top).ids[..pile.in_top as usize].iter().rev());
        self.shorten(pile, pile.in_top);
    }

    #[inline]
    fn shorten(&mut self, pile: &mut Pile, by: u32) {
        pile.in_top -= by;
        pile.len -= by as usize;
        self.len -= by as usize;
        if pile.in_top == 0 {
            let (index, spare) = (pile.top, self.spare);
            pile.top = std::mem::replace(&mut self.chunk(index).below, spare);
            pile.in_top = CHUNK_IDS as u32;
            self.spare = index;
            self.spare_count += 1;
        }
    }

    fn take_chunk(&mut self, filler: Id) -> u32 {
        if self.spare_count > 0 {
            let index = self.spare;
            self.spare = self.chunk(index).below;
            self.spare_count -= 1;
            return index;
        }
        if self.blocks.last().is_none_or(|block| block.len() == BLOCK_CHUNKS) {
            // The first block grows by itself, so that a small wheel stays small.
            let capacity = if self.blocks.is_empty() { 0 } else { BLOCK_CHUNKS };
            self.blocks.push(Vec::with_capacity(capacity));
        }
        let last = self.blocks.len() - 1;
        let index = last * BLOCK_CHUNKS + self.blocks[last].len();
        self.blocks[last].push(Chunk { ids: [filler; CHUNK_IDS], below: 0 });
        u32::try_from(index).expect("a wheel holds fewer than 2^32 chunks")
    }

    #[inline]
    fn chunk(&mut self, index: u32) -> &mut Chunk<Id> {
        &mut self.blocks[index as usize / BLOCK_CHUNKS][index as usize % BLOCK_CHUNKS]
    }
}

impl<Id> Drop for Piles<Id> {
    fn drop(&mut self) {
        self.blocks.drain(..).for_each(os::discard);
    }
}
