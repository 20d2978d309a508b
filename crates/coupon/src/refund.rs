//! Refunds, which may come twice, out of order, or before their order.

use kvengine::{Id, Pending, Writes};
use serde::{Deserialize, Serialize};

use crate::{
    Campaign, Error, Money, Outcome, State, Trigger,
    journal::What,
    ledger::Ledger,
    rows::{OrderRow, Progress, Table},
    wallet::Holding,
};

/// How much of an order has been refunded.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    feature = "openapi",
    derive(utoipa::ToSchema),
    schema(examples(json!({"user": "ann", "order": "order-1", "refunded": "68.00"})))
)]
pub struct Refund {
    pub user: Id,
    pub order: Id,
    /// The total so far. The highest that has been reported counts.
    pub refunded: Money,
}

/// What a refund did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Voided {
    /// How many coupons this call voided.
    pub voided: u32,
}

impl Campaign {
    /// Records a refund. One that takes the order below the minimum takes its pack back.
    pub fn refund(&self, refund: Refund) -> Result<Voided, Error> {
        self.submit_refund(refund).wait()
    }

    /// Starts [`refund`](Self::refund) without waiting for it.
    pub fn submit_refund(&self, refund: Refund) -> Pending<Voided, Error> {
        self.transact(move |ledger, writes| {
            ledger.rules.admit(Trigger::FirstOrder)?;
            let refunded = ledger.rules.currency.minor(refund.refunded, "refunded")?;
            let earlier = ledger.order_of(&refund.user, &refund.order)?;
            let mut row = earlier.unwrap_or(OrderRow {
                user: refund.user.clone(),
                refunded: Default::default(),
                payment: None,
            });
            let mut voided = 0;
            if refunded <= row.refunded {
                return Ok(Voided { voided });
            }
            row.refunded = refunded;
            if let Some(payment) =
                row.payment.as_mut().filter(|payment| payment.is_undone_by(refunded))
                && matches!(payment.outcome, None | Some(Outcome::NotFirst))
            {
                let was_bid = payment.outcome.replace(Outcome::Refunded).is_none();
                voided = ledger.disqualify(&refund, was_bid, writes)?;
            }
            writes.put_row(&ledger.number().key(Table::Orders), refund.order.as_bytes(), &row);
            Ok(Voided { voided })
        })
    }
}

impl Ledger<'_> {
    /// Undoes what a qualifying order had earned, and counts the coupons voided.
    fn disqualify(
        &mut self,
        refund: &Refund,
        was_bid: bool,
        writes: &mut Writes,
    ) -> Result<u32, Error> {
        let mut person = self.person(&refund.user)?;
        let mut voided = 0;
        match &mut person.entrant.progress {
            _ if !was_bid => {
                person.entrant.later_orders = person.entrant.later_orders.saturating_sub(1);
                self.counts.add_outcome(Outcome::NotFirst, -1);
            }
            Progress::Waiting(entry) => {
                self.unlist(person.user, entry, person.customer.flag.is_some(), writes);
                person.entrant.progress = Progress::Withdrawn(refund.order.clone());
                person.customer.set_stake(self.number(), None);
            }
            Progress::Granted { grant, refunded } => {
                *refunded = true;
                self.counts.revoked += 1;
                self.log(person.user, What::Revoked { order: refund.order.clone() }, writes);
                for mut coupon in Holding::pack(self.rules, *grant, false, self.read)? {
                    match coupon.state(self.now) {
                        State::Available => {
                            self.void(&mut coupon, None, writes);
                            voided += 1;
                        }
                        State::Held => coupon.void_on_lapse(writes),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        self.counts.add_outcome(Outcome::Refunded, 1);
        person.save(self.number(), writes);
        self.save(writes);
        Ok(voided)
    }
}
