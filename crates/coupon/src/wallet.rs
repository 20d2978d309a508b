//! Coupons: their ids, their states, and a user's list of them.

use std::{fmt, str::FromStr};

use kvengine::{Cursor, Id, Key, Limit, Name, Read, Row, StoreError, Text, Time, Writes};
use serde::{Deserialize, Serialize, Serializer};

use crate::{
    CouponTerms, Currency, Error, ListQuery, Money, Shop,
    journal::{Position, What, grant_at},
    ledger::{Ledger, Person},
    money::Minor,
    rows::{CampaignNumber, Customer, Progress, TO_VOID, Table},
    rules::{Deal, Rules},
};

/// Names one coupon. Its text is opaque, and safe in a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct CouponId {
    pub(crate) campaign: CampaignNumber,
    pub(crate) grant: Position,
    pub(crate) index: u8,
}

impl CouponId {
    fn field(self) -> Key {
        Key::default().number(self.grant.0).byte(self.index)
    }
}

impl Row for CouponId {
    const VERSION: u8 = 1;
}

impl fmt::Display for CouponId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "c{:x}-{:x}-{:x}", self.campaign.0, self.grant.0, self.index)
    }
}

impl FromStr for CouponId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parsed = || {
            let mut parts =
                text.strip_prefix('c')?.split('-').map(|part| u64::from_str_radix(part, 16).ok());
            let (campaign, grant) = (CampaignNumber(parts.next()??), Position(parts.next()??));
            Some(Self { campaign, grant, index: parts.next()??.try_into().ok()? })
        };
        parsed().filter(|id| id.to_string() == text).ok_or(Error::NoCoupon)
    }
}

impl Serialize for CouponId {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            to.collect_str(self)
        } else {
            (self.campaign, self.grant, self.index).serialize(to)
        }
    }
}

kvengine::string_schema!(CouponId, "Opaque, and safe in a URL.", "c1-0-0");

/// Where a coupon stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CouponState))]
pub enum State {
    Available,
    Held,
    Used,
    Expired,
    Void,
}

/// A coupon as its owner sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Coupon {
    pub id: CouponId,
    pub campaign: Name,
    pub user: Id,
    pub currency: Currency,
    #[serde(flatten)]
    pub terms: CouponTerms,
    /// The first instant at which it no longer counts.
    pub expires_at: Time,
    pub state: State,
    /// The order that holds or has used it.
    pub order: Option<Id>,
    /// What it takes off that order.
    pub discount: Option<Money>,
    pub held_until: Option<Time>,
}

/// A page of a user's coupons, by campaign and then in the order of the pack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Coupons {
    pub coupons: Vec<Coupon>,
    pub next: Option<Cursor>,
}

/// What has happened to a coupon.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub stage: Stage,
    /// Orders that spent it and gave it back, and can never have it again.
    pub cancelled: Vec<Id>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Free,
    /// Stays after the hold lapses, since the order may still commit.
    Held {
        sale: Sale,
        until: Time,
    },
    Used(Sale),
    Void,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sale {
    pub order: Id,
    pub amount: Minor,
    pub discount: Minor,
}

impl Row for History {
    const VERSION: u8 = 1;
}

impl History {
    pub fn load(id: CouponId, read: &dyn Read) -> Result<Self, StoreError> {
        Ok(read.row(&id.campaign.key(Table::Coupons), &id.field())?.unwrap_or_default())
    }
}

/// A coupon with all that its state follows from.
pub struct Holding<'a> {
    pub id: CouponId,
    pub rules: &'a Rules,
    pub owner: Id,
    pub deal: Deal,
    pub expires_at: Time,
    pub pack_refunded: bool,
    pub history: History,
}

impl<'a> Holding<'a> {
    /// The coupons of the grant at `grant`.
    pub fn pack(
        rules: &'a Rules,
        grant: Position,
        pack_refunded: bool,
        read: &dyn Read,
    ) -> Result<Vec<Self>, StoreError> {
        let (at, owner, granted) = grant_at(rules.number(), grant, read)?;
        let terms = rules.number().terms(granted.revision, read)?;
        let holding = |(deal, index): (&Deal, u8)| {
            let id = CouponId { campaign: rules.number(), grant, index };
            let history = History::load(id, read)?;
            Ok(Self {
                id,
                rules,
                owner: owner.clone(),
                deal: *deal,
                expires_at: terms.expiry(at),
                pack_refunded,
                history,
            })
        };
        terms.coupons.iter().zip(0..).map(holding).collect()
    }

