//! Readying the cache for a run of orders.

use crate::{
    Campaign,
    rows::{CUSTOMERS, Table},
    rules::Rules,
};

impl Campaign {
    /// A hint that a few dozen orders come next, each given as its user and its id. It changes no
    /// result, and lets their cache misses overlap.
    pub fn prefetch_orders<'a>(
        &self,
        orders: impl IntoIterator<Item = [&'a (impl AsRef<[u8]> + ?Sized + 'a); 2]>,
    ) {
        let orders: Vec<_> = orders.into_iter().map(|pair| pair.map(AsRef::as_ref)).collect();
        self.shop.prefetch(|keys| {
            let Ok(Some(rules)) = Rules::load(&self.name, keys) else { return };
            let [by_order, by_user] =
                [Table::Orders, Table::Entrants].map(|it| rules.number().key(it));
            for (key, part) in [(&*by_order, 1), (&*by_user, 0), (CUSTOMERS, 0)] {
                keys.prefetch(orders.iter().map(|order| (key, order[part])));
            }
        });
    }
}
