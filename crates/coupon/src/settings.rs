//! A campaign's settings as people write them.

use std::ops::{Index, IndexMut};

use kvengine::{Id, OffsetTime, Text, Time, values::number_or};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Currency, Money};

/// The rules of a campaign.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    feature = "openapi",
    derive(utoipa::ToSchema),
    schema(as = CampaignSettings, examples(json!({
        "currency": "EUR", "starts": "2020-01-01T00:00:00Z", "ends": "2099-01-01T00:00:00Z", "min_amount": "20",
        "packs": {
            "new": {"id": "hello", "stock": 100, "valid_days": 30, "coupons": [{"off": "5", "min_spend": "30"}]},
            "old": {"id": "thanks", "stock": "unlimited", "valid_days": 7, "coupons": [{"percent": 10, "cap": "8"}]}
        }
    })))
)]
pub struct Settings {
    pub currency: Currency,
    #[serde(default)]
    pub trigger: Trigger,
    /// The first instant that counts.
    pub starts: OffsetTime,
    /// The first instant that no longer counts.
    pub ends: Time,
    /// Like `+08:00`: where a coupon's last day ends. Left out, the offset in which `starts` is written.
    pub utc_offset: Option<String>,
    /// The least that a qualifying order comes to.
    #[serde(default)]
    pub min_amount: Money,
    /// Left out, any channel counts.
    pub channels: Option<Vec<Id>>,
    /// Left out, any method counts.
    pub pay_methods: Option<Vec<PayMethod>>,
    /// Kinds of fingerprint, such as `device`, that get one pack each.
    #[serde(default)]
    pub one_pack_per: Vec<Id>,
    /// While true, those who earn a pack wait for it.
    #[serde(default)]
    pub paused: bool,
    /// How long a checkout reserves a coupon, up to a week.
    #[serde(default = "default_hold_minutes")]
    pub hold_minutes: u32,
    #[cfg_attr(feature = "openapi", schema(inline))]
    pub packs: BySegment<Pack>,
    #[serde(default)]
    pub banners: Banners,
    pub webhook: Option<Webhook>,
}

fn default_hold_minutes() -> u32 {
    30
}

/// What earns a pack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Trigger {
    /// A user's first qualifying order.
    #[default]
    FirstOrder,
    /// Asking for it.
    Claim,
}

/// A way to pay that counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PayMethod {
    pub id: Id,
    /// Left out, it counts from any source.
    pub sources: Option<Vec<Id>>,
}

/// Whether the shop knew a customer before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Segment {
    New,
    Old,
}

impl Segment {
    pub(crate) const BOTH: [Self; 2] = [Self::New, Self::Old];
}

/// One value for new customers and one for old.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BySegment<T> {
    pub new: T,
    pub old: T,
}

impl<T> Index<Segment> for BySegment<T> {
    type Output = T;
    fn index(&self, segment: Segment) -> &T {
        if segment == Segment::New { &self.new } else { &self.old }
    }
}

impl<T> IndexMut<Segment> for BySegment<T> {
    fn index_mut(&mut self, segment: Segment) -> &mut T {
        if segment == Segment::New { &mut self.new } else { &mut self.old }
    }
}

/// The coupons that one user gets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Pack {
    pub id: Id,
    /// The total ever to be granted.
    pub stock: Stock,
    /// The coupons last through the day this many days after their grant.
    pub valid_days: u16,
    /// 1 to 100.
    pub coupons: Vec<CouponTerms>,
}

/// A number of packs, or `None` for `"unlimited"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stock(pub Option<u64>);

impl Serialize for Stock {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        number_or::serialize(self.0, "unlimited", to)
    }
}

impl<'de> Deserialize<'de> for Stock {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        number_or::deserialize("unlimited", from).map(Self)
    }
}

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for Stock {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        number_or::schema("unlimited")
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Stock {}

/// What a coupon gives: `off` an amount, or a `percent` with a `cap`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CouponTerms {
    pub off: Option<Money>,
    pub percent: Option<u8>,
    pub cap: Option<Money>,
    /// The least that the order must come to.
    #[serde(default)]
    pub min_spend: Money,
}

/// The image that an app shows with each banner.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Banners {
    pub received: Option<Text>,
    pub gone: Option<Text>,
    pub advert: Option<Text>,
}

/// Where a campaign's events are sent.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Webhook {
    pub url: Text,
    /// `whsec_` and 24 to 64 bytes in base64. No reply shows it; left out, the earlier one is kept.
    #[serde(skip_serializing)]
    pub secret: Option<String>,
}

impl std::fmt::Debug for Webhook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Webhook").field("url", &self.url).finish_non_exhaustive()
    }
}
