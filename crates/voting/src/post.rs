//! Posting an article, new or carried over from another system.

use std::collections::BTreeMap;

use kvengine::{Id, Invalid, Pending, Read, Text, Time, Writes};
use serde::{Deserialize, Serialize};

use crate::{
    Article, Board, Error, Side,
    article::{check_title, checked_link},
    lists::Layout,
    rows::{
        CONTENTS, COUNTERS, Content, HIGHEST_ID, LAST_SEQUENCE, STANDINGS, Sequence, Standing,
        voters_key,
    },
};

/// Totals up to this keep every score exact enough to tell one vote from the next.
const TOTAL_MAX: u64 = 1_000_000_000_000;

/// An article to post.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    feature = "openapi",
    derive(utoipa::ToSchema),
    schema(examples(json!({"poster": "ann", "title": "Hello", "link": "https://example.com/", "groups": ["rust"]})))
)]
pub struct NewArticle {
    /// Left out, it is the next number. Given, the call is safe to repeat.
    pub id: Option<Id>,
    pub poster: Id,
    pub title: Text,
    /// An `http` or `https` URL.
    pub link: Option<Text>,
    #[serde(default)]
    pub groups: Vec<Id>,
    /// Now, when left out.
    pub posted_at: Option<Time>,
    /// The total so far, the poster's own vote included: 1 when left out.
    pub ups: Option<u64>,
    #[serde(default)]
    pub downs: u64,
    /// People already counted in `ups` and `downs`.
    #[serde(default)]
    pub voters: Vec<Voter>,
    #[serde(default)]
    pub hidden: bool,
    #[serde(default)]
    pub locked: bool,
}

/// Someone who voted in another system. Naming the poster with 0 records no vote of theirs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Voter {
    pub user: Id,
    #[serde(default)]
    pub value: Side,
}

impl NewArticle {
    /// An article posted now, with no link and in no group.
    pub fn new(poster: Id, title: Text) -> Self {
        Self {
            id: None,
            poster,
            title,
            link: None,
            groups: Vec::new(),
            posted_at: None,
            ups: None,
            downs: 0,
            voters: Vec::new(),
            hidden: false,
            locked: false,
        }
    }

    /// Checks the voters against the totals, and says whether the poster's vote is to be added.
    fn poster_votes(&self) -> Result<bool, Invalid> {
        let mut sides = BTreeMap::new();
        for Voter { user, value } in &self.voters {
            if sides.insert(user, *value).is_some_and(|earlier| earlier != *value) {
                return Err(Invalid::new(
                    "voters",
                    format!("gives {user:?} two different votes; keep one"),
                ));
            }
        }
        let named = |side| sides.values().filter(|value| **value == side).count() as u64;
        let poster_unnamed = !sides.contains_key(&self.poster);
        // The default of 1 is the poster's own vote, so it has no room for another's.
        let needed_ups = named(Side::Up) + u64::from(self.ups.is_none() && poster_unnamed);
        for (field, total, needed) in
            [("ups", self.ups(), needed_ups), ("downs", self.downs, named(Side::Down))]
        {
            if total > TOTAL_MAX {
                return Err(Invalid::new(field, format!("is over {TOTAL_MAX}")));
            }
            if total < needed {
                return Err(Invalid::new(
                    field,
                    format!("is {total}, but must count the voters: give {needed} or more"),
                ));
            }
        }
        Ok(poster_unnamed && named(Side::Up) < self.ups())
    }

    fn ups(&self) -> u64 {
        self.ups.unwrap_or(1)
    }
}

impl Board {
    /// Posts an article. Posting a given id again changes nothing, and gives the stored article.
    pub fn post(&self, article: NewArticle) -> Result<Article, Error> {
        self.submit_post(article).wait()
    }

    /// Starts [`post`](Self::post) without waiting for it.
    pub fn submit_post(&self, article: NewArticle) -> Pending<Article, Error> {
        match Posting::checked(article, self.db.now()) {
            Ok(posting) => {
                self.transact(move |layout, read, writes| posting.run(layout, read, writes))
            }
            Err(invalid) => Pending::ready(Err(invalid.into())),
        }
    }
}

struct Posting {
    new: NewArticle,
    posted_at: Time,
    poster_votes: bool,
}

impl Posting {
    fn checked(mut new: NewArticle, now: Time) -> Result<Self, Invalid> {
        check_title(&new.title)?;
        new.link = checked_link(new.link)?;
        let posted_at = Time::of_event(new.posted_at, now.whole_second(), "posted_at")?;
        Ok(Self { posted_at, poster_votes: new.poster_votes()?, new })
    }

    fn run(&self, layout: &Layout, read: &dyn Read, writes: &mut Writes) -> Result<Article, Error> {
        let new = &self.new;
        if let Some(id) = &new.id
            && let Some(standing) = read.row::<Standing>(STANDINGS, id.as_bytes())?
        {
            let content = standing.content(read)?;
            if content.poster != new.poster {
                return Err(Error::ArticleConflict(id.clone()));
            }
            return Ok(Article::new(content, standing, layout));
        }
        if new.downs > 0 {
            layout.settings.admit_downvote("downs")?;
        }
        let sequence = Sequence(Sequence::last(read).0 + 1);
        let standing = Standing {
            sequence,
            posted_at: self.posted_at,
            ups: new.ups(),
            downs: new.downs,
            hidden: new.hidden,
            locked: new.locked,
            groups: layout.settings.admit_groups(&new.groups)?,
        };
        let id = claim_id(new.id.as_ref(), read, writes)?;
        let content = Content {
            id,
            poster: new.poster.clone(),
            title: new.title.clone(),
            link: new.link.clone(),
        };

        writes.put_number(COUNTERS, LAST_SEQUENCE, sequence.0);
        writes.put_row(STANDINGS, content.id.as_bytes(), &standing);
        writes.put_row(CONTENTS, &sequence.member(), &content);
        let named = new.voters.iter().map(|voter| (&voter.user, voter.value));
        for (user, side) in named.chain(self.poster_votes.then_some((&new.poster, Side::Up))) {
            if side != Side::Neither {
                writes.set_add(&voters_key(sequence, side), user.as_bytes());
            }
        }
        layout.relist(None, Some(&standing), read, writes);
        Ok(Article::new(content, standing, layout))
    }
}

/// The `given` id, or else the number after every numeric id that the board has held. Numbers are
/// compared as text, since a given one can be of any length.
fn claim_id(given: Option<&Id>, read: &dyn Read, writes: &mut Writes) -> Result<Id, Invalid> {
    let highest = read.hash_get(COUNTERS, HIGHEST_ID).unwrap_or(b"0");
    let id = given.cloned().map_or_else(|| successor(highest), Ok)?;
    let number = id.trim_start_matches('0').as_bytes();
    if number.iter().all(u8::is_ascii_digit) && (number.len(), number) > (highest.len(), highest) {
        writes.hash_put(COUNTERS, HIGHEST_ID, number);
    }
    Ok(id)
}

fn successor(decimal: &[u8]) -> Result<Id, Invalid> {
    let mut digits = smallvec::SmallVec::<[u8; 24]>::from_slice(decimal);
    let nines = digits.iter().rev().take_while(|digit| **digit == b'9').count();
    let (kept, carried) = digits.split_at_mut(decimal.len() - nines);
    carried.fill(b'0');
    match kept.last_mut() {
        Some(digit) => *digit += 1,
        None => digits.insert(0, b'1'),
    }
    Id::from_bytes(&digits)
        .map_err(|_| Invalid::new("id", "this board has used up its numbers; give an id"))
}
