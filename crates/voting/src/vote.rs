//! Casting, changing and taking back votes.

use kvengine::{Id, Invalid, Pending, Ticket, Time, Writes};
use serde::{Deserialize, Serialize};

use crate::{
    Board, Error,
    lists::Layout,
    rows::{STANDINGS, Sequence, Standing, each_article, voters_key},
};

const ARTICLES_PER_STEP: u64 = 512;

/// A user's vote on an article: 1, -1, or 0 for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "i64", into = "i64")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[repr(i8)]
pub enum Side {
    #[default]
    Up = 1,
    Down = -1,
    Neither = 0,
}

impl TryFrom<i64> for Side {
    type Error = Invalid;

    fn try_from(value: i64) -> Result<Self, Invalid> {
        let side =
            [Self::Up, Self::Down, Self::Neither].into_iter().find(|side| *side as i64 == value);
        side.ok_or_else(|| Invalid::value("a vote is 1, -1, or 0 to retract"))
    }
}

impl From<Side> for i64 {
    fn from(side: Side) -> Self {
        side as i64
    }
}

/// A vote to cast. It replaces the user's earlier one on that article.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(examples(json!({"article": "1", "user": "bo"}))))]
pub struct Vote {
    pub article: Id,
    pub user: Id,
    #[serde(default)]
    pub value: Side,
    /// Now, when left out.
    pub at: Option<Time>,
}

impl Vote {
    /// An upvote, now.
    pub fn up(article: Id, user: Id) -> Self {
        Self { article, user, value: Side::Up, at: None }
    }
}

/// An article after a vote.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Voted {
    /// False if the user had voted so already.
    pub changed: bool,
    pub votes: i64,
    /// The hot score.
    pub score: f64,
}

/// How many votes were taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Removed {
    pub removed: u64,
}

impl Board {
    /// Casts, changes or retracts a vote.
    pub fn vote(&self, vote: Vote) -> Result<Voted, Error> {
        self.submit_vote(vote).wait()
    }

    /// Starts [`vote`](Self::vote) without waiting for it.
    #[inline]
    pub fn submit_vote(&self, vote: Vote) -> Pending<Voted, Error> {
        let now = self.db.now();
        self.transact(move |layout, read, writes| {
            let at = Time::of_event(vote.at, now, "at")?;
            if vote.value == Side::Down {
                layout.settings.admit_downvote("value")?;
            }
            let mut article = Standing::of(&vote.article, read)?;
            if article.locked {
                return Err(Error::Locked(vote.article.clone()));
            }
            let closed_at = layout.settings.voting_days.end(article.posted_at);
            if at > closed_at {
                return Err(Error::VotingEnded { article: vote.article.clone(), closed_at });
            }
            let earlier = article.side_of(&vote.user, read);
            let changed = earlier != vote.value;
            if changed {
                record(&vote, earlier, &mut article, layout, writes);
            }
            Ok(Voted { changed, votes: article.votes(), score: layout.hot_score(&article) })
        })
    }

    /// Takes back all of a user's votes, on closed and locked articles too. It looks at every
    /// article, in short steps; if it is cut short, call it again.
    pub fn remove_voter(&self, user: Id) -> Result<Removed, Error> {
        let (mut removed, mut first, mut ticket) = (0, 1, Ticket::default());
        loop {
            let user = user.clone();
            let step = self.transact(move |layout, read, writes| {
                writes.mark_freeing();
                let (last, mut removed) = (Sequence::last(read).0, 0);
                let has_voted = |sequence: &Sequence| {
                    let on =
                        |side| read.set_contains(&voters_key(*sequence, side), user.as_bytes());
                    on(Side::Up) || on(Side::Down)
                };
                let sequences = (first..=last).take(ARTICLES_PER_STEP as usize).map(Sequence);
                each_article(sequences.filter(has_voted), read, |content, mut article| {
                    let earlier = article.side_of(&user, read);
                    let retraction =
                        Vote { value: Side::Neither, ..Vote::up(content.id, user.clone()) };
                    record(&retraction, earlier, &mut article, layout, writes);
                    removed += 1;
                })?;
                Ok((removed, last))
            });
            let (more, last) = step.step(&mut ticket)?;
            (removed, first) = (removed + more, first + ARTICLES_PER_STEP);
            if first > last {
                ticket.wait()?;
                return Ok(Removed { removed });
            }
        }
    }
}

/// Replaces the user's `earlier` vote, in the voters, the totals and the lists.
#[inline]
fn record(
    vote: &Vote,
    earlier: Side,
    article: &mut Standing,
    layout: &Layout,
    writes: &mut Writes,
) {
    for (side, total) in [(Side::Up, &mut article.ups), (Side::Down, &mut article.downs)] {
        if earlier == side {
            *total = total.saturating_sub(1);
            writes.set_remove(&voters_key(article.sequence, side), vote.user.as_bytes());
        } else if vote.value == side {
            *total += 1;
            writes.set_add(&voters_key(article.sequence, side), vote.user.as_bytes());
        }
    }
    writes.put_row(STANDINGS, vote.article.as_bytes(), article);
    layout.rescore(article, writes);
}