    /// The coupons that `user` has from one campaign.
    pub fn owned(
        user: &Id,
        campaign: CampaignNumber,
        read: &'a dyn Read,
    ) -> Result<Vec<Self>, StoreError> {
        match (campaign.rules(read)?, Person::load(user, campaign, read)?.entrant.progress) {
            (Some(rules), Progress::Granted { grant, refunded }) => {
                Self::pack(rules, grant, refunded, read)
            }
            _ => Ok(Vec::new()),
        }
    }

    pub fn find(id: CouponId, read: &'a dyn Read) -> Result<Self, Error> {
        // A made-up id can point into the middle of an entry, so it counts only if its owner has it.
        let (_, owner, _) = grant_at(id.campaign, id.grant, read).map_err(|_| Error::NoCoupon)?;
        Self::owned(&owner, id.campaign, read)?
            .into_iter()
            .find(|coupon| coupon.id == id)
            .ok_or(Error::NoCoupon)
    }

    pub fn state(&self, now: Time) -> State {
        match self.history.stage {
            Stage::Used(_) => State::Used,
            Stage::Void => State::Void,
            Stage::Held { until, .. } if now < until => State::Held,
            Stage::Held { until, .. } if self.pack_refunded && until < self.expires_at => {
                State::Void
            }
            _ if now >= self.expires_at => State::Expired,
            _ if self.pack_refunded => State::Void,
            _ => State::Available,
        }
    }

    /// The order that holds it or has used it.
    pub fn sale(&self, now: Time) -> Option<&Sale> {
        match &self.history.stage {
            Stage::Held { sale, until } if now < *until => Some(sale),
            Stage::Used(sale) => Some(sale),
            _ => None,
        }
    }

    pub fn set_stage(&mut self, stage: Stage, writes: &mut Writes) {
        self.history.stage = stage;
        writes.put_row(&self.id.campaign.key(Table::Coupons), &self.id.field(), &self.history);
    }

    /// Its state will say void once the hold lapses; this has the event written too.
    pub fn void_on_lapse(&self, writes: &mut Writes) {
        if let Stage::Held { until, .. } = self.history.stage {
            writes.zset_put(TO_VOID, &kvengine::row::encode(&self.id), until.micros() as f64);
        }
    }

    pub fn shown(&self, now: Time) -> Coupon {
        let (currency, sale) = (self.rules.currency, self.sale(now));
        Coupon {
            id: self.id,
            campaign: self.rules.identity.name.clone(),
            user: self.owner.clone(),
            currency,
            terms: self.deal.shown(currency),
            expires_at: self.expires_at,
            state: self.state(now),
            order: sale.map(|sale| sale.order.clone()),
            discount: sale.map(|sale| currency.money(sale.discount)),
            held_until: match self.history.stage {
                Stage::Held { until, .. } if now < until => Some(until),
                _ => None,
            },
        }
    }
}

impl Ledger<'_> {
    pub fn void(&mut self, coupon: &mut Holding, reason: Option<Text>, writes: &mut Writes) {
        coupon.set_stage(Stage::Void, writes);
        self.counts.coupons_voided += 1;
        self.log(&coupon.owner, What::Voided { coupon: coupon.id, reason }, writes);
    }
}

impl Shop {
    /// A user's coupons, in every state.
    pub fn coupons(&self, user: Id, query: ListQuery) -> Result<Coupons, Error> {
        let (list, now) = (("coupons", user), self.db.now());
        let after: Option<CouponId> = query.cursor.map(|cursor| cursor.open(&list)).transpose()?;
        let limit = Limit::or(query.limit, 1000);
        let listed = self.transact(move |read, _| {
            let (mut coupons, mut stakes) = (Vec::new(), Customer::load(&list.1, read)?.stakes);
            stakes.retain(|(campaign, _)| after.is_none_or(|after| *campaign >= after.campaign));
            for (campaign, _) in stakes {
                let pack = Holding::owned(&list.1, campaign, read)?;
                coupons.extend(
                    pack.iter()
                        .filter(|coupon| Some(coupon.id) > after)
                        .map(|coupon| coupon.shown(now)),
                );
                if coupons.len() > limit {
                    break;
                }
            }
            let next = (coupons.len() > limit).then(|| Cursor::seal(&list, &coupons[limit - 1].id));
            coupons.truncate(limit);
            Ok(Coupons { coupons, next })
        });
        listed.wait()
    }

    /// One coupon.
    pub fn coupon(&self, id: CouponId) -> Result<Coupon, Error> {
        let now = self.db.now();
        self.transact(move |read, _| Ok(Holding::find(id, read)?.shown(now))).wait()
    }
}
