//! Readying the cache for a run of votes or posts. These are hints, and change no result.

use kvengine::{Id, Key, Read, keyspace::Keyspace, types::CACHED_LEN_MAX};

use crate::{
    Board, Side,
    lists::{Layout, List},
    rows::{CONTENTS, STANDINGS, Sequence, Standing, list_key, voters_key},
};

impl Board {
    /// A hint that a few dozen votes come next, each given as its article and its user. It changes
    /// no result, and lets their cache misses overlap.
    pub fn prefetch_votes<'a>(
        &self,
        votes: impl IntoIterator<Item = [&'a (impl AsRef<[u8]> + ?Sized + 'a); 2]>,
    ) {
        let votes: Vec<_> = votes.into_iter().map(|pair| pair.map(AsRef::as_ref)).collect();
        self.db.prefetch(&self.partition, |keys| {
            let Ok(Some(layout)) = Layout::load(keys) else { return };
            if keys.hash_len(STANDINGS) <= CACHED_LEN_MAX as u64 {
                return;
            }
            keys.prefetch(votes.iter().map(|[article, _]| (STANDINGS, article)));
            let (mut voters, mut articles) =
                (Vec::with_capacity(votes.len()), Vec::with_capacity(votes.len()));
            for [article, user] in &votes {
                if let Ok(Some(found)) = <dyn Read>::row::<Standing>(keys, STANDINGS, article) {
                    voters.push((voters_key(found.sequence, Side::Up), user));
                    articles.push((found.sequence, found.groups.into_iter().next()));
                }
            }
            keys.prefetch_keys(voters.iter().map(|(key, _)| key));
            keys.prefetch(voters.iter().map(|(key, user)| (key, user)));
            prefetch_places(keys, layout.rescored(), &articles);
        });
    }

    /// The same for posts, each given as its first group, which is empty if it has none.
    pub fn prefetch_posts(&self, groups: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let groups: Vec<_> =
            groups.into_iter().map(|it| Id::from_bytes(it.as_ref()).ok()).collect();
        self.db.prefetch(&self.partition, |keys| {
            let Ok(Some(layout)) = Layout::load(keys) else { return };
            let sequences = (Sequence::last(keys).0 + 1..).map(Sequence);
            let articles: Vec<_> = sequences.zip(groups.iter().cloned()).collect();
            let sequences = || articles.iter().map(|(sequence, _)| *sequence);
            keys.prefetch(sequences().map(|it| (CONTENTS, it.member())));
            // Where the board has chosen every id, each is its article's sequence.
            keys.prefetch(
                sequences().map(|it| (STANDINGS, Key::default().bytes(&*Id::from(it.0)))),
            );
            keys.prefetch_keys(sequences().map(|it| voters_key(it, Side::Up)));
            prefetch_places(keys, layout.kept(), &articles);
        });
    }
}

/// The articles' places in `lists`, for the whole board and for a group of each.
fn prefetch_places<'a>(
    keys: &Keyspace,
    lists: impl Iterator<Item = &'a List>,
    articles: &[(Sequence, Option<Id>)],
) {
    for List { slot, .. } in lists {
        let whole = list_key(*slot, None);
        keys.prefetch(articles.iter().map(|(sequence, _)| (&whole, sequence.member())));
        keys.prefetch(articles.iter().filter_map(|(sequence, group)| {
            Some((list_key(*slot, Some(group.as_ref()?)), sequence.member()))
        }));
    }
}
