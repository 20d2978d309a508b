//! How many page views one address may report.

use std::{
    net::IpAddr,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use kvengine::Time;

/// An office or a mobile network puts many people behind one address.
pub const BEACONS_PER_MINUTE_MAX: u32 = 600;

/// Counts each client's beacons in this minute. The table's size is fixed, so a flood of addresses
/// costs no memory; the few that share a slot share its allowance.
pub struct RateLimit {
    /// The minute in the high half, and its count in the low.
    slots: Box<[AtomicU32]>,
    hasher: ahash::RandomState,
}

impl Default for RateLimit {
    fn default() -> Self {
        Self {
            slots: (0..1 << 16).map(|_| AtomicU32::new(0)).collect(),
            hasher: ahash::RandomState::new(),
        }
    }
}

impl RateLimit {
    pub fn admits(&self, client: IpAddr, now: Time) -> bool {
        // One IPv6 subscriber has a whole /64.
        let network = match client {
            IpAddr::V4(address) => u128::from(address.to_bits()) << 64,
            IpAddr::V6(address) => address.to_bits() >> 64,
        };
        let minute = u32::from((now.seconds() / 60) as u16) << 16;
        let count = |slot: u32| if slot & !0xffff == minute { slot & 0xffff } else { 0 };
        let slot = &self.slots[self.hasher.hash_one(network) as usize % self.slots.len()];
        slot.fetch_update(Relaxed, Relaxed, |slot| {
            (count(slot) < BEACONS_PER_MINUTE_MAX).then(|| minute + count(slot) + 1)
        })
        .is_ok()
    }
}
