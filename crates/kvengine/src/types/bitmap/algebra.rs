//! Union, intersection and the differences of bitmaps.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Sub, SubAssign};

use super::chunk::{Chunk, merge};
use super::view::View;
use super::{Bitmap, Encoding, add_sorted};

impl Bitmap {
    /// Adds the ones of `other`. The work follows its size.
    pub fn union_with(&mut self, other: &Self) {
        match &other.0 {
            Encoding::Small(ints) => self.union_sorted(&ints.unpacked()),
            Encoding::Large(_) => self.combine(other, Chunk::union_with),
        }
    }

    /// The ones that any of `bitmaps` has. Each chunk of the result is made while it is in the cache.
    pub fn union_of<'a>(bitmaps: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut union, mut parts, mut small) = (Self::new(), Vec::new(), Vec::new());
        for bitmap in bitmaps {
            match &bitmap.0 {
                Encoding::Small(ints) => ints.fold(0, (), |(), offset| small.push(offset)),
                Encoding::Large(chunks) => parts.extend(chunks.iter_from(0)),
            }
        }
        parts.sort_by_key(|(key, _)| *key);
        for same in parts.chunk_by(|a, b| a.0 == b.0) {
            let united = Chunk::union_of(same.iter().map(|(_, chunk)| *chunk));
            union.chunks_mut().update(same[0].0, |chunk| *chunk = united);
        }
        union.settle();
        // This sort merges the runs that are in order already.
        small.sort();
        small.dedup();
        union.union_sorted(&small);
        union
    }

    /// Adds distinct offsets in ascending order.
    pub(super) fn union_sorted(&mut self, offsets: &[u64]) {
        match &mut self.0 {
            _ if offsets.len() <= 4 => self.extend(offsets.iter().copied()),
            Encoding::Small(ints) => *self = Self::from_sorted(&merge(&ints.unpacked(), offsets)),
            Encoding::Large(chunks) => add_sorted(chunks, offsets),
        }
    }

    /// Keeps only the ones that `other` has too.
    pub fn intersect_with(&mut self, other: &Self) {
        match (&mut self.0, &other.0) {
            (Encoding::Small(_), _) => *self = self.filtered(|offset| other.contains(offset)),
            (_, Encoding::Small(_)) => *self = other.filtered(|offset| self.contains(offset)),
            (Encoding::Large(ours), Encoding::Large(theirs)) => {
                for key in ours.iter_from(0).map(|(key, _)| key).collect::<Vec<_>>() {
                    ours.update(key, |chunk| match theirs.get(key) {
                        Some(other) => chunk.intersect_with(other.view()),
                        None => *chunk = Chunk::default(),
                    });
                }
                self.settle();
            }
        }
    }

    /// Clears the ones that `other` has.
    pub fn difference_with(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (Encoding::Small(_), _) => *self = self.filtered(|offset| !other.contains(offset)),
            (_, Encoding::Small(_)) => other.iter().for_each(|offset| _ = self.remove(offset)),
            _ => self.combine(other, Chunk::difference_with),
        }
    }

    /// Flips the bits that `other` has set.
    pub fn symmetric_difference_with(&mut self, other: &Self) {
        match &other.0 {
            Encoding::Small(_) => {
                other.iter().for_each(|offset| _ = self.insert(offset) || self.remove(offset));
            }
            Encoding::Large(_) => self.combine(other, Chunk::symmetric_difference_with),
        }
    }

    /// How many ones the two have in common.
    pub fn intersection_len(&self, other: &Self) -> u64 {
        let probe = |few: &Self, many: &Self| few.iter().filter(|&o| many.contains(o)).count();
        match (&self.0, &other.0) {
            (Encoding::Small(ours), Encoding::Small(theirs)) => ours.common_len(theirs) as u64,
            (Encoding::Small(_), _) => probe(self, other) as u64,
            (_, Encoding::Small(_)) => probe(other, self) as u64,
            (Encoding::Large(ours), Encoding::Large(theirs)) => (ours.iter_from(0))
                .filter_map(|(key, a)| Some(a.view().intersection_len(theirs.get(key)?.view())))
                .map(|len| len as u64)
                .sum(),
        }
    }

    /// Whether `other` has every one.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.intersection_len(other) == self.len()
    }

    fn filtered(&self, keep: impl Fn(u64) -> bool) -> Self {
        Self::from_sorted(&self.iter().filter(|&offset| keep(offset)).collect::<Vec<_>>())
    }

    /// Applies each chunk of a large bitmap to the matching one here.
    fn combine(&mut self, other: &Self, apply: impl Fn(&mut Chunk, View)) {
        if let Encoding::Large(theirs) = &other.0 {
            let ours = self.chunks_mut();
            for (key, other) in theirs.iter_from(0) {
                ours.update(key, |chunk| apply(chunk, other.view()));
            }
            self.settle();
        }
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident, $assign:ident::$assign_method:ident => $with:ident;)*) => {$(
        impl $assign<&Bitmap> for Bitmap {
            fn $assign_method(&mut self, other: &Bitmap) {
                self.$with(other);
            }
        }

        impl $operator for &Bitmap {
            type Output = Bitmap;

            fn $method(self, other: Self) -> Bitmap {
                let mut result = self.clone();
                result.$with(other);
                result
            }
        }
    )*};
}

operators! {
    BitOr::bitor, BitOrAssign::bitor_assign => union_with;
    BitAnd::bitand, BitAndAssign::bitand_assign => intersect_with;
    BitXor::bitxor, BitXorAssign::bitxor_assign => symmetric_difference_with;
    Sub::sub, SubAssign::sub_assign => difference_with;
}
