//! The weeks by which the lists that ignore age are also kept.

use kvengine::{Direction, Read, Start, Time};

use crate::{lists::List, ranking::seconds, rows::list_key};

const WEEK_SECONDS: u64 = 7 * 86_400;

/// Seven days, counted from 1970. No user sees where one ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Week(pub u32);

impl Week {
    #[inline]
    pub fn of(time: Time) -> Self {
        Self::of_score(seconds(time))
    }

    /// From a score in the `new` list. A damaged one must not make [`Self::onwards`] endless.
    fn of_score(posted: f64) -> Self {
        Self((posted.min(seconds(Time::MAX)) as u64 / WEEK_SECONDS) as u32)
    }

    /// The lowest score that its articles can have in the `new` list.
    pub fn start(self) -> f64 {
        (u64::from(self.0) * WEEK_SECONDS) as f64
    }

    /// The weeks from this one on that lie between the oldest listed article and the newest.
    pub fn onwards(self, read: &dyn Read) -> impl Iterator<Item = Self> + use<> {
        let [oldest, newest] = [Direction::Ascending, Direction::Descending].map(|direction| {
            let (whole, mut week) = (list_key(List::NEW.slot, None), None);
            read.zset_range(&whole, direction, Start::Rank(0), 1, &mut |_, posted| {
                week = Some(Self::of_score(posted));
            });
            week
        });
        let weeks = oldest.zip(newest).map(|(oldest, newest)| self.max(oldest).0..=newest.0);
        weeks.into_iter().flatten().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_score_lies_past_the_last_week_of_time() {
        for damaged in [1e15, f64::MAX, f64::INFINITY] {
            assert_eq!(Week::of_score(damaged), Week(418_984));
        }
    }
}
