//! A campaign's journal: each grant, void and redemption, in order, written in the transaction that
//! made it. It is the record of grants and the source of events.
//!
//! Entries are appended to strings of about 4 KiB, which is far cheaper than a hash. Their times
//! never go back.

use kvengine::{Id, Read, Row, StoreError, Text, Time, Writes, row};
use serde::{Deserialize, Serialize};

use crate::{
    CouponId, Segment,
    money::Minor,
    rows::{CampaignNumber, Table, missing},
};

/// A chunk ends with the first entry that reaches this offset.
const CHUNK_BYTES: u64 = 4096;

/// Where an entry starts: its chunk's number times [`CHUNK_BYTES`], plus its offset there.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position(pub u64);

impl Position {
    pub fn of_chunk(chunk: u64) -> Self {
        Self(chunk.saturating_mul(CHUNK_BYTES))
    }

    pub fn chunk(self) -> u64 {
        self.0 / CHUNK_BYTES
    }

    /// Where the entry after one of `len` bytes goes.
    fn after(self, len: usize) -> Self {
        Self(self.0 + len as u64).min(Self::of_chunk(self.chunk() + 1))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logged {
    pub at: Time,
    pub user: Id,
    pub what: What,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum What {
    Granted(Granted),
    /// The order that earned the pack was refunded.
    Revoked {
        order: Id,
    },
    Voided {
        coupon: CouponId,
        reason: Option<Text>,
    },
    Redeemed {
        coupon: CouponId,
        order: Id,
        amount: Minor,
        discount: Minor,
    },
    Restored {
        coupon: CouponId,
        order: Id,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Granted {
    /// The order's id and amount.
    pub order: Option<(Id, Minor)>,
    pub segment: Segment,
    pub revision: u32,
    /// Given when it was granted by hand.
    pub reason: Option<Text>,
}

impl Row for Logged {
    const VERSION: u8 = 1;
}

/// The end of a journal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    pub position: Position,
    pub count: u64,
    last_at: Time,
    /// The chunks from which on no grant, and no redemption, has been indexed.
    unindexed: [u64; 2],
}

impl Head {
    /// The time for an entry made `now`.
    #[inline]
    pub fn stamp(&self, now: Time) -> Time {
        now.whole_second().max(self.last_at)
    }

    #[inline]
    pub fn append(
        &mut self,
        campaign: CampaignNumber,
        entry: &Logged,
        writes: &mut Writes,
    ) -> Position {
        let (position, chunk) = (self.position, self.position.chunk());
        let index = match entry.what {
            What::Granted(_) => Some((Table::GrantChunks, &mut self.unindexed[0])),
            What::Redeemed { .. } => Some((Table::RedemptionChunks, &mut self.unindexed[1])),
            _ => None,
        };
        if let Some((table, unindexed)) = index.filter(|(_, unindexed)| chunk >= **unindexed) {
            writes.zset_put(&campaign.key(table), &chunk.to_be_bytes(), entry.at.seconds() as f64);
            *unindexed = chunk + 1;
        }
        let len = writes.write_row_at(
            &campaign.chunk_key(chunk),
            (position.0 % CHUNK_BYTES) as u32,
            entry,
        );
        (self.position, self.count, self.last_at) = (position.after(len), self.count + 1, entry.at);
        position
    }
}

/// The entry at `position`, if any, and where the next one is.
pub fn entry_at(
    campaign: CampaignNumber,
    position: Position,
    read: &dyn Read,
) -> Result<Option<(Logged, Position)>, StoreError> {
    let chunk = read.string(&campaign.chunk_key(position.chunk())).unwrap_or_default();
    let Some(bytes @ [_, ..]) = chunk.get((position.0 % CHUNK_BYTES) as usize..) else {
        return Ok(None);
    };
    let (entry, rest) = row::split(bytes)?;
    Ok(Some((entry, position.after(bytes.len() - rest.len()))))
}

/// The grant at `position`: when, to whom, and what.
pub fn grant_at(
    campaign: CampaignNumber,
    position: Position,
    read: &dyn Read,
) -> Result<(Time, Id, Granted), StoreError> {
    match entry_at(campaign, position, read)? {
        Some((Logged { at, user, what: What::Granted(granted) }, _)) => Ok((at, user, granted)),
        _ => Err(missing::<Granted>()),
    }
}
