//! For finance: the grants and the redemptions of a period.

use jiff::civil::Date;
use kvengine::{Cursor, Direction, Id, Invalid, Limit, Start, StoreError, Time};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{
    Campaign, CouponId, Currency, Error, Grant, Money,
    journal::{Logged, Position, What, entry_at},
    ledger::Ledger,
    rows::Table,
    wallet::History,
};

/// One end of a period, which is included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// A whole day, at the campaign's offset.
    Day(Date),
    Instant(Time),
}

impl<'de> Deserialize<'de> for Bound {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = Id::deserialize(from)?;
        match Date::strptime("%Y-%m-%d", text.as_str()) {
            Ok(day) => Ok(Self::Day(day)),
            Err(_) => text
                .parse()
                .map(Self::Instant)
                .map_err(|error| de::Error::custom(format!("{error}, or a day like 2015-12-11"))),
        }
    }
}

kvengine::string_schema!(
    Bound,
    "A time, or a day at the campaign's offset. It is included.",
    "2015-12-11"
);

/// Which records to list.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct RecordsQuery {
    pub from: Option<Bound>,
    pub to: Option<Bound>,
    /// 100 when left out.
    pub limit: Option<Limit>,
    pub cursor: Option<Cursor>,
}

/// A page of grants, earliest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Grants {
    pub grants: Vec<Grant>,
    pub next: Option<Cursor>,
}

/// A coupon that was spent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Redemption {
    pub user: Id,
    pub order: Id,
    pub coupon: CouponId,
    pub currency: Currency,
    /// The order's total before the discount.
    pub amount: Money,
    pub discount: Money,
    pub redeemed_at: Time,
    /// The order has since been cancelled, and gave the coupon back.
    pub restored: bool,
}

/// A page of redemptions, earliest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Redemptions {
    pub redemptions: Vec<Redemption>,
    pub next: Option<Cursor>,
}

impl Campaign {
    /// The packs that were granted.
    pub fn grants(&self, query: RecordsQuery) -> Result<Grants, Error> {
        let (grants, next) = self.records(
            query,
            Table::GrantChunks,
            |ledger, Logged { at, user, what }| match what {
                What::Granted(granted) => ledger.shown_grant(at, user, granted).map(Some),
                _ => Ok(None),
            },
        )?;
        Ok(Grants { grants, next })
    }

    /// The coupons that were spent.
    pub fn redemptions(&self, query: RecordsQuery) -> Result<Redemptions, Error> {
        let (redemptions, next) =
            self.records(query, Table::RedemptionChunks, |ledger, Logged { at, user, what }| {
                let What::Redeemed { coupon, order, amount, discount } = what else {
                    return Ok(None);
                };
                let (currency, restored) = (
                    ledger.rules.currency,
                    History::load(coupon, ledger.read)?.cancelled.contains(&order),
                );
                let (amount, discount) = (currency.money(amount), currency.money(discount));
                Ok(Some(Redemption {
                    user,
                    order,
                    coupon,
                    currency,
                    amount,
                    discount,
                    redeemed_at: at,
                    restored,
                }))
            })?;
        Ok(Redemptions { redemptions, next })
    }

    /// A page of what `pick` makes of the entries in the chunks that `index` lists.
    fn records<T: Send + 'static>(
        &self,
        query: RecordsQuery,
        index: Table,
        pick: fn(&Ledger, Logged) -> Result<Option<T>, StoreError>,
    ) -> Result<(Vec<T>, Option<Cursor>), Error> {
        let listed = self.transact(move |ledger, _| {
            let (list, limit) =
                ((index as u8, ledger.rules.identity.tag), Limit::or(query.limit, 100));
            let (from, to) = ledger.period_seconds(&query)?;
            let resume: Option<(Position, i64)> =
                query.cursor.as_ref().map(|cursor| cursor.open(&list)).transpose()?;
            let (first, from) =
                resume.map_or((Position(0), from), |(position, at)| (position, at.max(from)));
            let mut records = Vec::new();
            for chunk in ledger.chunks_from(index, first, from, limit + 2) {
                let mut position = Position::of_chunk(chunk).max(first);
                while position.chunk() == chunk
                    && let Some((entry, next)) = entry_at(ledger.number(), position, ledger.read)?
                {
                    let at = entry.at.seconds();
                    if at > to {
                        return Ok((records, None));
                    }
                    if at >= from
                        && let Some(record) = pick(ledger, entry)?
                    {
                        if records.len() == limit {
                            return Ok((records, Some(Cursor::seal(&list, &(position, at)))));
                        }
                        records.push(record);
                    }
                    position = next;
                }
            }
            Ok((records, None))
        });
        listed.wait()
    }
}

impl Ledger<'_> {
    /// The first and last second of the query's period.
    fn period_seconds(&self, query: &RecordsQuery) -> Result<(i64, i64), Invalid> {
        let midnight = |day: Date| {
            day.duration_since(jiff::civil::date(1970, 1, 1)).as_secs()
                - i64::from(self.rules.offset_seconds)
        };
        let second = |bound, of_day| match bound {
            Bound::Day(day) => midnight(day) + of_day,
            Bound::Instant(time) => time.seconds(),
        };
        let (from, to) = (
            query.from.map_or(i64::MIN, |from| second(from, 0)),
            query.to.map_or(i64::MAX, |to| second(to, 86_399)),
        );
        if from > to {
            Err(Invalid::new("to", "is before from; swap them"))
        } else {
            Ok((from, to))
        }
    }

    /// Up to `count` indexed chunks, from the last that begins no later than both `first` and `from`.
    fn chunks_from(
        &self,
        index: Table,
        first: Position,
        from_seconds: i64,
        count: usize,
    ) -> Vec<u64> {
        let (key, member) = (self.number().key(index), first.chunk().to_be_bytes());
        let here = Start::After { score: from_seconds as f64, member: &member };
        let mut chunks = Vec::new();
        let mut add = |member: &[u8], _| chunks.extend(member.try_into().map(u64::from_be_bytes));
        self.read.zset_range(&key, Direction::Descending, here, 1, &mut add);
        if self.read.zset_score(&key, &member) == Some(from_seconds as f64) {
            add(&member, 0.0);
        }
        self.read.zset_range(&key, Direction::Ascending, here, count, &mut add);
        chunks
    }
}
