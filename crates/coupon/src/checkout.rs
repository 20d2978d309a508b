//! Spending a coupon: hold, commit, release, restore.
//!
//! Invariant: a coupon is on at most one order at a time, and an order has at most one coupon.

use std::time::Duration;

use kvengine::{Direction, Id, Read, Start, Time, Writes, row};
use serde::{Deserialize, Serialize};

use crate::{
    Coupon, CouponId, Currency, Error, Money, Shop, State,
    journal::What,
    ledger::Ledger,
    money::Minor,
    rows::{Customer, ORDER_COUPONS, TO_VOID},
    wallet::{Holding, Sale, Stage},
};

/// A checkout that wants a coupon.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    feature = "openapi",
    derive(utoipa::ToSchema),
    schema(examples(json!({"user": "ann", "order": "order-2", "amount": "129.00"})))
)]
pub struct Hold {
    pub user: Id,
    pub order: Id,
    /// The order's total before the discount.
    pub amount: Money,
    pub currency: Option<Currency>,
}

/// Names the order that a call is about.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(examples(json!({"order": "order-2"}))))]
pub struct ForOrder {
    pub order: Id,
}

/// A coupon after a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Changed {
    #[serde(flatten)]
    pub coupon: Coupon,
    /// False for a repeat.
    pub changed: bool,
}

pub(crate) fn unavailable(state: State) -> Error {
    let why = match state {
        State::Available => "this order does not hold it; hold it first",
        State::Held => "an order holds it",
        State::Used => "it has been used",
        State::Expired => "it has expired",
        State::Void => "it is void",
    };
    Error::CouponUnavailable { why }
}

impl Shop {
    /// Reserves a coupon for one order. Again, it renews and reprices.
    pub fn hold(&self, id: CouponId, hold: Hold) -> Result<Coupon, Error> {
        let held = self.change_coupon(id, move |ledger, coupon, writes| {
            let (currency, now) = (ledger.rules.currency, ledger.now);
            currency.admit(hold.currency)?;
            let amount = currency.minor(hold.amount, "amount")?;
            let refusals = [
                (coupon.owner != hold.user, "it is another user's"),
                (
                    Customer::load(&coupon.owner, ledger.read)?.is_confirmed(),
                    "its owner is flagged",
                ),
                (
                    coupon.history.cancelled.contains(&hold.order),
                    "this order was cancelled and gave it back",
                ),
            ];
            if let Some((_, why)) = refusals.into_iter().find(|(applies, _)| *applies) {
                return Err(Error::CouponUnavailable { why });
            }
            let renewed =
                now.saturating_add(Duration::from_secs(60 * u64::from(ledger.rules.hold_minutes)));
            let until = match (coupon.state(now), &coupon.history.stage) {
                (State::Available, _) => renewed,
                // Renewing must not keep alive a coupon that only this hold is keeping alive.
                (State::Held, Stage::Held { sale, until }) if sale.order == hold.order => {
                    if coupon.pack_refunded || now >= coupon.expires_at { *until } else { renewed }
                }
                (state, _) => return Err(unavailable(state)),
            };
            if let Some(other) = other_coupon(&hold.order, id, now, ledger.read)? {
                return Err(Error::OrderHasCoupon(other));
            }
            if amount < coupon.deal.min_spend {
                return Err(Error::BelowMinSpend {
                    min_spend: currency.money(coupon.deal.min_spend),
                });
            }
            let sale =
                Sale { order: hold.order.clone(), amount, discount: coupon.deal.discount(amount) };
            forget_order(coupon, ledger.read, writes)?;
            writes.put_row(ORDER_COUPONS, hold.order.as_bytes(), &id);
            coupon.set_stage(Stage::Held { sale, until }, writes);
            Ok(true)
        });
        Ok(held?.coupon)
    }

    /// Spends a coupon on the order that holds it, or whose hold lapsed with no one taking it.
    pub fn commit(&self, id: CouponId, order: Id) -> Result<Changed, Error> {
        self.change_coupon(id, move |ledger, coupon, writes| {
            let sale = match (coupon.state(ledger.now), &coupon.history.stage) {
                (_, Stage::Used(sale)) if sale.order == order => return Ok(false),
                (State::Held | State::Available, Stage::Held { sale, .. })
                    if sale.order == order =>
                {
                    sale.clone()
                }
                (state, _) => return Err(unavailable(state)),
            };
            if other_coupon(&order, id, ledger.now, ledger.read)?.is_some() {
                return Err(Error::CouponUnavailable {
                    why: "its hold lapsed, and the order has taken another",
                });
            }
            ledger.counts.coupons_used += 1;
            ledger.counts.money_given =
                Minor(ledger.counts.money_given.0.saturating_add(sale.discount.0));
            let redeemed = What::Redeemed {
                coupon: id,
                order: order.clone(),
                amount: sale.amount,
                discount: sale.discount,
            };
            ledger.log(&coupon.owner, redeemed, writes);
            writes.put_row(ORDER_COUPONS, order.as_bytes(), &id);
            coupon.set_stage(Stage::Used(sale), writes);
            Ok(true)
        })
    }

