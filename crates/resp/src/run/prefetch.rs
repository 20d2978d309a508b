//! Starts the cache misses of a whole batch at once, so that they overlap.

use kvengine::{Hll, keyspace::Value};

use super::{Context, Request};
use crate::wire::number::parse_integer;

impl Context<'_> {
    /// Only a hint: it does not matter if a command before changes the key or the database.
    pub(super) fn prefetch(&mut self, requests: &[Request], words: &[&[u8]]) {
        let target = |request: &Request| {
            let words = &words[request.words.clone()];
            let element = words.get(request.command?.shape.element?)?;
            Some((words[1], *element))
        };
        let may_run = self.session.role.is_some() && self.session.transaction.is_none();
        if !may_run || !requests.iter().any(|request| target(request).is_some()) {
            return;
        }
        let database = usize::from(self.session.database);
        let Ok((keys, _)) = self.keys() else { return };
        let Some(space) = keys.databases().get(database) else { return };
        let mut scores = smallvec::SmallVec::<[_; super::BATCH_LEN_MAX]>::new();
        let mut last: (&[u8], _) = (&[], None);
        for (key, element) in requests.iter().filter_map(target) {
            if key != last.0 {
                last = (key, space.values.get(key));
            }
            match last.1 {
                Some(Value::Hash(hash)) => hash.prefetch(element),
                Some(Value::Set(set)) => set.prefetch(element),
                Some(Value::ZSet(zset)) => {
                    zset.prefetch(element);
                    scores.push((zset, element));
                }
                Some(Value::BitString(bits)) => {
                    bits.ones.prefetch(parse_integer(element).unwrap_or(0) as u64);
                }
                Some(Value::Hll(sketch)) => sketch.prefetch(Hll::register_of(element).0),
                _ => {}
            }
        }
        scores.into_iter().for_each(|(zset, member)| zset.prefetch_score(member));
    }
}
