//! Bitmaps and HyperLogLogs as the store keeps them: long arrays of mostly zero bytes, in blocks.
//!
//! A bitmap's offset `i` is bit `i % 8` of byte `i / 8`; a sketch has a byte for each register.
//! Each block of 512 bytes that is not all zeros is a field of a hash, named by its number in
//! LEB128. Its value is those bytes or, if that is shorter, three for each one that is not zero:
//! the position (`u16`, little-endian) and the byte. So size follows the ones, not the offsets.

use kvengine::Key;

const BLOCK_LEN: usize = 512;
const ENTRY_LEN: usize = 3;

pub struct Block([u8; BLOCK_LEN]);

/// The number of the block that holds a byte of the array, and the byte's position there.
pub fn locate(byte_index: u64) -> (u64, usize) {
    (byte_index / BLOCK_LEN as u64, (byte_index % BLOCK_LEN as u64) as usize)
}

/// The field that holds a block.
pub fn field(number: u64) -> Key {
    Key::default().number(number)
}

/// A stored block's bytes that are not zero, each after its position.
pub fn entries(stored: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let (whole, listed) =
        if stored.len() == BLOCK_LEN { (stored, &[][..]) } else { (&[][..], stored) };
    let listed = listed.as_chunks::<ENTRY_LEN>().0.iter();
    let listed = listed.map(|&[low, high, byte]| (u16::from_le_bytes([low, high]).into(), byte));
    let all = whole.iter().copied().enumerate().chain(listed);
    all.filter(|&(position, byte)| byte != 0 && position < BLOCK_LEN)
}

/// The same, each after its index in the array.
pub fn bytes_in(field: &[u8], stored: &[u8]) -> impl Iterator<Item = (u64, u8)> {
    let first =
        Key::split_number(field).map_or(0, |(number, _)| number).wrapping_mul(BLOCK_LEN as u64);
    entries(stored).map(move |(position, byte)| (first + position as u64, byte))
}

/// The byte at a position of a stored block.
pub fn byte_at(stored: &[u8], position: usize) -> u8 {
    if stored.len() == BLOCK_LEN {
        return stored[position];
    }
    entries(stored).find(|&(listed, _)| listed == position).map_or(0, |(_, byte)| byte)
}

impl Block {
    pub fn decode(stored: &[u8]) -> Self {
        Self(stored.try_into().unwrap_or_else(|_| {
            let mut bytes = [0; BLOCK_LEN];
            entries(stored).for_each(|(position, byte)| bytes[position] = byte);
            bytes
        }))
    }

    /// Replaces a byte with what `edit` makes of it, and says whether that differs.
    pub fn edit(&mut self, position: usize, edit: impl FnOnce(u8) -> u8) -> bool {
        let old = self.0[position];
        self.0[position] = edit(old);
        self.0[position] != old
    }

    /// The stored form, which a block of zeros does not have.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let len = ENTRY_LEN * self.0.iter().filter(|&&byte| byte != 0).count();
        if len > BLOCK_LEN {
            return Some(self.0.to_vec());
        }
        let mut stored = Vec::with_capacity(len);
        for (position, byte) in entries(&self.0) {
            stored.extend([position as u8, (position >> 8) as u8, byte]);
        }
        (len > 0).then_some(stored)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_reads_back_at_every_density_and_takes_the_shorter_form() {
        let mut block = Block::decode(&[]);
        assert_eq!(block.encode(), None);
        for count in 1..=BLOCK_LEN {
            let (position, byte) = (count * 7 % BLOCK_LEN, count as u8 | 1);
            assert!(block.edit(position, |_| byte));
            let stored = block.encode().unwrap();
            assert_eq!(stored.len(), (3 * count).min(BLOCK_LEN));
            assert_eq!((Block::decode(&stored).0, byte_at(&stored, position)), (block.0, byte));
        }
    }
}
