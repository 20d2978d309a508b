//! What the shop stores, and under which keys.
//!
//! A coupon has no row until something happens to it: it follows from its grant in the journal and
//! that grant's revision of the pack.

use kvengine::{Id, Key, Name, Read, Row, StoreError, Time, Writes, row};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{
    Flag, Outcome, Risk, Segment,
    fingerprint::Print,
    journal::Position,
    money::Minor,
    rules::{Rules, Terms},
};

/// A sorted set of the campaigns' names, all scoring 0.
pub const NAMES: &[u8] = b"N";
/// A hash of the numbers of live campaigns to their names; and of [`LAST_NUMBER`].
pub const NUMBERS: &[u8] = b"I";
pub const LAST_NUMBER: &[u8] = b"";
/// A hash of campaign numbers to their counts.
pub const COUNTS: &[u8] = b"T";
/// A hash of users to their [`Customer`].
pub const CUSTOMERS: &[u8] = b"U";
/// A hash of checkout orders to the coupon that each last took.
pub const ORDER_COUPONS: &[u8] = b"H";
/// A set of the names of campaigns whose waiting lists may have someone to serve.
pub const TO_SERVE: &[u8] = b"P";
/// A hash of the numbers of deleted campaigns whose data is still being removed.
pub const TO_REMOVE: &[u8] = b"D";
/// A sorted set of held coupons of refunded packs, by when their holds lapse.
pub const TO_VOID: &[u8] = b"L";
/// A hash of the names of campaigns that have had a webhook to how far delivery has got.
pub const DELIVERIES: &[u8] = b"W";

/// The document that holds a campaign's [`Rules`].
#[inline]
pub fn rules_key(name: &Name) -> Key {
    Key::new(b'S').bytes(name.as_bytes())
}

/// A campaign's short name in keys. It is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CampaignNumber(pub u64);

/// The keys that each campaign has.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Table {
    /// A hash of order ids to their [`OrderRow`].
    Orders = b'o',
    /// A hash of users to their [`Entrant`], unless their [`Customer`] implies it.
    Entrants = b'u',
    /// A hash of coupons to what has happened to them.
    Coupons = b'c',
    /// A set of the fingerprints that got a pack.
    Prints = b'f',
    /// A hash of banner and channel to a count.
    Shares = b's',
    /// A hash of past hours to how many packs were granted in each.
    Hours = b'h',
    /// Sorted sets of those who wait and are not flagged, by the time of payment.
    QueueNew = b'n',
    QueueOld = b'q',
    /// Sorted sets of the journal's chunks that hold such an entry, by the time of the first.
    GrantChunks = b'g',
    RedemptionChunks = b'r',
}

impl Table {
    pub const ALL: [Self; 10] = [
        Self::Orders,
        Self::Entrants,
        Self::Coupons,
        Self::Prints,
        Self::Shares,
        Self::Hours,
        Self::QueueNew,
        Self::QueueOld,
        Self::GrantChunks,
        Self::RedemptionChunks,
    ];

    pub fn queue(segment: Segment) -> Self {
        if segment == Segment::New { Self::QueueNew } else { Self::QueueOld }
    }
}

impl CampaignNumber {
    #[inline]
    pub fn field(self) -> Key {
        Key::default().number(self.0)
    }

    #[inline]
    pub fn key(self, table: Table) -> Key {
        Key::new(table as u8).number(self.0)
    }

    /// The string that holds one chunk of the journal.
    #[inline]
    pub fn chunk_key(self, chunk: u64) -> Key {
        Key::new(b'e').number(self.0).number(chunk)
    }

    /// The document that holds one revision of a pack.
    pub fn terms_key(self, revision: u32) -> Key {
        Key::new(b't').number(self.0).number(revision.into())
    }

    pub fn terms(self, revision: u32, read: &dyn Read) -> Result<&Terms, StoreError> {
        let document = read.document(&self.terms_key(revision));
        document.ok_or_else(missing::<Terms>)?.decoded(|bytes| row::decode(bytes))
    }

    /// The campaign's rules, unless it has been deleted.
    pub fn rules(self, read: &dyn Read) -> Result<Option<&Rules>, StoreError> {
        let name =
            read.hash_get(NUMBERS, &self.field()).and_then(|name| Name::from_bytes(name).ok());
        name.map_or(Ok(None), |name| Rules::load(&name, read))
    }
}

