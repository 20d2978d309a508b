//! What a board stores, and under which keys.

use kvengine::{Id, Key, Read, Row, StoreError, Text, Time, row};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Error, Side, weeks::Week};

/// A document: the settings, and the lists that are kept.
pub const LAYOUT: &[u8] = b"s";
/// A hash of the two counters below.
pub const COUNTERS: &[u8] = b"c";
pub const LAST_SEQUENCE: &[u8] = b"s";
/// The highest numeric id that the board has held, as decimal text.
pub const HIGHEST_ID: &[u8] = b"i";
/// A hash of article ids to their [`Standing`].
pub const STANDINGS: &[u8] = b"a";
/// A hash of [`Sequence`]s to their [`Content`].
pub const CONTENTS: &[u8] = b"t";
/// A hash of groups to how many articles they list.
pub const GROUP_SIZES: &[u8] = b"g";
/// A sorted set of the same groups, all scoring 0, which gives them in order.
pub const GROUP_NAMES: &[u8] = b"n";

/// The set of those who voted on one side of an article.
#[inline]
pub fn voters_key(article: Sequence, side: Side) -> Key {
    Key::new(if side == Side::Down { b'd' } else { b'u' }).number(article.0)
}

/// The sorted set of a list's [`Sequence`]s, for one group or the whole board.
#[inline]
pub fn list_key(slot: u32, group: Option<&Id>) -> Key {
    Key::new(b'l').number(slot.into()).bytes(group.map_or("", |group| group))
}

/// The same for the whole board's articles of one week.
#[inline]
pub fn week_key(slot: u32, week: Week) -> Key {
    Key::new(b'w').number(slot.into()).number(week.0.into())
}

/// An article's place in the order of storing, from 1. It is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sequence(pub u64);

impl Sequence {
    /// The last one given out; 0 on a new board.
    #[inline]
    pub fn last(read: &dyn Read) -> Self {
        Self(read.number(COUNTERS, LAST_SEQUENCE).unwrap_or(0))
    }

    /// Bytes that sort as the number does, which is what breaks ties in a list.
    #[inline]
    pub fn member(self) -> [u8; 5] {
        let [_, _, _, low @ ..] = self.0.to_be_bytes();
        low
    }

    #[inline]
    pub fn from_member(member: &[u8]) -> Self {
        Self(member.iter().fold(0, |high, low| high << 8 | u64::from(*low)))
    }
}

/// Visits those of the articles that have not been deleted, in order. Each kind of row is asked for
/// at once, so that the cache misses, or the round trips, overlap.
#[inline]
pub fn each_article(
    sequences: impl IntoIterator<Item = Sequence>,
    read: &dyn Read,
    mut visit: impl FnMut(Content, Standing),
) -> Result<(), StoreError> {
    let members: SmallVec<[_; 32]> = sequences.into_iter().map(Sequence::member).collect();
    let fields: SmallVec<[_; 32]> = members.iter().map(|member| &member[..]).collect();
    let contents: SmallVec<[_; 32]> =
        read.values(CONTENTS, &fields).into_iter().flatten().collect();
    let ids = contents.iter().map(|content| Ok(row::decode::<ContentId>(content)?.0));
    let ids = ids.collect::<Result<SmallVec<[_; 32]>, StoreError>>()?;
    for (content, standing) in contents.iter().zip(read.values(STANDINGS, &ids)) {
        if let Some(standing) = standing {
            visit(row::decode(content)?, row::decode(standing)?);
        }
    }
    Ok(())
}

/// All that a vote needs of an article, kept apart from its text so that a vote rewrites little.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    pub sequence: Sequence,
    pub posted_at: Time,
    pub ups: u64,
    pub downs: u64,
    pub hidden: bool,
    pub locked: bool,
    pub groups: SmallVec<[Id; 2]>,
}

impl Row for Standing {
    const VERSION: u8 = 1;
}

impl Standing {
    #[inline]
    pub fn of(id: &Id, read: &dyn Read) -> Result<Self, Error> {
        read.row(STANDINGS, id.as_bytes())?.ok_or_else(|| Error::NoArticle(id.clone()))
    }

    pub fn content(&self, read: &dyn Read) -> Result<Content, StoreError> {
        let content = read.row(CONTENTS, &self.sequence.member())?;
        content.ok_or_else(|| StoreError::damaged::<Content>("it is missing"))
    }

    #[inline]
    pub fn votes(&self) -> i64 {
        self.ups as i64 - self.downs as i64
    }

    /// How `user` has voted on it.
    #[inline]
    pub fn side_of(&self, user: &Id, read: &dyn Read) -> Side {
        let voted = |side, total: u64| {
            total > 0 && read.set_contains(&voters_key(self.sequence, side), user.as_bytes())
        };
        match (voted(Side::Up, self.ups), voted(Side::Down, self.downs)) {
            (true, _) => Side::Up,
            (_, true) => Side::Down,
            _ => Side::Neither,
        }
    }
}

/// An article's text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Content {
    pub id: Id,
    pub poster: Id,
    pub title: Text,
    pub link: Option<Text>,
}

impl Row for Content {
    const VERSION: u8 = 1;
}

/// The start of a [`Content`].
#[derive(Serialize, Deserialize)]
struct ContentId<'a>(&'a [u8]);

impl Row for ContentId<'_> {
    const VERSION: u8 = Content::VERSION;
}
