//! The best coupon for a basket, and its discount split over the lines.

use std::{cmp::Reverse, collections::HashSet};

use kvengine::{Id, Invalid};
use serde::{Deserialize, Serialize};

use crate::{
    CouponId, Currency, Error, Money, Shop, State,
    money::Minor,
    rows::{Customer, Stake},
    rules::HOLD_MINUTES_MAX,
    wallet::Holding,
};

const LINES_MAX: usize = 10_000;

/// What a user is about to buy.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    feature = "openapi",
    derive(utoipa::ToSchema),
    schema(examples(json!({"currency": "EUR", "lines": [{"id": "book", "amount": "30.00"}]})))
)]
pub struct Basket {
    pub currency: Currency,
    /// 1 to 10,000.
    pub lines: Vec<Line>,
    /// The checkout's order, whose own hold stays usable.
    pub order: Option<Id>,
}

/// One line of a basket.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Line {
    pub id: Id,
    pub amount: Money,
}

/// Which coupons a basket can use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Quote {
    /// The largest discount, and of equal ones the first to expire.
    pub best: Option<Best>,
    pub usable: Vec<CouponId>,
}

/// A coupon's discount on a basket.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Best {
    pub coupon: CouponId,
    pub discount: Money,
    /// They add up to `discount`.
    pub lines: Vec<LineDiscount>,
}

/// One line's part of a discount.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LineDiscount {
    pub id: Id,
    pub discount: Money,
}

impl Shop {
    /// Prices a basket with a user's coupons. It reserves nothing.
    pub fn quote(&self, user: Id, basket: Basket) -> Result<Quote, Error> {
        let amounts = basket.amounts()?;
        let total = Minor(amounts.iter().map(|amount| amount.0).sum());
        let (Basket { currency, lines, order }, now) = (basket, self.db.now());
        // A hold can outlast its coupon's expiry.
        let oldest_day = (now.seconds() / 60 - i64::from(HOLD_MINUTES_MAX)) / (24 * 60);
        let found = self.transact(move |read, _| {
            let (customer, mut usable) = (Customer::load(&user, read)?, Vec::new());
            for &(campaign, stake) in customer.stakes.iter().filter(|_| !customer.is_confirmed()) {
                if !matches!(stake, Stake::Pack { last_day, .. } if i64::from(last_day) >= oldest_day) {
                    continue;
                }
                for coupon in Holding::owned(&user, campaign, read)? {
                    let is_free = match coupon.state(now) {
                        State::Available => order
                            .as_ref()
                            .is_none_or(|order| !coupon.history.cancelled.contains(order)),
                        State::Held => coupon.sale(now).map(|sale| &sale.order) == order.as_ref(),
                        _ => false,
                    };
                    if is_free
                        && coupon.rules.currency == currency
                        && total >= coupon.deal.min_spend
                    {
                        usable.push((
                            Reverse(coupon.deal.discount(total)),
                            coupon.expires_at,
                            coupon.id,
                        ));
                    }
                }
            }
            Ok(usable)
        });
        let usable = found.wait()?;
        let best = usable.iter().min().map(|&(Reverse(discount), _, coupon)| {
            let parts = lines.into_iter().zip(split(discount, &amounts, total));
            let lines = parts
                .map(|(line, part)| LineDiscount { id: line.id, discount: currency.money(part) })
                .collect();
            Best { coupon, discount: currency.money(discount), lines }
        });
        Ok(Quote { best, usable: usable.into_iter().map(|(.., id)| id).collect() })
    }
}

impl Basket {
    fn amounts(&self) -> Result<Vec<Minor>, Invalid> {
        if !(1..=LINES_MAX).contains(&self.lines.len()) {
            return Err(Invalid::new("lines", "a basket has 1 to 10,000 lines"));
        }
        let mut seen = HashSet::new();
        let amount = |(index, line): (usize, &Line)| {
            if !seen.insert(line.id.clone()) {
                return Err(Invalid::new(
                    format!("lines[{index}].id"),
                    "is used twice; give each line its own",
                ));
            }
            self.currency
                .minor(line.amount, "")
                .map_err(|invalid| invalid.in_field(format!("lines[{index}].amount")))
        };
        self.lines.iter().enumerate().map(amount).collect()
    }
}

/// Splits `discount` in proportion to `amounts` by largest remainder, ties to the earlier line.
fn split(discount: Minor, amounts: &[Minor], total: Minor) -> Vec<Minor> {
    let total = u128::from(total.0.max(1));
    let exact = |line: usize| u128::from(discount.0) * u128::from(amounts[line].0);
    let mut parts: Vec<_> =
        (0..amounts.len()).map(|line| Minor((exact(line) / total) as u64)).collect();
    let left_over = discount.0 - parts.iter().map(|part| part.0).sum::<u64>();
    let mut by_remainder: Vec<_> = (0..amounts.len()).collect();
    by_remainder.sort_by_key(|line| Reverse(exact(*line) % total));
    by_remainder.into_iter().take(left_over as usize).for_each(|line| parts[line].0 += 1);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_remainders_get_the_spare_units_and_ties_go_to_the_earlier_line() {
        assert_eq!(
            split(Minor(1500), &[3000, 5000, 4900].map(Minor), Minor(12900)),
            [349, 581, 570].map(Minor)
        );
        assert_eq!(split(Minor(2), &[0, 7, 7, 7].map(Minor), Minor(21)), [0, 1, 1, 0].map(Minor));
        assert_eq!(split(Minor(0), &[Minor(0)], Minor(0)), [Minor(0)]);
    }
}
