//! Storage for the buckets: many stacks that share one pool of chunks.
//!
//! A vector for each bucket would copy itself as it grew, and leave thousands of small blocks that
//! the allocator keeps after a burst.

use crate::os;

const CHUNK_IDS: usize = 31;
const BLOCK_CHUNKS: usize = 512;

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

    /// The ids in the pile's top chunk, newest last. Empty only if the pile is.
    pub(super) fn top(&mut self, pile: &Pile) -> &[Id] {
        match pile.len {
            0 => &[],
            _ => &self.chunk(pile.top).ids[..pile.in_top as usize],
        }
    }

    #[inline]
    pub(super) fn pop(&mut self, pile: &mut Pile) -> Option<Id> {
        pile.len = pile.len.checked_sub(1)?;
        pile.in_top -= 1;
        self.len -= 1;
        let (index, spare) = (pile.top, self.spare);
        let chunk = self.chunk(index);
        let id = chunk.ids[pile.in_top as usize];
        if pile.in_top == 0 {
            (pile.top, pile.in_top) = (chunk.below, CHUNK_IDS as u32);
            chunk.below = spare;
            self.spare = index;
            self.spare_count += 1;
        }
        Some(id)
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
