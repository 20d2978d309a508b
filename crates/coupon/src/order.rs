//! Paid orders and claims: the two ways to bid for a pack.

use std::collections::BTreeMap;

use kvengine::{Id, Invalid, Pending, Text, Time, Writes};
use serde::{Deserialize, Serialize};

use crate::{
    Banner, Campaign, Currency, Error, Fingerprint, Grant, Money, Outcome, Risk, Segment, Status,
    Trigger,
    fingerprint::{Print, prints},
    ledger::{Ledger, Person},
    money::Minor,
    rows::{Entry, OrderRow, Payment, Progress, Table},
    rules::Rules,
    status::Subject,
};

/// A paid order, as the payment callback reports it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    feature = "openapi",
    derive(utoipa::ToSchema),
    schema(examples(json!({"user": "ann", "order": "order-1", "amount": "68.00", "segment": "new"})))
)]
pub struct Order {
    pub user: Id,
    pub order: Id,
    pub amount: Money,
    pub segment: Segment,
    /// Now, when left out, if the campaign is on now.
    pub paid_at: Option<Time>,
    pub currency: Option<Currency>,
    pub channel: Option<Id>,
    pub pay_method: Option<Id>,
    pub source: Option<Id>,
    pub risk: Option<Risk>,
    /// Kind, such as `device`, to value.
    #[serde(default)]
    pub fingerprints: BTreeMap<Id, Fingerprint>,
}

impl Order {
    /// An order paid now, of which nothing else is known.
    pub fn new(user: Id, order: Id, amount: Money, segment: Segment) -> Self {
        Self {
            user,
            order,
            amount,
            segment,
            paid_at: None,
            currency: None,
            channel: None,
            pay_method: None,
            source: None,
            risk: None,
            fingerprints: BTreeMap::new(),
        }
    }
}

/// A user's request for the pack of a claimed campaign.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(examples(json!({"user": "ann", "segment": "new"}))))]
pub struct Claim {
    pub user: Id,
    pub segment: Segment,
    pub risk: Option<Risk>,
    #[serde(default)]
    pub fingerprints: BTreeMap<Id, Fingerprint>,
}

/// What became of an order or claim, and what the app should show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Receipt {
    pub status: Status,
    pub outcome: Outcome,
    /// False for a repeat.
    pub changed: bool,
    pub banner: Banner,
    pub image: Option<Text>,
    /// The pack that the user got, by this order or another.
    pub grant: Option<Grant>,
}

impl Campaign {
    /// Records a paid order, and grants the pack if it earns one. A repeat changes nothing.
    pub fn order(&self, order: Order) -> Result<Receipt, Error> {
        self.submit_order(order).wait()
    }

    /// Starts [`order`](Self::order) without waiting for it.
    #[inline]
    pub fn submit_order(&self, order: Order) -> Pending<Receipt, Error> {
        self.transact(move |ledger, writes| ledger.take_order(&order, writes))
    }

    /// Grants the pack of a claimed campaign, once a user and within stock.
    pub fn claim(&self, claim: Claim) -> Result<Receipt, Error> {
        self.submit_claim(claim).wait()
    }

    /// Starts [`claim`](Self::claim) without waiting for it.
    pub fn submit_claim(&self, claim: Claim) -> Pending<Receipt, Error> {
        self.transact(move |ledger, writes| ledger.take_claim(&claim, writes))
    }
}

impl Entry {
    pub(crate) fn new(
        order: Option<(Id, Minor)>,
        segment: Segment,
        paid_at: Time,
        prints: Vec<Print>,
    ) -> Self {
        Self { order, segment, paid_at, arrival: 0, prints, met_empty_stock: false, cleared: false }
    }
}