    /// Ends an order's hold, if it has one.
    pub fn release(&self, id: CouponId, order: Id) -> Result<Changed, Error> {
        self.change_coupon(id, move |ledger, coupon, writes| {
            let is_held =
                matches!(&coupon.history.stage, Stage::Held { sale, .. } if sale.order == order);
            if is_held {
                ledger.set_free(coupon, writes)?;
            }
            Ok(is_held)
        })
    }

    /// Gives back a coupon that was spent on an order which has since been cancelled.
    pub fn restore(&self, id: CouponId, order: Id) -> Result<Changed, Error> {
        self.change_coupon(id, move |ledger, coupon, writes| {
            let discount = match &coupon.history.stage {
                Stage::Used(sale) if sale.order == order => sale.discount,
                _ => return Ok(false),
            };
            ledger.counts.coupons_used = ledger.counts.coupons_used.saturating_sub(1);
            ledger.counts.money_given =
                Minor(ledger.counts.money_given.0.saturating_sub(discount.0));
            ledger.log(&coupon.owner, What::Restored { coupon: id, order: order.clone() }, writes);
            coupon.history.cancelled.push(order.clone());
            ledger.set_free(coupon, writes)?;
            Ok(true)
        })
    }

    /// Writes the events for coupons of refunded packs whose holds have lapsed.
    pub(crate) fn void_lapsed(&self) -> Result<(), Error> {
        let now = self.db.now();
        let step = move |read: &dyn Read, writes: &mut Writes| {
            let mut due = None;
            read.zset_range(
                TO_VOID,
                Direction::Ascending,
                Start::Rank(0),
                1,
                &mut |member, until| {
                    due = (until <= now.micros() as f64).then(|| member.to_vec());
                },
            );
            let Some(member) = due else { return Ok(false) };
            writes.zset_remove(TO_VOID, &member);
            match Holding::find(row::decode(&member)?, read) {
                Ok(mut coupon) if matches!(coupon.history.stage, Stage::Held { .. }) => {
                    let mut ledger = Ledger::open(coupon.rules, read, now)?;
                    ledger.set_free(&mut coupon, writes)?;
                    ledger.save(writes);
                }
                Ok(_) | Err(Error::NoCoupon) => {}
                Err(error) => return Err(error),
            }
            Ok(true)
        };
        while self.transact(step).wait()? {}
        Ok(())
    }

    /// Runs `change`, which says whether it changed anything, on one coupon.
    pub(crate) fn change_coupon(
        &self,
        id: CouponId,
        change: impl Fn(&mut Ledger, &mut Holding, &mut Writes) -> Result<bool, Error> + Send + 'static,
    ) -> Result<Changed, Error> {
        let now = self.db.now();
        let changed = self.transact(move |read, writes| {
            let mut coupon = Holding::find(id, read)?;
            let mut ledger = Ledger::open(coupon.rules, read, now)?;
            let changed = change(&mut ledger, &mut coupon, writes)?;
            if changed {
                ledger.save(writes);
            }
            Ok(Changed { coupon: coupon.shown(now), changed })
        });
        changed.wait()
    }
}

impl Ledger<'_> {
    /// Takes a coupon off its order. One of a refunded pack becomes void rather than available.
    fn set_free(&mut self, coupon: &mut Holding, writes: &mut Writes) -> Result<(), Error> {
        forget_order(coupon, self.read, writes)?;
        let was_void = coupon.state(self.now) == State::Void;
        if was_void || (coupon.pack_refunded && self.now < coupon.expires_at) {
            self.void(coupon, None, writes);
        } else {
            coupon.set_stage(Stage::Free, writes);
        }
        Ok(())
    }
}

/// The coupon other than `this` that `order` holds or has used.
fn other_coupon(
    order: &Id,
    this: CouponId,
    now: Time,
    read: &dyn Read,
) -> Result<Option<CouponId>, Error> {
    let Some(other) = read.row(ORDER_COUPONS, order.as_bytes())?.filter(|other| *other != this)
    else {
        return Ok(None);
    };
    match Holding::find(other, read) {
        Ok(coupon) => {
            Ok(coupon.sale(now).is_some_and(|sale| sale.order == *order).then_some(other))
        }
        Err(Error::NoCoupon) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Removes the note that the coupon's order has it.
fn forget_order(coupon: &Holding, read: &dyn Read, writes: &mut Writes) -> Result<(), Error> {
    if let Stage::Held { sale, .. } | Stage::Used(sale) = &coupon.history.stage
        && read.row(ORDER_COUPONS, sale.order.as_bytes())? == Some(coupon.id)
    {
        writes.hash_remove(ORDER_COUPONS, sale.order.as_bytes());
    }
    Ok(())
}
