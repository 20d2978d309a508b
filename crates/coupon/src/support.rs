//! For support: why someone got no pack, and granting or voiding by hand.

use kvengine::{Id, Invalid, Text, Time};
use serde::{Deserialize, Serialize};

use crate::{
    Campaign, Changed, CouponId, Currency, Error, Flag, Grant, Money, Outcome, Receipt, Risk,
    Segment, Shop, State,
    checkout::unavailable,
    ledger::Ledger,
    rows::{Entry, OrderRow, Progress, Table},
};

/// An order as it was received, without its fingerprints, and what has become of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OrderRecord {
    pub user: Id,
    pub order: Id,
    pub amount: Money,
    pub currency: Currency,
    pub segment: Segment,
    pub paid_at: Time,
    pub channel: Option<Id>,
    pub pay_method: Option<Id>,
    pub source: Option<Id>,
    pub risk: Option<Risk>,
    pub refunded: Money,
    pub outcome: Outcome,
    /// The outcome as a sentence.
    pub why: &'static str,
}

/// Why a user has or has not got a pack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Explanation {
    /// Null if the campaign has heard nothing of the user.
    pub outcome: Option<Outcome>,
    pub why: &'static str,
    /// The user's first qualifying order, or else their latest.
    pub order: Option<OrderRecord>,
    pub flag: Option<Flag>,
    pub grant: Option<Grant>,
}

/// A pack to grant by hand.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    feature = "openapi",
    derive(utoipa::ToSchema),
    schema(examples(json!({"user": "ann", "segment": "new", "reason": "The callback was lost"})))
)]
pub struct HandGrant {
    pub user: Id,
    pub segment: Segment,
    /// It is kept with the grant.
    pub reason: Text,
}

/// Why something is done by hand.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(examples(json!({"reason": "Sold on a forum"}))))]
pub struct Reason {
    /// It is kept in the event.
    pub reason: Text,
}

fn check_reason(reason: &Text) -> Result<(), Invalid> {
    if reason.trim().is_empty() {
        Err(Invalid::new("reason", "is blank; say why, for the record"))
    } else {
        Ok(())
    }
}

impl Outcome {
    fn why(self) -> &'static str {
        match self {
            Self::OutsideWindow => {
                "The order was paid before the campaign started or after it ended."
            }
            Self::BelowMinimum => "The order came to less than the campaign's minimum.",
            Self::WrongChannel => "The order came through a channel that the campaign leaves out.",
            Self::WrongPayMethod => {
                "The order was paid by a method, or from a source, that the campaign leaves out."
            }
            Self::Refunded => "A refund took the order below the minimum.",
            Self::NotFirst => {
                "Only a user's first qualifying order can earn the pack, and this one came later."
            }
            Self::Flagged => {
                "The user is flagged as a sock puppet, and waits until they are cleared."
            }
            Self::Paused => "The campaign is paused, and the user waits until it resumes.",
            Self::SoldOut => "The packs ran out, and the user waits for more stock.",
            Self::Granted => "The user got the pack.",
        }
    }
}

impl Campaign {
    /// One order.
    pub fn order_record(&self, order: Id) -> Result<OrderRecord, Error> {
        self.transact(move |ledger, _| ledger.order_record(&order)).wait()
    }

    /// Why a user has or has not got a pack.
    pub fn explain(&self, user: Id) -> Result<Explanation, Error> {
        let explained = self.transact(move |ledger, _| {
            let person = ledger.person(&user)?;
            let grant = ledger.grant_of(&person)?;
            let order = match &person.entrant.progress {
                Progress::Tried(order) | Progress::Withdrawn(order) => Some(order),
                Progress::Waiting(entry) => entry.order.as_ref().map(|(order, _)| order),
                _ => grant.as_ref().and_then(|grant| grant.order.as_ref()),
            };
            let order = order.map(|order| ledger.order_record(order)).transpose()?;
            let outcome = match person.entrant.progress {
                Progress::Unseen | Progress::Tried(_) => order.as_ref().map(|order| order.outcome),
                _ => Some(ledger.outcome_of_bid(&person)),
            };
            let why = outcome.map_or(
                "The campaign has received no order or claim from this user.",
                Outcome::why,
            );
            Ok(Explanation { outcome, why, order, flag: person.customer.flag, grant })
        });
        explained.wait()
    }

    /// Grants a pack despite any flag, pause or window; but within stock, and never a second one.
    pub fn grant_by_hand(&self, grant: HandGrant) -> Result<Receipt, Error> {
        check_reason(&grant.reason)?;
        let granted = self.transact(move |ledger, writes| {
            let mut person = ledger.person(&grant.user)?;
            let entry = match &person.entrant.progress {
                Progress::Granted { .. } => return ledger.receipt(&person, None, None, false),
                Progress::Waiting(entry) => {
                    ledger.unlist(person.user, entry, person.customer.flag.is_some(), writes);
                    Entry { segment: grant.segment, ..Entry::clone(entry) }
                }
                _ => Entry::new(None, grant.segment, ledger.now, Vec::new()),
            };
            if ledger.counts.stock_left(ledger.rules, grant.segment) == Some(0) {
                return Err(Error::SoldOut);
            }
            let fresh = ledger.grant(&mut person, entry, Some(grant.reason.clone()), writes);
            person.save(ledger.number(), writes);
            ledger.save(writes);
            ledger.receipt(&person, None, Some(fresh), true)
        });
        granted.wait()
    }
}

impl Shop {
    /// Voids an available coupon.
    pub fn void(&self, id: CouponId, reason: Text) -> Result<Changed, Error> {
        check_reason(&reason)?;
        self.change_coupon(id, move |ledger, coupon, writes| match coupon.state(ledger.now) {
            State::Available => {
                ledger.void(coupon, Some(reason.clone()), writes);
                Ok(true)
            }
            State::Void => Ok(false),
            state => Err(unavailable(state)),
        })
    }
}

impl Ledger<'_> {
    fn order_record(&self, order: &Id) -> Result<OrderRecord, Error> {
        let row = self.read.row(&self.number().key(Table::Orders), order.as_bytes())?;
        let Some(OrderRow { user, refunded, payment: Some(payment) }) = row else {
            return Err(Error::NoOrder(order.clone()));
        };
        let outcome = payment.outcome.unwrap_or(self.outcome_of_bid(&self.person(&user)?));
        let currency = self.rules.currency;
        Ok(OrderRecord {
            user,
            order: order.clone(),
            amount: currency.money(payment.amount),
            currency,
            segment: payment.segment,
            paid_at: payment.paid_at,
            channel: payment.channel,
            pay_method: payment.pay_method,
            source: payment.source,
            risk: payment.risk,
            refunded: currency.money(refunded),
            outcome,
            why: outcome.why(),
        })
    }
}
