//! Storage for the buckets: many stacks of timer ids that share one pool of chunks.
//!
//! A vector for each bucket would copy millions of ids in one step as it grew, and would leave
//! thousands of small blocks that the allocator keeps after a burst.

use crate::os;

/// How many ids a chunk holds.
pub(super) const CHUNK: usize = 64;
/// How many chunks are allocated at a time.
const BLOCK: usize = 256;

/// One stack. Only its top chunk can be part full.
#[derive(Clone, Copy, Default)]
pub(super) struct Stack {
    top: u32,
    len: usize,
}

impl Stack {
    pub(super) fn len(&self) -> usize {
        self.len
    }
}

struct Chunk {
    ids: [u32; CHUNK],
    /// The next chunk down its stack, or along the free list.
    below: u32,
}

#[derive(Default)]
pub(super) struct Chunks {
    blocks: Vec<Vec<Chunk>>,
    free: Option<u32>,
    /// How many ids all stacks hold.
    len: usize,
}

impl Chunks {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// How many ids there is room for, beyond the first block.
    pub(super) fn extra_capacity(&self) -> usize {
        self.blocks.len().saturating_sub(1) * BLOCK * CHUNK
    }

    #[inline]
    pub(super) fn push(&mut self, stack: &mut Stack, id: u32) {
        if stack.len.is_multiple_of(CHUNK) {
            stack.top = self.allocate(stack.top);
        }
        self.chunk(stack.top).ids[stack.len % CHUNK] = id;
        stack.len += 1;
        self.len += 1;
    }

    /// The top of a stack that is not empty.
    pub(super) fn peek(&mut self, stack: Stack) -> u32 {
        self.chunk(stack.top).ids[(stack.len - 1) % CHUNK]
    }

    /// Moves the top `count` ids of a stack, or all if it has fewer, to `into`.
    pub(super) fn pop(&mut self, stack: &mut Stack, count: usize, into: &mut Vec<u32>) {
        let keep = stack.len.saturating_sub(count);
        while stack.len > keep {
            let end = (stack.len - 1) % CHUNK + 1;
            let start = end.saturating_sub(stack.len - keep);
            let (top, next_free) = (stack.top, self.free.unwrap_or(stack.top));
            let chunk = self.chunk(top);
            into.extend(chunk.ids[start..end].iter().rev());
            if start == 0 {
                // The last chunk of the free list points at itself.
                stack.top = std::mem::replace(&mut chunk.below, next_free);
                self.free = Some(top);
            }
            stack.len -= end - start;
            self.len -= end - start;
        }
    }

    /// Frees one block, once every stack is empty. Returns `false` if none was left.
    pub(super) fn free_block(&mut self) -> bool {
        self.blocks.pop().map(os::discard).is_some()
    }

    fn allocate(&mut self, below: u32) -> u32 {
        if let Some(index) = self.free {
            let next = std::mem::replace(&mut self.chunk(index).below, below);
            self.free = (next != index).then_some(next);
            return index;
        }
        if self.blocks.last().is_none_or(|block| block.len() == BLOCK) {
            // The first block grows by itself, so that a small wheel stays small.
            let capacity = if self.blocks.is_empty() { 0 } else { BLOCK };
            self.blocks.push(Vec::with_capacity(capacity));
        }
        let last = self.blocks.len() - 1;
        let index = last * BLOCK + self.blocks[last].len();
        self.blocks[last].push(Chunk { ids: [0; CHUNK], below });
        u32::try_from(index).expect("a wheel holds fewer than 2^32 chunks")
    }

    fn chunk(&mut self, index: u32) -> &mut Chunk {
        &mut self.blocks[index as usize / BLOCK][index as usize % BLOCK]
    }
}

impl Drop for Chunks {
    fn drop(&mut self) {
        self.blocks.drain(..).for_each(os::discard);
    }
}
