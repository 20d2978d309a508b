//! The handle on one campaign: creating, changing, describing and listing.

use kvengine::{Cursor, Direction, Limit, Name, Pending, Read, Start, StoreError, Writes, row};
use serde::Serialize;

use crate::{
    Error, ListQuery, Settings, Shop, Stats,
    ledger::Ledger,
    rows::{CampaignNumber, DELIVERIES, LAST_NUMBER, NAMES, NUMBERS, Table, rules_key},
    rules::{Identity, Rules},
    webhook::Outbox,
};

/// One campaign. Every call returns once what it saw and did is durable.
#[derive(Clone, Debug)]
pub struct Campaign {
    pub(crate) shop: Shop,
    pub(crate) name: Name,
}

/// A campaign's settings and figures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Campaign))]
pub struct Description {
    pub name: Name,
    #[serde(flatten)]
    pub settings: Settings,
    pub stats: Stats,
}

/// A page of campaigns, by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Campaigns {
    pub campaigns: Vec<Description>,
    pub next: Option<Cursor>,
}

impl Shop {
    /// The campaigns.
    pub fn list(&self, query: ListQuery) -> Result<Campaigns, Error> {
        const LIST: &str = "campaigns";
        let after: Option<Name> = query.cursor.map(|cursor| cursor.open(&LIST)).transpose()?;
        let (limit, now) = (Limit::or(query.limit, 100), self.db.now());
        let listed = self.transact(move |read, _| {
            let start = after.as_ref().map_or(Start::Rank(0), |name| Start::After {
                score: 0.0,
                member: name.as_bytes(),
            });
            let (mut names, mut campaigns) = (Vec::new(), Vec::new());
            read.zset_range(NAMES, Direction::Ascending, start, limit + 1, &mut |name, _| {
                names.extend(Name::from_bytes(name))
            });
            for name in names.iter().take(limit) {
                if let Some(rules) = Rules::load(name, read)? {
                    campaigns.push(Ledger::open(rules, read, now)?.description()?);
                }
            }
            Ok(Campaigns {
                campaigns,
                next: (names.len() > limit).then(|| Cursor::seal(&LIST, &names[limit - 1])),
            })
        });
        listed.wait()
    }
}

impl Campaign {
    /// The campaign's name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Creates the campaign or replaces its settings, and grants to those who wait and now can have
    /// a pack. Coupons already granted keep their terms.
    pub fn configure(&self, settings: Settings) -> Result<Description, Error> {
        self.store_settings(settings)?;
        self.serve_waiting()?;
        self.describe()
    }

    /// The settings and figures.
    pub fn describe(&self) -> Result<Description, Error> {
        self.transact(|ledger, _| Ok(ledger.description()?)).wait()
    }

    pub(crate) fn store_settings(&self, settings: Settings) -> Result<(), Error> {
        let (name, now, mut secret) = (self.name.clone(), self.shop.db.now(), [0; 16]);
        let tag = getrandom::fill(&mut secret).and_then(|()| getrandom::u32());
        let tag = tag.map_err(|cause| StoreError::Unreachable {
            cause: format!("no randomness: {cause}"),
        })?;
        let stored = self.shop.transact(move |read, writes| {
            let old = Rules::load(&name, read)?;
            let identity = old.map(|old| old.identity.clone()).unwrap_or_else(|| Identity {
                name: name.clone(),
                number: register(&name, read, writes),
                secret,
                tag,
            });
            let rules = Rules::checked(&settings, identity, old)?;
            let ledger = Ledger::open(&rules, read, now)?;
            if let Some(old) = old.filter(|_| ledger.has_records()) {
                let changed = [
                    ("currency", old.currency != rules.currency),
                    ("trigger", old.trigger != rules.trigger),
                ];
                if let Some((field, _)) = changed.into_iter().find(|(_, changed)| *changed) {
                    return Err(Error::Immutable { field });
                }
            }
            for offer in [&rules.offers.new, &rules.offers.old] {
                writes.put_document(
                    &rules.number().terms_key(offer.revision),
                    &row::encode(&offer.terms),
                );
            }
            if rules.webhook.is_some() {
                // New settings may be what mends the webhook, so it is tried at once.
                let mut outbox = Outbox::load(&name, read)?;
                outbox.retry_at = None;
                writes.put_row(DELIVERIES, name.as_bytes(), &outbox);
            }
            writes.put_document(&rules_key(&name), &row::encode(&rules));
            ledger.mark_for_serving(writes);
            Ok(())
        });
        stored.wait()
    }

    /// Submits one transaction on this campaign, which must exist.
    #[inline]
    pub(crate) fn transact<T: Send + 'static>(
        &self,
        run: impl Fn(&mut Ledger, &mut Writes) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T, Error> {
        let (name, now) = (self.name.clone(), self.shop.db.now());
        self.shop.transact(move |read, writes| {
            let rules = Rules::load(&name, read)?.ok_or_else(|| Error::NoCampaign(name.clone()))?;
            run(&mut Ledger::open(rules, read, now)?, writes)
        })
    }
}

fn register(name: &Name, read: &dyn Read, writes: &mut Writes) -> CampaignNumber {
    let number = CampaignNumber(read.number(NUMBERS, LAST_NUMBER).unwrap_or(0) + 1);
    writes.put_number(NUMBERS, LAST_NUMBER, number.0);
    writes.hash_put(NUMBERS, &number.field(), name.as_bytes());
    writes.zset_put(NAMES, name.as_bytes(), 0.0);
    number
}

impl Ledger<'_> {
    fn description(&self) -> Result<Description, StoreError> {
        Ok(Description {
            name: self.rules.identity.name.clone(),
            settings: self.rules.settings(),
            stats: self.stats()?,
        })
    }

    fn has_records(&self) -> bool {
        let has_rows = |table| self.read.hash_len(&self.number().key(table)) > 0;
        self.counts.journal.count > 0 || has_rows(Table::Orders) || has_rows(Table::Entrants)
    }
}
