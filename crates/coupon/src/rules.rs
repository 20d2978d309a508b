//! Settings once they have been checked: the form in which they are stored and applied.

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::tz::Offset;
use kvengine::{Id, Invalid, Name, OffsetTime, Read, Row, StoreError, Text, Time, row};
use serde::{Deserialize, Serialize};

use crate::{
    Banners, BySegment, CouponTerms, Currency, Pack, PayMethod, Segment, Settings, Stock, Trigger,
    Webhook,
    money::Minor,
    rows::{CampaignNumber, rules_key},
};

const COUPONS_PER_PACK_MAX: usize = 100;
pub const HOLD_MINUTES_MAX: u32 = 7 * 24 * 60;
const SECONDS_PER_DAY: i64 = 86_400;

/// What stays with a campaign through every change of its settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub name: Name,
    pub number: CampaignNumber,
    /// Keys the hashes of fingerprints.
    pub secret: [u8; 16],
    /// Tells its events from those of any other installation.
    pub tag: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rules {
    pub identity: Identity,
    pub currency: Currency,
    pub trigger: Trigger,
    pub starts: Time,
    pub ends: Time,
    pub offset_seconds: i32,
    pub min_amount: Minor,
    pub channels: Option<Vec<Id>>,
    pub pay_methods: Option<Vec<PayMethod>>,
    pub one_pack_per: Vec<Id>,
    pub paused: bool,
    pub hold_minutes: u32,
    pub offers: BySegment<Offer>,
    pub next_revision: u32,
    pub banners: Banners,
    /// Its URL and the key that signs.
    pub webhook: Option<(Text, Vec<u8>)>,
}

impl Row for Rules {
    const VERSION: u8 = 1;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub stock: Stock,
    pub revision: u32,
    pub terms: Terms,
}

/// One revision of a pack. It never changes, so editing a campaign alters no coupon once granted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub pack: Id,
    pub valid_days: u16,
    pub offset_seconds: i32,
    pub coupons: Vec<Deal>,
}

impl Row for Terms {
    const VERSION: u8 = 1;
}

impl Terms {
    /// The midnight that ends the coupons' last day.
    #[inline]
    pub fn expiry(&self, granted_at: Time) -> Time {
        let offset = i64::from(self.offset_seconds);
        let day = (granted_at.seconds() + offset).div_euclid(SECONDS_PER_DAY);
        Time::from_seconds((day + i64::from(self.valid_days) + 1) * SECONDS_PER_DAY - offset)
            .unwrap_or(Time::MAX)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deal {
    /// `None` takes off the whole `cap`.
    pub percent: Option<u8>,
    pub cap: Minor,
    pub min_spend: Minor,
}

impl Deal {
    /// Rounded half up, and never more than the order.
    pub fn discount(self, total: Minor) -> Minor {
        let share = (u128::from(total.0) * u128::from(self.percent.unwrap_or(100)) + 50) / 100;
        Minor(share as u64).min(self.cap)
    }

    pub fn shown(self, currency: Currency) -> CouponTerms {
        let cap = currency.money(self.cap);
        let (off, cap) = if self.percent.is_some() { (None, Some(cap)) } else { (Some(cap), None) };
        CouponTerms { off, percent: self.percent, cap, min_spend: currency.money(self.min_spend) }
    }

    fn checked(terms: &CouponTerms, currency: Currency, path: &str) -> Result<Self, Invalid> {
        let field = |name: &str| format!("{path}.{name}");
        let (cap_name, cap) = match (terms.off, terms.percent, terms.cap) {
            (Some(off), None, None) => ("off", off),
            (None, Some(1..=100), Some(cap)) => ("cap", cap),
            (None, Some(_), Some(_)) => {
                return Err(Invalid::new(field("percent"), "must be from 1 to 100"));
            }
            _ => return Err(Invalid::new(path, "give either off, or both percent and cap")),
        };
        let cap = currency.minor(cap, &field(cap_name))?;
        require(
            cap > Minor(0),
            &field(cap_name),
            "is 0, so the coupon is worth nothing; give more",
        )?;
        Ok(Self {
            percent: terms.percent,
            cap,
            min_spend: currency.minor(terms.min_spend, &field("min_spend"))?,
        })
    }
}

fn require(holds: bool, field: &str, problem: &str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(field, problem)) }
}

fn require_some<T>(list: &Option<Vec<T>>, field: &str) -> Result<(), Invalid> {
    let problem = "is empty, so no order could count; name some, or leave it out to allow all";
    require(list.as_ref().is_none_or(|list| !list.is_empty()), field, problem)
}

