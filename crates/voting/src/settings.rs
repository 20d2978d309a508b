//! A board's settings.

use std::{fmt, time::Duration};

use kvengine::{Id, Invalid, Time, values::number_or};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The most groups that any board lets an article be in.
const GROUPS_MAX: u8 = 100;

/// How a board ranks articles, and which votes it takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = BoardSettings))]
pub struct Settings {
    /// The formula of the hot score.
    pub hot: Hot,
    /// How many seconds of youth one vote is worth, under `linear`.
    pub vote_weight: u32,
    /// How long after its posting an article takes votes.
    pub voting_days: VotingDays,
    /// How many groups an article can be in, up to 100.
    pub max_groups: u8,
    /// Whether votes can be against.
    pub downvotes: bool,
    /// The lists to keep. Each one costs time on every vote.
    pub orders: Vec<Order>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            hot: Hot::Linear,
            vote_weight: 432,
            voting_days: VotingDays(Some(7)),
            max_groups: 5,
            downvotes: false,
            orders: vec![Order::Hot, Order::New, Order::Top],
        }
    }
}

impl Settings {
    pub(crate) fn checked(mut self) -> Result<Self, Invalid> {
        if self.orders.is_empty() {
            return Err(Invalid::new("orders", "is empty; name at least one, such as \"hot\""));
        }
        if self.max_groups > GROUPS_MAX {
            return Err(Invalid::new("max_groups", format!("is over {GROUPS_MAX}")));
        }
        if self.voting_days == VotingDays(Some(0)) {
            return Err(Invalid::new(
                "voting_days",
                "is 0, so no one could vote; give 1 or more, or \"forever\"",
            ));
        }
        let mut seen = std::collections::HashSet::new();
        self.orders.retain(|order| seen.insert(*order));
        Ok(self)
    }

    /// `groups` without repeats, if there are few enough.
    pub(crate) fn admit_groups<C>(&self, groups: &[Id]) -> Result<C, Invalid>
    where
        C: Default + Extend<Id> + AsRef<[Id]>,
    {
        let mut distinct = C::default();
        for group in groups {
            if !distinct.as_ref().contains(group) {
                distinct.extend([group.clone()]);
            }
            if distinct.as_ref().len() > self.max_groups.into() {
                let problem = format!(
                    "this board allows {} an article; give fewer, or raise max_groups",
                    self.max_groups
                );
                return Err(Invalid::new("groups", problem));
            }
        }
        Ok(distinct)
    }

    pub(crate) fn admit_downvote(&self, field: &str) -> Result<(), Invalid> {
        if self.downvotes {
            return Ok(());
        }
        Err(Invalid::new(field, "this board takes no downvotes; set downvotes = true on it first"))
    }
}

/// The formula of the hot score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Hot {
    /// `posted_at + vote_weight × votes`.
    Linear,
    /// Ten times the votes are worth 12.5 hours of youth.
    Log,
}

/// What a list is sorted by, highest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = ListOrder))]
pub enum Order {
    /// The hot score.
    #[default]
    Hot,
    /// The time of posting.
    New,
    /// Ups less downs.
    Top,
    /// The share of ups that the votes so far make likely at the least.
    Best,
    /// Many votes, evenly split.
    Controversial,
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A number of days, or `None` for `"forever"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VotingDays(pub Option<u64>);

impl VotingDays {
    /// The last instant at which an article takes votes.
    pub(crate) fn end(self, posted_at: Time) -> Time {
        let open_for = |days: u64| Duration::from_secs(days.saturating_mul(86_400));
        self.0.map_or(Time::MAX, |days| posted_at.saturating_add(open_for(days)))
    }
}

impl Serialize for VotingDays {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        number_or::serialize(self.0, "forever", to)
    }
}

impl<'de> Deserialize<'de> for VotingDays {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        number_or::deserialize("forever", from).map(Self)
    }
}

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for VotingDays {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        number_or::schema("forever")
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for VotingDays {}
