//! Short byte strings held as numbers, which spares the calls to `memcpy` that a write is full of.

pub const SHORT_LEN_MAX: usize = size_of::<u128>();

/// Up to 16 bytes as a number, from two loads that may overlap.
#[inline(always)]
pub fn little_endian(bytes: &[u8]) -> u128 {
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let [first, last] = [first, last].map(|word| u128::from(u64::from_le_bytes(*word)));
        first | last << (8 * (bytes.len() - 8))
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let [first, last] = [first, last].map(|word| u64::from(u32::from_le_bytes(*word)));
        (first | last << (8 * (bytes.len() - 4))).into()
    } else {
        super::row::decode_number(bytes).into()
    }
}

/// `out.extend_from_slice(bytes)`.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    match *bytes {
        [byte] => out.push(byte),
        _ if bytes.len() <= SHORT_LEN_MAX => {
            let end = out.len() + bytes.len();
            out.extend_from_slice(&little_endian(bytes).to_le_bytes());
            out.truncate(end);
        }
        _ => out.extend_from_slice(bytes),
    }
}
