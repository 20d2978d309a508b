//! Outcomes, statuses and banners: what has become of an order, and what the app shows for it.

use kvengine::{Id, Pending, StoreError, Text, Time};
use serde::{Deserialize, Serialize};

use crate::{
    Campaign, Error, Money, Segment,
    journal::{Granted, grant_at},
    ledger::{Ledger, Person},
    rows::Progress,
    rules::{Rules, Terms},
};

/// What has become of an order: the first of these that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Outcome {
    OutsideWindow,
    BelowMinimum,
    WrongChannel,
    WrongPayMethod,
    Refunded,
    NotFirst,
    /// It waits for the user to be cleared.
    Flagged,
    /// It waits for the campaign to resume.
    Paused,
    /// It waits for more stock.
    SoldOut,
    Granted,
}

impl Outcome {
    /// Those that never lead to a pack. They come first, so `as usize` indexes this.
    pub(crate) const FINAL: [Self; 6] = [
        Self::OutsideWindow,
        Self::BelowMinimum,
        Self::WrongChannel,
        Self::WrongPayMethod,
        Self::Refunded,
        Self::NotFirst,
    ];
}

/// What to tell the user after a payment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "u8")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[repr(u8)]
pub enum Status {
    NewPack = 1,
    OldPack = 2,
    Flagged = 3,
    SoldOut = 4,
    Nothing = 5,
}

impl From<Status> for u8 {
    fn from(status: Status) -> Self {
        status as u8
    }
}

impl Status {
    /// The banner that goes with it.
    pub fn banner(self) -> Banner {
        match self {
            Self::NewPack | Self::OldPack => Banner::Received,
            Self::Flagged | Self::SoldOut => Banner::Gone,
            Self::Nothing => Banner::Advert,
        }
    }
}

/// Which image the app shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Banner {
    Received,
    Gone,
    Advert,
}

/// A pack that a user got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Grant {
    pub user: Id,
    /// Null for a claim, or a grant by hand with no order waiting.
    pub order: Option<Id>,
    pub pack: Id,
    pub amount: Option<Money>,
    /// By the server's clock.
    pub granted_at: Time,
    pub segment: Segment,
    /// Why it was granted by hand, if it was.
    pub reason: Option<Text>,
}

impl Grant {
    #[inline]
    pub(crate) fn new(
        granted_at: Time,
        user: Id,
        granted: Granted,
        terms: &Terms,
        rules: &Rules,
    ) -> Self {
        let (order, amount) =
            granted.order.map(|(order, amount)| (order, rules.currency.money(amount))).unzip();
        Self {
            user,
            order,
            pack: terms.pack.clone(),
            amount,
            granted_at,
            segment: granted.segment,
            reason: granted.reason,
        }
    }
}

/// What the app should show a user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct UserStatus {
    pub status: Status,
    /// That of the order asked about; null until its callback comes, or if none was named.
    pub outcome: Option<Outcome>,
    pub banner: Banner,
    pub image: Option<Text>,
    pub grant: Option<Grant>,
}

impl Campaign {
    /// A user's status after `order`, or else after their latest qualifying order.
    pub fn status(&self, user: Id, order: Option<Id>) -> Result<UserStatus, Error> {
        self.submit_status(user, order).wait()
    }

    /// Starts [`status`](Self::status) without waiting for it.
    pub fn submit_status(&self, user: Id, order: Option<Id>) -> Pending<UserStatus, Error> {
        self.transact(move |ledger, _| {
            let person = ledger.person(&user)?;
            let payment = match order.as_ref().map(|order| ledger.order_of(&user, order)) {
                // Another user's order says nothing about this one.
                None | Some(Err(Error::OrderConflict { .. })) => None,
                Some(row) => row?.and_then(|row| row.payment),
            };
            let is_bid = match &payment {
                Some(payment) => payment.outcome.is_none(),
                None => order.is_none() && person.entrant.later_orders == 0,
            };
            let grant = ledger.grant_of(&person)?;
            let status = ledger.status(
                &person,
                if is_bid { Subject::Bid } else { Subject::Other },
                grant.as_ref(),
            );
            let outcome = payment
                .map(|payment| payment.outcome.unwrap_or_else(|| ledger.outcome_of_bid(&person)));
            Ok(UserStatus {
                status,
                outcome,
                banner: status.banner(),
                image: ledger.image(status),
                grant,
            })
        })
    }
}

/// What a status is asked about.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// The user's one bid for a pack.
    Bid,
    Other,
}

impl Ledger<'_> {
    #[inline]
    pub fn status(&self, person: &Person, subject: Subject, grant: Option<&Grant>) -> Status {
        match (&person.entrant.progress, grant) {
            _ if person.customer.flag.is_some() => Status::Flagged,
            (Progress::Granted { refunded: false, .. }, Some(grant)) if subject == Subject::Bid => {
                if grant.segment == Segment::New {
                    Status::NewPack
                } else {
                    Status::OldPack
                }
            }
            (Progress::Waiting(entry), _) if entry.met_empty_stock || !self.rules.paused => {
                Status::SoldOut
            }
            _ => Status::Nothing,
        }
    }

    /// The present outcome of the bid of someone who has made one.
    #[inline]
    pub fn outcome_of_bid(&self, person: &Person) -> Outcome {
        match person.entrant.progress {
            Progress::Granted { refunded: false, .. } => Outcome::Granted,
            Progress::Waiting(_) if person.customer.flag.is_some() => Outcome::Flagged,
            Progress::Waiting(_) if self.rules.paused => Outcome::Paused,
            Progress::Waiting(_) => Outcome::SoldOut,
            _ => Outcome::Refunded,
        }
    }

    #[inline]
    pub fn grant_of(&self, person: &Person) -> Result<Option<Grant>, StoreError> {
        let Progress::Granted { grant, .. } = person.entrant.progress else { return Ok(None) };
        let (at, user, granted) = grant_at(self.number(), grant, self.read)?;
        self.shown_grant(at, user, granted).map(Some)
    }

    pub fn shown_grant(&self, at: Time, user: Id, granted: Granted) -> Result<Grant, StoreError> {
        let terms = self.number().terms(granted.revision, self.read)?;
        Ok(Grant::new(at, user, granted, terms, self.rules))
    }

    #[inline]
    pub fn image(&self, status: Status) -> Option<Text> {
        match status.banner() {
            Banner::Received => self.rules.banners.received.clone(),
            Banner::Gone => self.rules.banners.gone.clone(),
            Banner::Advert => self.rules.banners.advert.clone(),
        }
    }
}
