//! Registered memory for small buffers, which share blocks so as not to take a region each.

use std::sync::{Arc, Mutex, Weak};

use super::block::Block;
use crate::error::Result;
use crate::raw;
use crate::safe::lock;

/// The sizes of cells double from the one to the other.
const SMALLEST: usize = 64;
pub(super) const LARGEST: usize = 4096;
const SIZES: usize = (LARGEST / SMALLEST).ilog2() as usize + 1;
const BLOCK_BYTES: usize = 64 << 10;

/// A block, which may have gone, and an offset in it.
type Cell = (Weak<Block>, usize);

/// A block is cut into cells of one size, and is freed with the last buffer in it.
#[derive(Default)]
pub(in crate::safe) struct Heap {
    /// For each size, the cells that no buffer has.
    vacant: Mutex<[Vec<Cell>; SIZES]>,
}

impl Heap {
    /// Takes a cell of at least `capacity` bytes, which are zero. Gives its block and its offset.
    pub fn take(&self, nic: &Arc<raw::Nic>, capacity: usize) -> Result<(Arc<Block>, usize)> {
        let size = size_for(capacity);
        if let Some((block, offset)) = self.reuse(size) {
            // SAFETY: the cell is that long, and neither a buffer nor the card has it.
            unsafe { block.at(offset).write_bytes(0, capacity) };
            return Ok((block, offset));
        }
        let block = Arc::new(Block::new(nic, BLOCK_BYTES)?);
        let others = (0..BLOCK_BYTES).step_by(SMALLEST << size).skip(1).rev();
        lock(&self.vacant)[size].extend(others.map(|offset| (Arc::downgrade(&block), offset)));
        Ok((block, 0))
    }

    /// Takes back the cell of a buffer that the program has dropped.
    pub fn give_back(&self, block: &Arc<Block>, offset: usize, capacity: usize) {
        lock(&self.vacant)[size_for(capacity)].push((Arc::downgrade(block), offset));
    }

    fn reuse(&self, size: usize) -> Option<(Arc<Block>, usize)> {
        let vacant = &mut lock(&self.vacant)[size];
        let mut cells = std::iter::from_fn(|| vacant.pop());
        cells.find_map(|(block, offset)| Some((block.upgrade()?, offset)))
    }
}

fn size_for(capacity: usize) -> usize {
    capacity.div_ceil(SMALLEST).next_power_of_two().ilog2() as usize
}
