//! The formulas that lists are sorted by.

use kvengine::Time;
use serde::{Deserialize, Serialize};

use crate::{Hot, Order, Settings, rows::Standing};

/// The epoch and the scale of the logarithmic score, as Reddit published them.
const LOG_EPOCH_SECONDS: f64 = 1_134_028_003.0;
const LOG_SECONDS_PER_DECADE: f64 = 45_000.0;
/// The normal quantile for 80% confidence.
const WILSON_Z: f64 = 1.281551565545;

/// A formula with all its parameters: equal rankings give equal lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ranking {
    New,
    Linear { vote_weight: u32 },
    Log,
    Top,
    Best,
    Controversial,
}

impl Ranking {
    #[inline]
    pub fn of(order: Order, settings: &Settings) -> Self {
        match (order, settings.hot) {
            (Order::Hot, Hot::Linear) => Self::Linear { vote_weight: settings.vote_weight },
            (Order::Hot, Hot::Log) => Self::Log,
            (Order::New, _) => Self::New,
            (Order::Top, _) => Self::Top,
            (Order::Best, _) => Self::Best,
            (Order::Controversial, _) => Self::Controversial,
        }
    }

    /// Whether old articles stand as high as recent ones.
    #[inline]
    pub fn ignores_age(self) -> bool {
        matches!(self, Self::Top | Self::Best | Self::Controversial)
    }

    #[inline]
    pub fn score(self, article: &Standing) -> f64 {
        let (ups, downs) = (article.ups as f64, article.downs as f64);
        let (votes, total) = (ups - downs, ups + downs);
        let posted = seconds(article.posted_at);
        match self {
            Self::New => posted,
            Self::Linear { vote_weight } => posted + f64::from(vote_weight) * votes,
            Self::Log => {
                votes.abs().max(1.0).log10().copysign(votes)
                    + (posted - LOG_EPOCH_SECONDS) / LOG_SECONDS_PER_DECADE
            }
            Self::Top => votes,
            // Exactly 0 without ups, where the formula would leave rounding noise to break ties.
            Self::Best if article.ups == 0 => 0.0,
            Self::Best => {
                let (share, z2) = (ups / total, WILSON_Z * WILSON_Z);
                let spread =
                    WILSON_Z * ((share * (1.0 - share) + z2 / (4.0 * total)) / total).sqrt();
                (share + z2 / (2.0 * total) - spread) / (1.0 + z2 / total)
            }
            Self::Controversial if article.ups == 0 || article.downs == 0 => 0.0,
            Self::Controversial => total.powf(ups.min(downs) / ups.max(downs)),
        }
    }
}

/// The score of an instant in the `new` list.
#[inline]
pub fn seconds(time: Time) -> f64 {
    time.micros() as f64 / 1e6
}
