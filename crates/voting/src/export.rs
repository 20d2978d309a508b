//! Moving out: every article with its voters, in the form that posting takes.

use std::collections::VecDeque;

use kvengine::{Id, Read, Ticket};

use crate::{
    Board, Error, NewArticle, Side, Voter,
    rows::{Content, Sequence, Standing, each_article, voters_key},
};

const ARTICLES_PER_STEP: usize = 64;
/// An article with more voters than this on a side has the rest read in steps of their own.
const VOTERS_PER_STEP: usize = 256;

/// A board's articles, in the order in which they were stored. Each is exact if it is not voted on
/// while it is read, and can be posted again in any case.
#[derive(Debug)]
pub struct Export {
    board: Board,
    /// `None` at the end.
    next: Option<u64>,
    read_ahead: VecDeque<Partial>,
}

#[derive(Debug)]
struct Partial {
    sequence: Sequence,
    article: NewArticle,
    /// Each side's cursor, 0 once it is all read.
    cursors: [(Side, u64); 2],
}

impl Board {
    /// Reads the board out, a little at a time.
    pub fn export(&self) -> Export {
        Export { board: self.clone(), next: Some(1), read_ahead: VecDeque::new() }
    }
}

impl Export {
    fn advance(&mut self) -> Result<Option<NewArticle>, Error> {
        let mut ticket = Ticket::default();
        while let Some(first) = self.next.take_if(|_| self.read_ahead.is_empty()) {
            let step = self.board.transact(move |_, read, _| {
                let (last, mut begun) = (Sequence::last(read).0, VecDeque::new());
                let sequences = (first..=last).take(ARTICLES_PER_STEP).map(Sequence);
                each_article(sequences, read, |content, standing| {
                    begun.push_back(Partial::begin(content, standing, read));
                })?;
                Ok((begun, Some(first + ARTICLES_PER_STEP as u64).filter(|next| *next <= last)))
            });
            (self.read_ahead, self.next) = step.step(&mut ticket)?;
        }
        let Some(Partial { sequence, mut article, cursors }) = self.read_ahead.pop_front() else {
            return Ok(None);
        };
        for (side, mut cursor) in cursors {
            while cursor != 0 {
                let step = self.board.transact(move |_, read, _| {
                    let mut voters = Vec::new();
                    Ok((scan_voters(sequence, side, cursor, read, &mut voters), voters))
                });
                let (next, voters) = step.step(&mut ticket)?;
                article.voters.extend(voters);
                cursor = next;
            }
        }
        ticket.wait()?;
        Ok(Some(reconciled(article)))
    }
}

impl Iterator for Export {
    type Item = Result<NewArticle, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance()
            .inspect_err(|_| (self.next, self.read_ahead) = (None, VecDeque::new()))
            .transpose()
    }
}

impl Partial {
    fn begin(content: Content, standing: Standing, read: &dyn Read) -> Self {
        let mut voters = Vec::new();
        let cursors = [Side::Up, Side::Down]
            .map(|side| (side, scan_voters(standing.sequence, side, 0, read, &mut voters)));
        let article = NewArticle {
            id: Some(content.id),
            poster: content.poster,
            title: content.title,
            link: content.link,
            groups: standing.groups.into_vec(),
            posted_at: Some(standing.posted_at),
            ups: Some(standing.ups),
            downs: standing.downs,
            voters,
            hidden: standing.hidden,
            locked: standing.locked,
        };
        Self { sequence: standing.sequence, article, cursors }
    }
}

fn scan_voters(
    article: Sequence,
    value: Side,
    cursor: u64,
    read: &dyn Read,
    voters: &mut Vec<Voter>,
) -> u64 {
    read.set_scan(&voters_key(article, value), cursor, VOTERS_PER_STEP, &mut |user| {
        voters.extend(Id::from_bytes(user).map(|user| Voter { user, value }));
    })
}

/// Names each voter once and within the totals, and says so if the poster has no vote.
fn reconciled(mut article: NewArticle) -> NewArticle {
    let voters = &mut article.voters;
    voters.push(Voter { user: article.poster.clone(), value: Side::Neither });
    voters.sort_by(|a, b| a.user.cmp(&b.user));
    voters.dedup_by(|later, earlier| later.user == earlier.user);
    let named = |side| voters.iter().filter(|voter| voter.value == side).count() as u64;
    article.ups = article.ups.max(Some(named(Side::Up)));
    article.downs = article.downs.max(named(Side::Down));
    article
}
