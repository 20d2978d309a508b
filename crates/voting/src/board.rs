//! The handles that programs hold.

use std::path::Path;

use kvengine::{Db, Name, OpenError, Partition, Pending, Read, Writes, values::each_found};
use serde::Serialize;

use crate::{
    Error, Settings,
    lists::Layout,
    rows::{GROUP_SIZES, STANDINGS},
};

const KIND: &str = "board";

/// All the boards in one store.
#[derive(Clone, Debug)]
pub struct Boards {
    db: Db,
}

impl Boards {
    /// Boards that last as long as the process.
    pub fn in_memory() -> Self {
        Self::new(Db::in_memory())
    }

    /// Durable boards in the folder `dir`, which `tally` can serve too.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, OpenError> {
        let boards = Self::new(Db::open(dir)?);
        // A store that fails here fails the caller's next call in the same way.
        let _ = boards.maintain();
        Ok(boards)
    }

    /// Boards in any store. Call [`maintain`](Self::maintain) at the start.
    pub fn new(db: Db) -> Self {
        Self { db }
    }

    /// A handle on the board `name`, which exists once it has been [configured](Board::configure).
    #[inline]
    pub fn board(&self, name: Name) -> Board {
        Board { db: self.db.clone(), partition: Partition::new(KIND, &name), name }
    }

    /// The names of the boards, in order.
    pub fn names(&self) -> Result<Vec<Name>, Error> {
        Ok(self.db.partitions(KIND)?)
    }

    /// Every board, by name.
    pub fn list(&self) -> Result<Vec<Description>, Error> {
        each_found(self.names()?, |name| self.board(name).describe())
    }

    /// Finishes any rebuilding of lists that a crash cut short.
    pub fn maintain(&self) -> Result<(), Error> {
        each_found(self.names()?, |name| self.board(name).finish_rebuilding()).map(drop)
    }
}

/// One board of articles. Every call returns once what it saw and did is durable.
#[derive(Clone, Debug)]
pub struct Board {
    pub(crate) db: Db,
    pub(crate) partition: Partition,
    name: Name,
}

/// A board's settings and size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Board))]
pub struct Description {
    pub name: Name,
    #[serde(flatten)]
    pub settings: Settings,
    pub stats: Stats,
}

/// A board's size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = BoardStats))]
pub struct Stats {
    /// Hidden ones too.
    pub articles: u64,
    /// Those that list at least one article.
    pub groups: u64,
    /// Whether newer settings wait for their lists to be built.
    pub rebuilding: bool,
}

impl Board {
    /// The board's name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The settings in force, and the board's size.
    pub fn describe(&self) -> Result<Description, Error> {
        let name = self.name.clone();
        let described = self.transact(move |layout, read, _| {
            let (articles, groups) = (read.hash_len(STANDINGS), read.hash_len(GROUP_SIZES));
            let stats = Stats { articles, groups, rebuilding: layout.building.is_some() };
            Ok(Description { name: name.clone(), settings: layout.settings.clone(), stats })
        });
        described.wait()
    }

    /// Removes the board with all its articles and votes.
    pub fn delete(&self) -> Result<(), Error> {
        let deleted = self.transact(|_, _, writes| {
            writes.clear_partition();
            Ok(())
        });
        deleted.wait()
    }

    /// Submits one transaction on this board, which must exist.
    #[inline]
    pub(crate) fn transact<T: Send + 'static>(
        &self,
        run: impl Fn(&Layout, &dyn Read, &mut Writes) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T, Error> {
        let name = self.name.clone();
        self.db.transact(&self.partition, move |read, writes| {
            run(Layout::load(read)?.ok_or_else(|| Error::NoBoard(name.clone()))?, read, writes)
        })
    }
}