impl Ledger<'_> {
    fn take_order(&mut self, order: &Order, writes: &mut Writes) -> Result<Receipt, Error> {
        let rules = self.rules;
        rules.admit(Trigger::FirstOrder)?;
        rules.currency.admit(order.currency)?;
        let amount = rules.currency.minor(order.amount, "amount")?;
        let earlier = self.order_of(&order.user, &order.order)?;
        let mut person = self.person(&order.user)?;
        if let Some(OrderRow { payment: Some(payment), .. }) = &earlier {
            if payment.amount != amount {
                return Err(Error::OrderConflict { order: order.order.clone(), field: "amount" });
            }
            return self.receipt(&person, payment.outcome, None, false);
        }

        let refunded = earlier.map(|row| row.refunded).unwrap_or_default();
        let mut payment = rules.payment(order, amount, self.now)?;
        let prints = prints(&order.fingerprints, rules)?;
        payment.outcome = rules
            .shortfall(&payment)?
            .or(payment.is_undone_by(refunded).then_some(Outcome::Refunded));
        let flag_raised = self.heed_risk(&mut person, order.risk, writes)?;
        let is_first = matches!(person.entrant.progress, Progress::Unseen | Progress::Tried(_));
        let mut grant = None;
        match (payment.outcome, is_first) {
            (None, true) => {
                let entry = Entry::new(
                    Some((order.order.clone(), amount)),
                    order.segment,
                    payment.paid_at,
                    prints,
                );
                grant = self.enter(&mut person, entry, writes)?;
            }
            (None, false) => {
                payment.outcome = Some(Outcome::NotFirst);
                person.entrant.later_orders = person.entrant.later_orders.saturating_add(1);
            }
            (Some(_), true) => person.entrant.progress = Progress::Tried(order.order.clone()),
            (Some(_), false) => {}
        }

        let outcome = payment.outcome;
        outcome.inspect(|outcome| self.counts.add_outcome(*outcome, 1));
        let row = OrderRow { user: order.user.clone(), refunded, payment: Some(payment) };
        writes.put_row(&self.number().key(Table::Orders), order.order.as_bytes(), &row);
        person.save_entrant(self.number(), writes);
        if flag_raised || outcome.is_none() {
            person.customer.save(person.user, writes);
        }
        self.save(writes);
        self.receipt(&person, outcome, grant, true)
    }

    fn take_claim(&mut self, claim: &Claim, writes: &mut Writes) -> Result<Receipt, Error> {
        self.rules.admit(Trigger::Claim)?;
        let prints = prints(&claim.fingerprints, self.rules)?;
        let mut person = self.person(&claim.user)?;
        if !matches!(person.entrant.progress, Progress::Unseen) {
            return self.receipt(&person, None, None, false);
        }
        let flag_raised = self.heed_risk(&mut person, claim.risk, writes)?;
        if !self.rules.is_open_at(self.now) {
            if flag_raised {
                person.customer.save(person.user, writes);
            }
            return self.receipt(&person, Some(Outcome::OutsideWindow), None, flag_raised);
        }
        let grant =
            self.enter(&mut person, Entry::new(None, claim.segment, self.now, prints), writes)?;
        person.save(self.number(), writes);
        self.save(writes);
        self.receipt(&person, None, grant, true)
    }

    /// `fixed` is the outcome of an order that is not the user's bid; `fresh`, a grant just made.
    #[inline]
    pub fn receipt(
        &self,
        person: &Person,
        fixed: Option<Outcome>,
        fresh: Option<Grant>,
        changed: bool,
    ) -> Result<Receipt, Error> {
        let grant = fresh.map_or_else(|| self.grant_of(person), |fresh| Ok(Some(fresh)))?;
        let status = self.status(
            person,
            if fixed.is_some() { Subject::Other } else { Subject::Bid },
            grant.as_ref(),
        );
        let outcome = fixed.unwrap_or_else(|| self.outcome_of_bid(person));
        Ok(Receipt {
            status,
            outcome,
            changed,
            banner: status.banner(),
            image: self.image(status),
            grant,
        })
    }
}

fn needed<'a>(value: &'a Option<Id>, field: &str) -> Result<&'a Id, Invalid> {
    value
        .as_ref()
        .ok_or_else(|| Invalid::new(field, "is missing, and this campaign's rules depend on it"))
}

impl Rules {
    #[inline]
    pub(crate) fn admit(&self, trigger: Trigger) -> Result<(), Invalid> {
        match self.trigger {
            own if own == trigger => Ok(()),
            Trigger::Claim => {
                Err(Invalid::new("trigger", "this campaign takes claims, not orders"))
            }
            Trigger::FirstOrder => {
                Err(Invalid::new("trigger", "this campaign takes orders, not claims"))
            }
        }
    }

    #[inline]
    fn payment(&self, order: &Order, amount: Minor, now: Time) -> Result<Payment, Invalid> {
        // A late callback would otherwise be judged by when it came, and lose the pack for good.
        if order.paid_at.is_none() && !self.is_open_at(now) {
            return Err(Invalid::new(
                "paid_at",
                "is missing, and the campaign is not on now; say when the order was paid",
            ));
        }
        Ok(Payment {
            amount,
            min_amount: self.min_amount,
            segment: order.segment,
            paid_at: Time::of_event(order.paid_at, now, "paid_at")?,
            channel: order.channel.clone(),
            pay_method: order.pay_method.clone(),
            source: order.source.clone(),
            risk: order.risk,
            outcome: None,
        })
    }

    /// The first of the campaign's conditions that an order fails.
    #[inline]
    fn shortfall(&self, payment: &Payment) -> Result<Option<Outcome>, Invalid> {
        let among = |allowed: &Option<Vec<Id>>, value, field| match allowed {
            Some(allowed) => Ok::<_, Invalid>(allowed.contains(needed(value, field)?)),
            None => Ok(true),
        };
        let right_channel = among(&self.channels, &payment.channel, "channel")?;
        let right_method = match &self.pay_methods {
            None => true,
            Some(methods) => {
                let used = needed(&payment.pay_method, "pay_method")?;
                let method = methods.iter().find(|method| method.id == *used);
                method
                    .map_or(Ok(false), |method| among(&method.sources, &payment.source, "source"))?
            }
        };
        let conditions = [
            (self.is_open_at(payment.paid_at), Outcome::OutsideWindow),
            (payment.amount >= self.min_amount, Outcome::BelowMinimum),
            (right_channel, Outcome::WrongChannel),
            (right_method, Outcome::WrongPayMethod),
        ];
        Ok(conditions.into_iter().find(|(met, _)| !met).map(|(_, outcome)| outcome))
    }
}
