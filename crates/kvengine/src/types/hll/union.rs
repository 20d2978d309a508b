//! The maximum of packed registers, taken without unpacking them.
//!
//! Six bytes hold eight registers. Read as three 16-bit lanes, they have six of those within a lane
//! each; read from an odd byte, the other two. A register's maximum is that of its masked lanes.

use super::dense::DENSE_LEN;
use crate::types::storage::prefetch_lines;

/// A whole number of periods and of the widest vectors, so that no loop has a scalar remainder.
const LANES: usize = 768;
const BLOCK_LEN: usize = 2 * LANES;
const _: () = assert!(DENSE_LEN.is_multiple_of(BLOCK_LEN));

/// One register's bits in each lane, if it has one.
type Masks = [u16; LANES];

const fn masks(period: [u16; 3]) -> Masks {
    let (mut masks, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        masks[lane] = period[lane % 3];
        lane += 1;
    }
    masks
}

static WITHIN: [Masks; 2] = [masks([63, 63 << 2, 63 << 4]), masks([63 << 6, 63 << 8, 63 << 10])];
static FROM_NEXT_BYTE: [Masks; 1] = [masks([63 << 4, 63 << 6, 0])];
static FROM_BYTE_BEFORE: [Masks; 1] = [masks([0, 63 << 4, 63 << 6])];

/// Raises each of `ours` to the highest of `theirs`, which are as long.
#[inline(always)]
pub fn raise_all<const N: usize>(ours: &mut [u8], theirs: [&[u8]; N]) {
    // In blocks, so that the second reading finds them in the first cache.
    for start in (0..DENSE_LEN).step_by(BLOCK_LEN) {
        raise_masked(ours, theirs, start, &WITHIN);
        theirs.iter().for_each(|bytes| prefetch_lines::<8>(&bytes[start + BLOCK_LEN..]));
        let (odd, masks) =
            if start == 0 { (1, &FROM_NEXT_BYTE) } else { (start - 1, &FROM_BYTE_BEFORE) };
        raise_masked(ours, theirs, odd, masks);
    }
}

#[inline(always)]
fn raise_masked<const N: usize, const M: usize>(
    ours: &mut [u8],
    theirs: [&[u8]; N],
    start: usize,
    masks: &[Masks; M],
) {
    let ours = ours[start..][..BLOCK_LEN].as_chunks_mut().0;
    let mut blocks = [&[[0; 2]; LANES]; N];
    for (lanes, bytes) in blocks.iter_mut().zip(theirs) {
        *lanes = bytes[start..].as_chunks().0.first_chunk().expect("they are as long");
    }
    for at in 0..LANES {
        let lane = u16::from_le_bytes(ours[at]);
        let mut raised = lane;
        for masks in masks {
            let mut highest = lane & masks[at];
            for lanes in blocks {
                highest = highest.max(u16::from_le_bytes(lanes[at]) & masks[at]);
            }
            raised = raised & !masks[at] | highest;
        }
        ours[at] = raised.to_le_bytes();
    }
}
