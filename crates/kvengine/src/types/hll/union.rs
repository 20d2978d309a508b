//! The maximum of packed registers, taken without unpacking them.
//!
//! Six bytes hold eight registers. Read as three 16-bit lanes, they have six of those within a lane
//! each; read from one byte later, the other two. A register's maximum is that of its masked lanes.

/// A whole number of periods, and of the widest vectors.
const LANES: usize = 768;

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
static STRADDLING: [Masks; 1] = [masks([63 << 4, 63 << 6, 0])];

/// Raises each of `ours` to the highest of `theirs`, which are as long.
#[inline(always)]
pub fn raise_all<const N: usize>(ours: &mut [u8], mut theirs: [&[u8]; N]) {
    raise_masked(ours, theirs, &WITHIN);
    theirs.iter_mut().for_each(|bytes| *bytes = &bytes[1..]);
    raise_masked(&mut ours[1..], theirs, &STRADDLING);
}

#[inline(always)]
fn raise_masked<const N: usize, const M: usize>(
    ours: &mut [u8],
    theirs: [&[u8]; N],
    masks: &[Masks; M],
) {
    for (block, ours) in ours.as_chunks_mut().0.chunks_mut(LANES).enumerate() {
        let len = ours.len().min(LANES);
        let mut blocks: [&[[u8; 2]]; N] = [&[]; N];
        for (lanes, bytes) in blocks.iter_mut().zip(theirs) {
            *lanes = &bytes.as_chunks().0[block * LANES..][..len];
        }
        for at in 0..len {
            let mut lane = u16::from_le_bytes(ours[at]);
            for masks in masks {
                let mut highest = lane & masks[at];
                for lanes in blocks {
                    highest = highest.max(u16::from_le_bytes(lanes[at]) & masks[at]);
                }
                lane = lane & !masks[at] | highest;
            }
            ours[at] = lane.to_le_bytes();
        }
    }
}
