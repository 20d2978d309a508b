//! Starts the cache misses of a whole batch at once, so that they overlap.
//!
//! These are only hints: it does not matter if a command before changes the key or the database.

use kvengine::Hll;
use smallvec::SmallVec;

use super::{BATCH_LEN_MAX, Context, Request};
use crate::{commands::Element, wire::number::parse_integer};

/// For fewer commands on one campaign, board or site, a hint costs more than it saves.
const HINTED_JOBS_MIN: usize = 4;

impl Context<'_> {
    pub(super) fn prefetch(&mut self, requests: &[Request], words: &[&[u8]]) {
        if self.session.role.is_some() && self.session.transaction.is_none() {
            self.prefetch_jobs(requests, words);
            self.prefetch_plain(requests, words);
        }
    }

    fn prefetch_jobs(&mut self, requests: &[Request], words: &[&[u8]]) {
        let args = |request: &Request| words[request.words.clone()].get(1..).unwrap_or_default();
        let subject = |it: &Request| (it.command.map(std::ptr::from_ref), args(it).first());
        if !requests.iter().any(|request| request.command.is_some_and(|it| it.hint.is_some())) {
            return;
        }
        for run in requests.chunk_by(|a, b| subject(a) == subject(b)) {
            if let Some(command) = run[0].command.filter(|_| run.len() >= HINTED_JOBS_MIN)
                && let Some(hint) = command.hint
            {
                let whole = run.iter().map(args).filter(|args| command.shape.accepts(args.len()));
                let run: SmallVec<[_; BATCH_LEN_MAX]> = whole.collect();
                if let Some(first) = run.first() {
                    // The commands report a bad name.
                    let _ = hint(&mut self.turn.handles, first[0], &run);
                }
            }
        }
    }

    fn prefetch_plain(&mut self, requests: &[Request], words: &[&[u8]]) {
        let (mut elements, mut offsets) =
            (SmallVec::<[_; BATCH_LEN_MAX]>::new(), SmallVec::<[_; BATCH_LEN_MAX]>::new());
        for request in requests {
            let words = &words[request.words.clone()];
            let Some((at, kind)) = request.command.and_then(|it| it.shape.element) else {
                continue;
            };
            let Some(&element) = words.get(at) else { continue };
            match kind {
                Element::Named => elements.push((words[1], element)),
                Element::Offset => {
                    offsets.push((words[1], parse_integer(element).unwrap_or(0) as u64))
                }
                Element::Sketched => offsets.push((words[1], Hll::register_of(element).0.into())),
            }
        }
        if elements.is_empty() && offsets.is_empty() {
            return;
        }
        let database = usize::from(self.session.database);
        if let Ok((keys, _)) = self.keys()
            && let Some(space) = keys.databases().get(database)
        {
            space.prefetch(elements.iter().copied());
            space.prefetch_offsets(offsets.iter().copied());
        }
    }
}