/// A row that another one points to is not there.
pub fn missing<T>() -> StoreError {
    StoreError::damaged::<T>("it is missing")
}

/// A user, across all campaigns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Customer {
    pub flag: Option<Flag>,
    /// In the order of the campaigns' numbers.
    pub stakes: SmallVec<[(CampaignNumber, Stake); 2]>,
}

/// What a user has in a campaign: enough to pass over old ones without reading them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stake {
    Waiting,
    /// A pack, which has expired by the end of this many days from 1970.
    Pack {
        grant: Position,
        last_day: u32,
    },
}

impl Row for Customer {
    const VERSION: u8 = 2;
}

impl Customer {
    #[inline]
    pub fn load(user: &Id, read: &dyn Read) -> Result<Self, StoreError> {
        Ok(read.row(CUSTOMERS, user.as_bytes())?.unwrap_or_default())
    }

    #[inline]
    pub fn save(&self, user: &Id, writes: &mut Writes) {
        if self.flag.is_none() && self.stakes.is_empty() {
            writes.hash_remove(CUSTOMERS, user.as_bytes());
        } else {
            writes.put_row(CUSTOMERS, user.as_bytes(), self);
        }
    }

    #[inline]
    pub fn set_stake(&mut self, campaign: CampaignNumber, stake: Option<Stake>) {
        self.stakes.retain(|(number, _)| *number != campaign);
        if let Some(stake) = stake {
            self.stakes.insert(
                self.stakes.partition_point(|(number, _)| *number < campaign),
                (campaign, stake),
            );
        }
    }

    /// Where the user's grant in a campaign is, if they have one.
    #[inline]
    pub fn grant_in(&self, campaign: CampaignNumber) -> Option<Position> {
        match self.stakes
            [self.stakes.binary_search_by_key(&campaign, |(number, _)| *number).ok()?]
        {
            (_, Stake::Pack { grant, .. }) => Some(grant),
            (_, Stake::Waiting) => None,
        }
    }

    pub fn is_confirmed(&self) -> bool {
        self.flag.as_ref().is_some_and(|flag| flag.risk == Risk::Confirmed)
    }
}

/// A user in one campaign. Most got a pack and did no more, which needs no row beside their stake.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entrant {
    pub progress: Progress,
    /// Orders that qualify but were not the first.
    pub later_orders: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Progress {
    #[default]
    Unseen,
    /// No order has qualified; this one was the latest.
    Tried(Id),
    Waiting(Box<Entry>),
    Granted {
        grant: Position,
        refunded: bool,
    },
    /// This order was the first to qualify, and was refunded while it waited.
    Withdrawn(Id),
}

/// A bid for a pack, by an order or a claim.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The order's id and amount.
    pub order: Option<(Id, Minor)>,
    pub segment: Segment,
    pub paid_at: Time,
    /// Breaks ties in the waiting list.
    pub arrival: u64,
    pub prints: Vec<Print>,
    pub met_empty_stock: bool,
    /// Someone has vouched for the user, so the fingerprints are not checked.
    pub cleared: bool,
}

impl Row for Entrant {
    const VERSION: u8 = 1;
}

/// An order, or a refund that has overtaken its order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OrderRow {
    pub user: Id,
    pub refunded: Minor,
    pub payment: Option<Payment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Payment {
    pub amount: Minor,
    /// The campaign's minimum when the order came, which its refunds are held against.
    pub min_amount: Minor,
    pub segment: Segment,
    pub paid_at: Time,
    pub channel: Option<Id>,
    pub pay_method: Option<Id>,
    pub source: Option<Id>,
    pub risk: Option<Risk>,
    /// `None` for the user's first qualifying order, whose outcome follows their [`Progress`].
    pub outcome: Option<Outcome>,
}

impl Payment {
    #[inline]
    pub fn is_undone_by(&self, refunded: Minor) -> bool {
        refunded > Minor(0)
            && (refunded >= self.amount || Minor(self.amount.0 - refunded.0) < self.min_amount)
    }
}

impl Row for OrderRow {
    const VERSION: u8 = 1;
}
