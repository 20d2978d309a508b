//! A client's place among those that take turns on a partition.

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Turn {
    /// It has no place, and needs none unless it meets another client.
    #[default]
    Unneeded,
    /// It has the turn, or its next request asks for it.
    Claimed,
    /// It is in the queue, so its next request first waits to be woken.
    Queued,
}

impl Turn {
    pub fn claim(&mut self) {
        if *self == Self::Unneeded {
            *self = Self::Claimed;
        }
    }

    /// Whether the store may hold a place that has to be [released](super::exchange::release).
    pub fn has_place(self) -> bool {
        self != Self::Unneeded
    }
}
