//! Flags on sock puppets, which hold in all campaigns.

use kvengine::{Id, Invalid, Name, Read, StoreError, Time, Writes};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Shop,
    ledger::{Ledger, Person},
    rows::{CampaignNumber, Customer, Progress, Stake},
};

/// How sure the shop is that an account is a sock puppet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Risk {
    /// Raises no flag, and clears none.
    Clear,
    /// Gets no pack until cleared.
    Suspected,
    /// Also cannot spend the coupons they have.
    Confirmed,
}

/// A flag on a user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Flag {
    pub risk: Risk,
    pub cause: FlagCause,
    /// The kind of fingerprint that was shared, if that is the cause.
    pub kind: Option<Id>,
    pub since: Time,
}

/// What raised a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum FlagCause {
    ByHand,
    /// The `risk` of an order or claim.
    Order,
    /// A fingerprint that had already got a pack.
    Fingerprint,
}

/// A flag to raise by hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(examples(json!({"risk": "suspected"}))))]
pub struct NewFlag {
    pub risk: Risk,
}

impl Shop {
    /// A user's flag.
    pub fn flag_of(&self, user: Id) -> Result<Flag, Error> {
        self.transact(move |read, _| {
            Customer::load(&user, read)?.flag.ok_or_else(|| Error::NoFlag(user.clone()))
        })
        .wait()
    }

    /// Flags a user, or changes the risk of their flag.
    pub fn flag(&self, user: Id, risk: Risk) -> Result<Flag, Error> {
        if risk == Risk::Clear {
            return Err(Invalid::new(
                "risk",
                "must be suspected or confirmed; to clear a user, delete the flag",
            )
            .into());
        }
        let now = self.db.now();
        let flagged = self.transact(move |read, writes| {
            let mut customer = Customer::load(&user, read)?;
            let flag = match customer.flag.take() {
                Some(earlier) => Flag { risk, ..earlier },
                None => {
                    relist_waiting(
                        &user,
                        &customer,
                        Move::Flag { but_in: None },
                        read,
                        now,
                        writes,
                    )?;
                    Flag { risk, cause: FlagCause::ByHand, kind: None, since: now }
                }
            };
            customer.flag = Some(flag.clone());
            customer.save(&user, writes);
            Ok(flag)
        });
        flagged.wait()
    }

    /// Clears a user, and grants what they waited for and can now have.
    pub fn clear_flag(&self, user: Id) -> Result<(), Error> {
        let now = self.db.now();
        let cleared = self.transact(move |read, writes| {
            let mut customer = Customer::load(&user, read)?;
            let waited_in = relist_waiting(&user, &customer, Move::Clear, read, now, writes)?;
            if customer.flag.take().is_some() {
                customer.save(&user, writes);
            }
            Ok(waited_in)
        });
        self.serve_each(cleared.wait()?)
    }
}

impl Ledger<'_> {
    /// Raises the flag that a new order's or claim's `risk` asks for, and says whether it did.
    #[inline]
    pub fn heed_risk(
        &mut self,
        person: &mut Person,
        risk: Option<Risk>,
        writes: &mut Writes,
    ) -> Result<bool, StoreError> {
        let standing = person.customer.flag.as_ref().map_or(Risk::Clear, |flag| flag.risk);
        let Some(risk) = risk.filter(|risk| *risk > standing) else { return Ok(false) };
        self.raise_flag(
            person,
            Flag { risk, cause: FlagCause::Order, kind: None, since: self.now },
            writes,
        )?;
        Ok(true)
    }

    pub fn raise_flag(
        &mut self,
        person: &mut Person,
        flag: Flag,
        writes: &mut Writes,
    ) -> Result<(), StoreError> {
        if person.customer.flag.is_none() {
            if let Progress::Waiting(entry) = &person.entrant.progress {
                self.unlist(person.user, entry, false, writes);
                self.enlist(person.user, entry, true, writes);
            }
            let elsewhere = Move::Flag { but_in: Some(self.number()) };
            relist_waiting(person.user, &person.customer, elsewhere, self.read, self.now, writes)?;
        }
        person.customer.flag = Some(flag);
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Move {
    /// Out of the queues, leaving the campaign whose ledger is open to the caller.
    Flag { but_in: Option<CampaignNumber> },
    /// Back into them.
    Clear,
}

/// Moves a user in each campaign where they wait, and names those campaigns.
fn relist_waiting(
    user: &Id,
    customer: &Customer,
    to: Move,
    read: &dyn Read,
    now: Time,
    writes: &mut Writes,
) -> Result<Vec<Name>, StoreError> {
    let mut names = Vec::new();
    for &(number, stake) in &customer.stakes {
        if stake != Stake::Waiting || to == (Move::Flag { but_in: Some(number) }) {
            continue;
        }
        let Some(rules) = number.rules(read)? else { continue };
        let mut ledger = Ledger::open(rules, read, now)?;
        let mut person = ledger.person(user)?;
        let Progress::Waiting(entry) = &mut person.entrant.progress else { continue };
        ledger.unlist(user, entry, customer.flag.is_some(), writes);
        ledger.enlist(user, entry, to != Move::Clear, writes);
        if to == Move::Clear {
            entry.cleared = true;
            person.save_entrant(number, writes);
            ledger.mark_for_serving(writes);
        }
        ledger.save(writes);
        names.push(rules.identity.name.clone());
    }
    Ok(names)
}
