//! The handles, and a site's life from its first settings to its deletion.

use std::path::Path;
use std::sync::Arc;

use kvengine::{Db, Name, OpenError, Partition, Pending, Read, Time, Writes, values::each_found};
use serde::{Deserialize, Serialize};

use crate::client::Secret;
use crate::config::{Config, Stored};
use crate::{Day, Error, Settings, keys};

const KIND: &str = "site";

/// All the sites of one store.
#[derive(Clone, Debug)]
pub struct Sites {
    db: Db,
}

impl Sites {
    /// Keeps everything in memory, and writes no file.
    pub fn in_memory() -> Self {
        Self::new(Db::in_memory())
    }

    /// Opens or creates a durable store in the folder `dir`.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, OpenError> {
        Db::open(dir).map(Self::new)
    }

    /// Uses any store, which other jobs may share.
    pub fn new(db: Db) -> Self {
        Self { db }
    }

    /// A handle on the site `name`, which exists once it has been [configured](Site::configure).
    #[inline]
    pub fn site(&self, name: Name) -> Site {
        Site { db: self.db.clone(), partition: Partition::new(KIND, &name), name }
    }

    /// The names of the sites, in order.
    pub fn names(&self) -> Result<Vec<Name>, Error> {
        Ok(self.db.partitions(KIND)?)
    }

    /// Every site, by name.
    pub fn list(&self) -> Result<Vec<Description>, Error> {
        each_found(self.names()?, |name| self.site(name).describe())
    }

    /// Frees the days that `keep_days` has run out on, and finishes any forgetting
    /// that was interrupted. Call it now and then, such as once a minute.
    pub fn maintain(&self) -> Result<(), Error> {
        each_found(self.names()?, |name| self.site(name).maintain()).map(drop)
    }
}

/// One site. Its calls return once what they did or saw is durable.
#[derive(Clone, Debug)]
pub struct Site {
    pub(crate) db: Db,
    pub(crate) partition: Partition,
    pub(crate) name: Name,
}

/// A site's settings, and what it holds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SiteDescription))]
pub struct Description {
    pub name: Name,
    #[serde(flatten)]
    pub settings: Settings,
    pub stats: Stats,
}

/// What a site holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SiteStats))]
pub struct Stats {
    /// Views on all days.
    pub views: u64,
    /// How many days have visits.
    pub days: u64,
    /// The earliest of them.
    pub first_day: Option<Day>,
    /// The latest of them.
    pub last_day: Option<Day>,
    /// The present day in the site's time zone.
    pub today: Day,
    /// Whether the site has taken live visits.
    pub has_live: bool,
    /// Whether the site has taken visits from logs.
    pub has_logs: bool,
}

impl Site {
    /// The site's name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Creates the site, or replaces its settings.
    pub fn configure(&self, settings: Settings) -> Result<Description, Error> {
        self.put(settings, true).map(|(description, _)| description)
    }

    /// Creates the site unless it exists, and says whether it did.
    pub fn create(&self, settings: Settings) -> Result<bool, Error> {
        self.put(settings, false).map(|(_, is_new)| is_new)
    }

    fn put(&self, settings: Settings, replaces: bool) -> Result<(Description, bool), Error> {
        let mut secret = Secret([0; 16]);
        getrandom::fill(&mut secret.0).map_err(Error::system)?;
        let fresh = Config::new(Stored::new(settings, secret))?;
        // Days that have expired go for good before a longer `keep_days` could show parts of them.
        match self.maintain() {
            Ok(()) | Err(Error::NotFound { .. }) => {}
            Err(error) => return Err(error),
        }
        let (name, now) = (self.name.clone(), self.db.now());
        let put = move |read: &dyn Read, writes: &mut Writes| {
            let old = match Config::read(read, &name) {
                Err(Error::NotFound { .. }) => {
                    fresh.stored.write(writes);
                    return Ok((describe(&name, &fresh, read, now), true));
                }
                old => old?,
            };
            if !replaces {
                return Ok((describe(&name, old, read, now), false));
            }
            let (before, after) = (old.settings(), fresh.settings());
            let fixed = [
                ("method", before.method != after.method),
                ("timezone", before.timezone != after.timezone),
            ];
            if let Some((field, _)) = fixed.into_iter().find(|(_, differs)| *differs)
                && read.hash_len(keys::DAYS) > 0
            {
                return Err(Error::Immutable { field });
            }
            let mut stored = old.stored.clone();
            stored.settings = after.clone();
            // A shorter `keep_days` is a way out of full memory.
            writes.mark_freeing();
            stored.write(writes);
            Ok((describe(&name, &Config::new(stored)?, read, now), false))
        };
        self.db.transact(&self.partition, put).wait()
    }

    /// The site's settings and statistics.
    pub fn describe(&self) -> Result<Description, Error> {
        let (name, now) = (self.name.clone(), self.db.now());
        self.transact(move |config, read, _| Ok(describe(&name, config, read, now))).wait()
    }

    /// Removes the site with all its data, and its memory of imported files.
    pub fn delete(&self) -> Result<(), Error> {
        let clear = self.transact(|_, _, writes| {
            writes.clear_partition();
            Ok(())
        });
        clear.wait()
    }

    /// Starts an operation on the site, which must exist.
    pub(crate) fn transact<T: Send + 'static>(
        &self,
        run: impl Fn(&Arc<Config>, &dyn Read, &mut Writes) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T, Error> {
        let name = self.name.clone();
        self.db.transact(&self.partition, move |read, writes| {
            run(Config::read(read, &name)?, read, writes)
        })
    }

    /// The site's rules as they stand.
    pub(crate) fn config(&self) -> Pending<Arc<Config>, Error> {
        self.transact(|config, _, _| Ok(Arc::clone(config)))
    }
}

fn describe(name: &Name, config: &Config, read: &dyn Read, now: Time) -> Description {
    let mut days = keys::stored_days(read);
    let first_kept = config.first_kept(now);
    days.retain(|(day, _)| *day >= first_kept);
    let stats = Stats {
        views: days.iter().map(|(_, views)| views).sum(),
        days: days.len() as u64,
        first_day: days.first().map(|(day, _)| *day),
        last_day: days.last().map(|(day, _)| *day),
        today: config.calendar.day(now),
        has_live: config.stored.has_live,
        has_logs: config.stored.has_logs,
    };
    Description { name: name.clone(), settings: config.settings().clone(), stats }
}
