//! The containers and helpers that the public types are built from.

pub mod bucket;
pub mod entry;
mod hasher;
pub mod ints;
pub mod key;
pub mod map;
mod pairs;
pub mod segmented;
pub mod spiral;

use std::fmt;

pub use self::hasher::{Hasher, glance, hash};

/// A collection this short is likely to be in the cache, so prefetching would only cost.
pub const CACHED_LEN_MAX: usize = 16_384;

/// Rounds up to a size that allocators hand out anyway: multiples of 16, then
/// four sizes to each doubling. The slack is room to grow for nothing.
#[inline]
pub fn size_class(bytes: usize) -> usize {
    let step = (bytes.next_power_of_two() / 8).max(16);
    (bytes + step - 1) & !(step - 1)
}

/// Whether a block has emptied enough to move. The margin stops a collection
/// near the edge of a size class from moving at every change.
#[inline]
pub fn is_oversized(capacity: usize, used: usize) -> bool {
    capacity > used + used / 2 + 32
}

/// Starts loading the cache line that holds `target`.
#[inline]
pub fn prefetch<T>(target: &T) {
    prefetch_address(std::ptr::from_ref(target).cast());
}

/// Starts loading up to `LINES` cache lines of `bytes`, with no branch on how many.
#[inline]
pub fn prefetch_lines<const LINES: usize>(bytes: &[u8]) {
    let last = bytes.len().saturating_sub(1);
    (0..LINES).for_each(|line| prefetch_address(bytes.as_ptr().wrapping_add(last.min(64 * line))));
}

#[inline]
fn prefetch_address(target: *const u8) {
    #[cfg(target_arch = "x86_64")]
    #[expect(unsafe_code)]
    // SAFETY: every x86-64 processor has SSE, and a prefetch of any address is harmless.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(target.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = target;
}

/// Runs a loop compiled for the widest vectors that this processor has.
/// Whatever it calls must be inlined to gain from them.
macro_rules! vectorized {
    ($body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), _ => $body)
    };
}
pub(super) use vectorized;

/// Shows bytes as a quoted string in `Debug` output.
pub struct Quoted<T>(pub T);

impl<T: AsRef<[u8]>> fmt::Debug for Quoted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.as_ref().escape_ascii())
    }
}

/// Changes the length of a slice that keeps no spare room.
#[inline(never)]
pub fn edit<I, T>(items: &mut Box<[I]>, change: impl FnOnce(&mut Vec<I>) -> T) -> T {
    let mut growable = std::mem::take(items).into_vec();
    let result = change(&mut growable);
    *items = growable.into();
    result
}

/// A copy of exactly `len` items: cut short, or padded with zeros.
pub fn resized<T: Copy + Default>(items: &[T], len: usize) -> Box<[T]> {
    let mut copy = Vec::with_capacity(len);
    copy.extend_from_slice(&items[..len.min(items.len())]);
    copy.resize(len, T::default());
    copy.into()
}
