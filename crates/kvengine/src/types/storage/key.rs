//! An owned byte string of 16 bytes, which holds short keys inline.

use std::ops::Deref;

const INLINE_LEN_MAX: usize = 14;

#[derive(Clone)]
pub enum Key {
    Inline(u8, [u8; INLINE_LEN_MAX]),
    /// Boxed twice, because a slice's own pointer would fill all 16 bytes.
    Heap(Box<Box<[u8]>>),
}

impl From<&[u8]> for Key {
    #[inline]
    fn from(key: &[u8]) -> Self {
        let mut bytes = [0; INLINE_LEN_MAX];
        let Some(prefix) = bytes.get_mut(..key.len()) else {
            return Self::Heap(Box::new(key.into()));
        };
        copy(prefix, key);
        Self::Inline(key.len() as u8, bytes)
    }
}

impl Deref for Key {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Self::Heap(bytes) => bytes,
        }
    }
}

/// `a == b`, sparing short keys the call to `memcmp`.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends_match<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            0 => true,
            1..4 => ends_match::<1>(a, b) && a[a.len() / 2] == b[a.len() / 2],
            4..8 => ends_match::<4>(a, b),
            8..=16 => ends_match::<8>(a, b),
            _ => a == b,
        }
}

/// `to.copy_from_slice(from)`, sparing short keys the call to `memcpy`.
#[inline(always)]
pub fn copy(to: &mut [u8], from: &[u8]) {
    #[inline(always)]
    fn copy_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..][..N].copy_from_slice(&from[last..]);
    }
    match from.len() {
        0 => {}
        1 => to[0] = from[0],
        2..4 => copy_ends::<2>(to, from),
        4..8 => copy_ends::<4>(to, from),
        8..=16 => copy_ends::<8>(to, from),
        _ => to.copy_from_slice(from),
    }
}

/// `a < b`, sparing short keys of one length the call to `memcmp`.
#[inline(always)]
pub fn sorts_before(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends(bytes: &[u8]) -> Option<u64> {
        let word = |bytes: &[u8; 4]| u64::from(u32::from_be_bytes(*bytes));
        Some(word(bytes.first_chunk()?) << 32 | word(bytes.last_chunk()?))
    }
    if a.len() == b.len() && (4..=8).contains(&a.len()) { ends(a) < ends(b) } else { a < b }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn short_cuts_agree_with_slices(a in "[ab]{0,10}", b in "[ab]{0,10}") {
        for b in [&b, &b[..b.len().min(a.len())]] {
            assert_eq!(sorts_before(a.as_bytes(), b.as_bytes()), *a < *b);
            let mut copied = vec![0; b.len()];
            copy(&mut copied, b.as_bytes());
            assert_eq!(copied, b.as_bytes());
            assert_eq!(same(a.as_bytes(), b.as_bytes()), a == b);
        }
    }
}
