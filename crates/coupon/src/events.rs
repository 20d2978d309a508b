//! The journal as a feed of events, for shops whose coupons live in another system.

use kvengine::{Cursor, Id, Limit, Name, StoreError, Text, Time};
use serde::{Deserialize, Serialize};

use crate::{
    Campaign, CouponId, CouponTerms, Currency, Error, Grant, ListQuery, Money,
    journal::{Logged, Position, What, entry_at},
    ledger::Ledger,
};

/// Something that happened to a user's pack or coupon.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Event {
    /// The same each time the event is read or delivered, and no other event's.
    pub id: String,
    /// Counts up from 1 in each campaign.
    pub sequence: u64,
    pub timestamp: Time,
    pub campaign: Name,
    pub currency: Currency,
    #[serde(flatten)]
    pub change: Change,
}

/// What an event tells.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", content = "data")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Change {
    #[serde(rename = "pack.granted")]
    Granted {
        #[serde(flatten)]
        grant: Grant,
        expires_at: Time,
        coupons: Vec<GrantedCoupon>,
    },
    /// The order that earned the pack was refunded. Each coupon that becomes void has its own event.
    #[serde(rename = "pack.revoked")]
    Revoked { user: Id, order: Id },
    /// `reason` is given when it was voided by hand.
    #[serde(rename = "coupon.voided")]
    Voided { user: Id, coupon: CouponId, reason: Option<Text> },
    #[serde(rename = "coupon.redeemed")]
    Redeemed { user: Id, coupon: CouponId, order: Id, amount: Money, discount: Money },
    #[serde(rename = "coupon.restored")]
    Restored { user: Id, coupon: CouponId, order: Id },
}

/// One coupon of a pack that was granted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct GrantedCoupon {
    pub id: CouponId,
    #[serde(flatten)]
    pub terms: CouponTerms,
}

/// Events in the order in which they happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Events {
    pub events: Vec<Event>,
    /// Where to resume, now or later.
    pub next: Cursor,
}

/// A place in the feed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    position: Position,
    /// How many events come before it.
    pub passed: u64,
}

impl Campaign {
    /// The campaign's events, from the start or from a cursor.
    pub fn events(&self, query: ListQuery) -> Result<Events, Error> {
        let listed = self.transact(move |ledger, _| {
            let list = ("events", ledger.rules.identity.tag);
            let from = query
                .cursor
                .as_ref()
                .map(|cursor| cursor.open(&list))
                .transpose()?
                .unwrap_or_default();
            let events = ledger.events_from(from, Limit::or(query.limit, 100))?;
            let next = Cursor::seal(&list, &events.last().map_or(from, |(_, after)| *after));
            Ok(Events { events: events.into_iter().map(|(event, _)| event).collect(), next })
        });
        listed.wait()
    }
}

impl Ledger<'_> {
    /// Up to `limit` events, each with the place after it.
    pub fn events_from(
        &self,
        mut from: Bookmark,
        limit: usize,
    ) -> Result<Vec<(Event, Bookmark)>, StoreError> {
        let mut events = Vec::new();
        while events.len() < limit
            && let Some((entry, position)) = entry_at(self.number(), from.position, self.read)?
        {
            let (identity, sequence) = (&self.rules.identity, from.passed.saturating_add(1));
            let event = Event {
                id: format!("evt_{:08x}{:x}_{sequence}", identity.tag, identity.number.0),
                sequence,
                timestamp: entry.at,
                campaign: identity.name.clone(),
                currency: self.rules.currency,
                change: self.change(entry, from.position)?,
            };
            from = Bookmark { position, passed: sequence };
            events.push((event, from));
        }
        Ok(events)
    }

    fn change(
        &self,
        Logged { at, user, what }: Logged,
        position: Position,
    ) -> Result<Change, StoreError> {
        let currency = self.rules.currency;
        Ok(match what {
            What::Granted(granted) => {
                let terms = self.number().terms(granted.revision, self.read)?;
                let coupons = terms.coupons.iter().zip(0..).map(|(deal, index)| GrantedCoupon {
                    id: CouponId { campaign: self.number(), grant: position, index },
                    terms: deal.shown(currency),
                });
                let grant = Grant::new(at, user, granted, terms, self.rules);
                Change::Granted { grant, expires_at: terms.expiry(at), coupons: coupons.collect() }
            }
            What::Revoked { order } => Change::Revoked { user, order },
            What::Voided { coupon, reason } => Change::Voided { user, coupon, reason },
            What::Redeemed { coupon, order, amount, discount } => Change::Redeemed {
                user,
                coupon,
                order,
                amount: currency.money(amount),
                discount: currency.money(discount),
            },
            What::Restored { coupon, order } => Change::Restored { user, coupon, order },
        })
    }
}