impl Rules {
    #[inline]
    pub fn load<'a>(name: &Name, read: &'a dyn Read) -> Result<Option<&'a Self>, StoreError> {
        read.document(&rules_key(name))
            .map(|document| document.decoded(|bytes| row::decode(bytes)))
            .transpose()
    }

    /// The rules that `settings` give, in place of `old`.
    pub fn checked(
        settings: &Settings,
        identity: Identity,
        old: Option<&Self>,
    ) -> Result<Self, Invalid> {
        let Settings { currency, starts, ends, hold_minutes, .. } = *settings;
        require(starts.time < ends, "ends", "must be later than starts")?;
        require(
            (1..=HOLD_MINUTES_MAX).contains(&hold_minutes),
            "hold_minutes",
            "must be from 1 to 10,080, a week",
        )?;
        require_some(&settings.channels, "channels")?;
        require_some(&settings.pay_methods, "pay_methods")?;
        let methods = settings.pay_methods.as_deref().unwrap_or_default();
        let mut seen = std::collections::HashSet::new();
        for (index, method) in methods.iter().enumerate() {
            require_some(&method.sources, &format!("pay_methods[{index}].sources"))?;
            require(
                seen.insert(&method.id),
                &format!("pay_methods[{index}].id"),
                "is listed twice; keep one",
            )?;
        }
        let offset_seconds = match &settings.utc_offset {
            Some(offset) => parse_offset(offset)?,
            None => starts.offset.seconds(),
        };
        let mut next_revision = old.map_or(0, |old| old.next_revision);
        let mut offer = |segment, path| {
            let terms = checked_terms(&settings.packs[segment], currency, offset_seconds, path)?;
            let unchanged = old.map(|old| &old.offers[segment]).filter(|old| old.terms == terms);
            let revision = unchanged.map_or(next_revision, |old| old.revision);
            next_revision = next_revision.max(revision + 1);
            Ok::<_, Invalid>(Offer { stock: settings.packs[segment].stock, revision, terms })
        };
        let old_key = old.and_then(|old| old.webhook.as_ref()).map(|(_, key)| key);
        Ok(Self {
            identity,
            currency,
            trigger: settings.trigger,
            starts: starts.time,
            ends,
            offset_seconds,
            min_amount: currency.minor(settings.min_amount, "min_amount")?,
            channels: settings.channels.clone(),
            pay_methods: settings.pay_methods.clone(),
            one_pack_per: settings.one_pack_per.clone(),
            paused: settings.paused,
            hold_minutes,
            offers: BySegment {
                new: offer(Segment::New, "packs.new")?,
                old: offer(Segment::Old, "packs.old")?,
            },
            next_revision,
            banners: settings.banners.clone(),
            webhook: settings
                .webhook
                .as_ref()
                .map(|webhook| checked_webhook(webhook, old_key))
                .transpose()?,
        })
    }

    /// The settings that give these rules, without the webhook's secret.
    pub fn settings(&self) -> Settings {
        let pack = |Offer { stock, terms, .. }: &Offer| Pack {
            id: terms.pack.clone(),
            stock: *stock,
            valid_days: terms.valid_days,
            coupons: terms.coupons.iter().map(|deal| deal.shown(self.currency)).collect(),
        };
        let (sign, minutes) =
            (if self.offset_seconds < 0 { '-' } else { '+' }, self.offset_seconds.abs() / 60);
        Settings {
            currency: self.currency,
            trigger: self.trigger,
            starts: OffsetTime { time: self.starts, offset: self.offset() },
            ends: self.ends,
            utc_offset: Some(format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)),
            min_amount: self.currency.money(self.min_amount),
            channels: self.channels.clone(),
            pay_methods: self.pay_methods.clone(),
            one_pack_per: self.one_pack_per.clone(),
            paused: self.paused,
            hold_minutes: self.hold_minutes,
            packs: BySegment { new: pack(&self.offers.new), old: pack(&self.offers.old) },
            banners: self.banners.clone(),
            webhook: self
                .webhook
                .as_ref()
                .map(|(url, _)| Webhook { url: url.clone(), secret: None }),
        }
    }

    pub fn offset(&self) -> Offset {
        Offset::from_seconds(self.offset_seconds).unwrap_or(Offset::UTC)
    }

    #[inline]
    pub fn number(&self) -> CampaignNumber {
        self.identity.number
    }

    #[inline]
    pub fn is_open_at(&self, time: Time) -> bool {
        (self.starts..self.ends).contains(&time)
    }
}

fn parse_offset(text: &str) -> Result<i32, Invalid> {
    let written = format!("2000-01-01T00:00:00{text}").parse::<OffsetTime>();
    written
        .map(|written| written.offset.seconds())
        .map_err(|_| Invalid::new("utc_offset", "must be like \"+08:00\""))
}

fn checked_terms(
    pack: &Pack,
    currency: Currency,
    offset_seconds: i32,
    path: &str,
) -> Result<Terms, Invalid> {
    let path = format!("{path}.coupons");
    require(
        (1..=COUPONS_PER_PACK_MAX).contains(&pack.coupons.len()),
        &path,
        "a pack holds 1 to 100 coupons",
    )?;
    let deal = |(index, terms)| Deal::checked(terms, currency, &format!("{path}[{index}]"));
    let coupons = pack.coupons.iter().enumerate().map(deal).collect::<Result<_, _>>()?;
    Ok(Terms { pack: pack.id.clone(), valid_days: pack.valid_days, offset_seconds, coupons })
}

fn checked_webhook(
    webhook: &Webhook,
    old_key: Option<&Vec<u8>>,
) -> Result<(Text, Vec<u8>), Invalid> {
    webhook.url.check_web_url().map_err(|invalid| invalid.in_field("webhook.url"))?;
    let authority = webhook.url.split(['/', '?', '#']).nth(2).unwrap_or_default();
    require(
        !authority.contains('@'),
        "webhook.url",
        "must hold no password; the signature proves the sender",
    )?;
    let key = match &webhook.secret {
        Some(secret) => STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok(),
        None => old_key.cloned(),
    };
    let key = key.filter(|key| (24..=64).contains(&key.len())).ok_or_else(|| {
        Invalid::new("webhook.secret", "give \"whsec_\" and 24 to 64 random bytes in base64, as from `openssl rand -base64 32`")
    })?;
    Ok((webhook.url.clone(), key))
}
