//! The handle on all campaigns, flags and wallets, which share one partition.

use std::{path::Path, sync::LazyLock};

use kvengine::{
    Db, Name, OpenError, Partition, Pending, Read, Writes, keyspace::Keyspace, values::each_found,
};

use crate::{Campaign, Error, rows::TO_SERVE};

static PARTITION: LazyLock<Partition> =
    LazyLock::new(|| Partition::parse("shop/main").expect("it is a partition's name"));

/// Scans from a cursor, hands over what it finds, and gives the next cursor.
type Scan = fn(&dyn Read, u64, &mut dyn FnMut(&[u8])) -> u64;

/// A shop's campaigns, flags and wallets. Every call returns once what it saw and did is durable.
#[derive(Clone, Debug)]
pub struct Shop {
    pub(crate) db: Db,
}

impl Shop {
    pub(crate) fn prefetch(&self, hints: impl Fn(&Keyspace)) {
        self.db.prefetch(&PARTITION, hints);
    }

    /// A shop that lasts as long as the process.
    pub fn in_memory() -> Self {
        Self::new(Db::in_memory())
    }

    /// A durable shop in the folder `dir`, which `tally` can serve too.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, OpenError> {
        let shop = Self::new(Db::open(dir)?);
        // A store that fails here fails the caller's next call in the same way.
        let _ = shop.maintain();
        Ok(shop)
    }

    /// A shop in any store. Call [`maintain`](Self::maintain) at the start, and now and then.
    pub fn new(db: Db) -> Self {
        Self { db }
    }

    /// A handle on the campaign `name`, which exists once it has been [configured](Campaign::configure).
    #[inline]
    pub fn campaign(&self, name: Name) -> Campaign {
        Campaign { shop: self.clone(), name }
    }

    /// Finishes any serving or removing that a crash cut short, and writes the events for refunded
    /// coupons whose holds have lapsed.
    pub fn maintain(&self) -> Result<(), Error> {
        self.serve_each(
            self.names_in(|read, cursor, found| read.set_scan(TO_SERVE, cursor, 1024, found))?,
        )?;
        self.void_lapsed()?;
        self.finish_removals()
    }

    pub(crate) fn serve_each(&self, names: Vec<Name>) -> Result<(), Error> {
        each_found(names, |name| self.campaign(name).serve_waiting()).map(drop)
    }

    #[inline]
    pub(crate) fn transact<T: Send + 'static>(
        &self,
        run: impl Fn(&dyn Read, &mut Writes) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T, Error> {
        self.db.transact(&PARTITION, run)
    }

    /// All that a scan of one of the shop's short lists finds.
    pub(crate) fn scan_all(&self, scan: Scan) -> Result<Vec<Vec<u8>>, Error> {
        let scanned = self.transact(move |read, _| {
            let mut all = Vec::new();
            let mut cursor = scan(read, 0, &mut |found| all.push(found.to_vec()));
            while cursor != 0 {
                cursor = scan(read, cursor, &mut |found| all.push(found.to_vec()));
            }
            Ok(all)
        });
        scanned.wait()
    }

    pub(crate) fn names_in(&self, scan: Scan) -> Result<Vec<Name>, Error> {
        Ok(self.scan_all(scan)?.iter().filter_map(|name| Name::from_bytes(name).ok()).collect())
    }
}
