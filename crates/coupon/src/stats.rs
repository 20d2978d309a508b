//! For marketing: what a campaign has done, and the share clicks that it is told of.

use std::collections::BTreeMap;

use kvengine::{Id, Invalid, Key, Pending, StoreError, Time, Writes, row::decode_number};
use serde::{Deserialize, Serialize};

use crate::{
    Backlog, Banner, BySegment, Campaign, Error, Money, Outcome, Stock, ledger::Ledger, rows::Table,
};

/// Pairs of banner and channel. Callers choose the channels, and every one is in the stats.
const SHARE_KINDS_MAX: u64 = 1000;
const BANNERS: [Banner; 3] = [Banner::Received, Banner::Gone, Banner::Advert];

/// A campaign's figures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CampaignStats))]
pub struct Stats {
    /// Packs, those that a refund took back included.
    #[cfg_attr(feature = "openapi", schema(inline))]
    pub granted: BySegment<u64>,
    #[cfg_attr(feature = "openapi", schema(inline))]
    pub stock_left: BySegment<Stock>,
    /// Users who are flagged, or met a pause or an empty stock.
    pub waiting: u64,
    /// Orders and claims by their present outcome.
    pub outcomes: BTreeMap<Outcome, u64>,
    pub shares: u64,
    pub shares_by: Vec<ShareCount>,
    /// Those that were given back are not counted, here or in `money_given`.
    pub coupons_used: u64,
    pub coupons_voided: u64,
    pub money_given: Money,
    pub events: u64,
    /// Null without a webhook.
    pub webhook: Option<Backlog>,
}

/// How often one banner was shared on one channel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ShareCount {
    pub banner: Banner,
    pub channel: Option<Id>,
    pub shares: u64,
}

/// A user's click on a banner's share button.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(examples(json!({"user": "ann", "banner": "received"}))))]
pub struct Share {
    pub user: Id,
    pub banner: Banner,
    pub channel: Option<Id>,
}

/// The hours in which packs were granted, earliest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hours {
    pub hours: Vec<Hour>,
}

/// The grants of one hour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hour {
    pub start: Time,
    pub grants: u64,
}

impl Campaign {
    /// Counts a share. Each call counts.
    pub fn share(&self, share: Share) -> Result<(), Error> {
        self.submit_share(share).wait()
    }

    /// Starts [`share`](Self::share) without waiting for it.
    pub fn submit_share(&self, share: Share) -> Pending<(), Error> {
        let field =
            Key::new(share.banner as u8).bytes(share.channel.as_deref().unwrap_or_default());
        self.transact(move |ledger, writes| {
            let key = ledger.number().key(Table::Shares);
            let earlier = ledger.read.number(&key, &field);
            if earlier.is_none() && ledger.read.hash_len(&key) >= SHARE_KINDS_MAX {
                return Err(Invalid::new(
                    "channel",
                    "this campaign has 1,000 already; use one of those",
                )
                .into());
            }
            writes.put_number(&key, &field, earlier.unwrap_or(0) + 1);
            ledger.counts.shares += 1;
            ledger.save(writes);
            Ok(())
        })
    }

    /// Grants by hour.
    pub fn hours(&self) -> Result<Hours, Error> {
        let (mut counts, mut cursor) = (BTreeMap::new(), 0);
        loop {
            let step = self.transact(move |ledger, _| {
                let mut found = vec![ledger.counts.hour];
                let next = ledger.read.hash_scan(
                    &ledger.number().key(Table::Hours),
                    cursor,
                    4096,
                    &mut |hour, grants| {
                        found.push((decode_number(hour), decode_number(grants)));
                    },
                );
                Ok((found, next))
            });
            let (found, next) = step.wait()?;
            counts.extend(found.into_iter().filter(|(_, grants)| *grants > 0));
            cursor = next;
            if cursor == 0 {
                let hour = |(hour, grants)| {
                    Some(Hour { start: Time::from_seconds(hour as i64 * 3600).ok()?, grants })
                };
                return Ok(Hours { hours: counts.into_iter().filter_map(hour).collect() });
            }
        }
    }
}

impl Ledger<'_> {
    #[inline]
    pub fn count_hourly_grant(&mut self, at: Time, writes: &mut Writes) {
        let (hour, (latest, grants)) = (at.seconds() as u64 / 3600, self.counts.hour);
        if hour != latest && grants > 0 {
            writes.put_number(&self.number().key(Table::Hours), &latest.to_le_bytes(), grants);
        }
        self.counts.hour = (hour, if hour == latest { grants + 1 } else { 1 });
    }

    pub fn stats(&self) -> Result<Stats, StoreError> {
        let counts = &self.counts;
        let queued = counts.queued.new + counts.queued.old;
        let (paused, sold_out) = if self.rules.paused { (queued, 0) } else { (0, queued) };
        let granted = (counts.granted.new + counts.granted.old).saturating_sub(counts.revoked);
        let changing = [
            (Outcome::Flagged, counts.flagged),
            (Outcome::Paused, paused),
            (Outcome::SoldOut, sold_out),
            (Outcome::Granted, granted),
        ];
        let left = |segment| Stock(counts.stock_left(self.rules, segment));
        Ok(Stats {
            granted: counts.granted,
            stock_left: BySegment {
                new: left(crate::Segment::New),
                old: left(crate::Segment::Old),
            },
            waiting: queued + counts.flagged,
            outcomes: Outcome::FINAL.into_iter().zip(counts.outcomes).chain(changing).collect(),
            shares: counts.shares,
            shares_by: self.shares_by(),
            coupons_used: counts.coupons_used,
            coupons_voided: counts.coupons_voided,
            money_given: self.rules.currency.money(counts.money_given),
            events: counts.journal.count,
            webhook: self.backlog()?,
        })
    }

    fn shares_by(&self) -> Vec<ShareCount> {
        let (mut found, mut cursor) = (std::collections::BTreeSet::new(), 0);
        loop {
            cursor = self.read.hash_scan(
                &self.number().key(Table::Shares),
                cursor,
                1024,
                &mut |field, shares| {
                    if let Some((banner, channel)) = field.split_first()
                        && let Some(&banner) = BANNERS.get(usize::from(*banner))
                    {
                        found.insert(ShareCount {
                            banner,
                            channel: Id::from_bytes(channel).ok(),
                            shares: decode_number(shares),
                        });
                    }
                },
            );
            if cursor == 0 {
                return found.into_iter().collect();
            }
        }
    }
}
