//! Hints that start many cache misses at once, so that they overlap. They change no result.

use smallvec::SmallVec;

use super::{Keyspace, Value};
use crate::{
    store::{Effect, Effects},
    types::{PREFETCH_LEN, Probe, same},
};

impl Keyspace {
    /// Starts loading these keys. Where they differ, it is a step to take before the others.
    #[inline]
    pub fn prefetch_keys(&self, keys: impl Iterator<Item: AsRef<[u8]>>) {
        keys.for_each(|key| self.values.prefetch(key.as_ref()));
    }

    /// Starts loading these fields of hashes, and members of sets and sorted sets, each after its key.
    #[inline]
    pub fn prefetch<K: AsRef<[u8]>, E: AsRef<[u8]>>(&self, targets: impl Iterator<Item = (K, E)>) {
        Probe::follow_all(self.locate(targets).filter_map(|(value, element)| match value {
            Value::Hash(hash) => Some(hash.prefetch(element.as_ref())),
            Value::Set(set) => set.prefetch(element.as_ref()),
            Value::ZSet(zset) => zset.prefetch(element.as_ref()),
            _ => None,
        }));
    }

    /// The same for bits of bitmaps, and registers of HyperLogLogs.
    #[inline]
    pub fn prefetch_offsets<K: AsRef<[u8]>>(&self, targets: impl Iterator<Item = (K, u64)>) {
        self.locate(targets).for_each(|(value, offset)| match value {
            Value::Bitmap(ones) => ones.prefetch(offset),
            Value::BitString(bits) => bits.ones.prefetch(offset),
            Value::Hll(sketch) => sketch.prefetch(offset as u16),
            _ => {}
        });
    }

    /// The same for what the next few of `effects` change.
    pub(crate) fn prefetch_effects(&self, effects: &mut Effects<'_>) {
        let (mut elements, mut offsets) =
            (SmallVec::<[_; PREFETCH_LEN]>::new(), SmallVec::<[_; PREFETCH_LEN]>::new());
        for effect in effects.take(PREFETCH_LEN).flatten() {
            match effect {
                Effect::HashPut { key, field: element, .. }
                | Effect::SetAdd { key, member: element }
                | Effect::ZsetPut { key, member: element, .. } => elements.push((key, element)),
                Effect::BitSet { key, offset } => offsets.push((key, offset)),
                _ => {}
            }
        }
        self.prefetch(elements.iter().copied());
        self.prefetch_offsets(offsets.iter().copied());
    }

    #[inline]
    fn locate<K: AsRef<[u8]>, E>(
        &self,
        targets: impl Iterator<Item = (K, E)>,
    ) -> impl Iterator<Item = (&Value, E)> {
        let (mut last_key, mut value) = (None::<K>, None);
        targets.filter_map(move |(key, element)| {
            if !last_key.as_ref().is_some_and(|last| same(last.as_ref(), key.as_ref())) {
                value = self.values.get(key.as_ref());
                last_key = Some(key);
            }
            Some((value?, element))
        })
    }
}
