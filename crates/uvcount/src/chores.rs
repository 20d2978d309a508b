//! Removal that takes many steps: forgetting a visitor, and dropping expired days.
//!
//! The first step changes the whole site's counts and stores a chore for each
//! hash still to be walked. A chore's cursor is stored with each step's effects,
//! so any caller can carry it on, after a crash or at the same time as another.

use kvengine::{Id, Key, Read, Row, Ticket, Writes, row};
use serde::{Deserialize, Serialize};

use crate::cell::{Cell, Mark, WHOLE_SITE};
use crate::config::Config;
use crate::record::{Known, dictionary_field, number_of};
use crate::{Day, Error, Site, keys};

const FIELDS_PER_STEP: usize = 1024;

/// What forgetting a visitor found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Forgotten {
    /// On how many days the visitor had come.
    pub days: u64,
}

/// Days are given by their [bytes](Day::to_bytes).
#[derive(Serialize, Deserialize)]
enum Chore {
    /// Takes a visitor out of a day's pages.
    Forget { day: [u8; 3], mark: Mark },
    /// Deletes a day's pages.
    Expire { day: [u8; 3] },
    /// Deletes from the dictionary those who have not come since.
    Sweep { first_kept: [u8; 3] },
}

impl Row for Chore {
    const VERSION: u8 = 1;
}

impl Chore {
    fn start(&self, writes: &mut Writes) {
        writes.mark_freeing();
        writes.put_number(keys::CHORES, &row::encode(self), 0);
    }

    /// Does one step, and gives the next cursor.
    fn step(&self, config: &Config, read: &dyn Read, writes: &mut Writes, cursor: u64) -> u64 {
        let cell = |day, page| Cell::new(config.settings().method, Day::from_bytes(day), page);
        let key = match *self {
            Self::Forget { day, .. } | Self::Expire { day } => {
                keys::pages(Day::from_bytes(day)).to_vec()
            }
            Self::Sweep { .. } => keys::DICTIONARY.to_vec(),
        };
        let mut entries = Vec::new();
        let next = read.hash_scan(&key, cursor, FIELDS_PER_STEP, &mut |field, value| {
            let known = matches!(self, Self::Sweep { .. }).then(|| Known::decode(value));
            entries.push((Key::default().bytes(field), known.flatten()));
        });
        for (field, known) in &entries {
            match (self, known) {
                (&Self::Forget { day, mark }, _) => _ = cell(day, field).remove(read, writes, mark),
                (&Self::Expire { day }, _) => cell(day, field).delete(writes),
                (&Self::Sweep { first_kept }, &Some(Known { mark, came_on }))
                    if came_on < Day::from_bytes(first_kept) =>
                {
                    let came = |day: &Day| cell(day.to_bytes(), WHOLE_SITE).contains(read, mark);
                    let later = (1..=Known::LAG_DAYS).rev().map(|days| came_on.plus(days));
                    match later.take_while(|day| *day >= Day::from_bytes(first_kept)).find(came) {
                        Some(came_on) => Known { mark, came_on }.write(writes, field),
                        None => writes.hash_remove(keys::DICTIONARY, field),
                    }
                }
                (Self::Sweep { .. }, _) => {}
            }
        }
        next
    }
}

impl Site {
    /// Takes a visitor out of every page and day. Their views, which name no one, stay.
    pub fn forget(&self, visitor: &Id) -> Result<Forgotten, Error> {
        let visitor = visitor.clone();
        self.finish_chores_after(move |config, read, writes| {
            config.require_exact()?;
            let stored_days = keys::stored_days(read);
            let mut forgotten = Forgotten { days: 0 };
            let Some(mark) = number_of(read, config, visitor.as_bytes()) else {
                return Ok(forgotten);
            };
            writes.mark_freeing();
            writes.hash_remove(
                keys::DICTIONARY,
                dictionary_field(config, visitor.as_bytes(), &mut [0; 16]),
            );
            for (day, _) in stored_days {
                if Cell::new(config.settings().method, day, WHOLE_SITE).remove(read, writes, mark) {
                    Chore::Forget { day: day.to_bytes(), mark }.start(writes);
                    forgotten.days += 1;
                }
            }
            Ok(forgotten)
        })
    }

    /// As [`Sites::maintain`](crate::Sites::maintain), for this site.
    pub fn maintain(&self) -> Result<(), Error> {
        let now = self.db.now();
        self.finish_chores_after(move |config, read, writes| {
            if config.settings().keep_days.is_none() {
                return Ok(());
            }
            let first_kept = config.first_kept(now);
            for (day, _) in
                keys::stored_days(read).into_iter().take_while(|(day, _)| *day < first_kept)
            {
                Cell::new(config.settings().method, day, WHOLE_SITE).delete(writes);
                Chore::Expire { day: day.to_bytes() }.start(writes);
            }
            if !writes.is_empty() {
                Chore::Sweep { first_kept: first_kept.to_bytes() }.start(writes);
            }
            Ok(())
        })
    }

    fn finish_chores_after<T: Send + 'static>(
        &self,
        first: impl Fn(&Config, &dyn Read, &mut Writes) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let mut ticket = Ticket::default();
        let result = self
            .transact(move |config, read, writes| first(config, read, writes))
            .step(&mut ticket)?;
        while self
            .transact(|config, read, writes| step_any(config, read, writes))
            .step(&mut ticket)?
        {}
        ticket.wait()?;
        Ok(result)
    }
}

/// Does one step of some chore, or says that there is none.
fn step_any(config: &Config, read: &dyn Read, writes: &mut Writes) -> Result<bool, Error> {
    let (mut found, mut from) = (None, 0);
    let (field, cursor) = loop {
        from = read.hash_scan(keys::CHORES, from, 16, &mut |field, cursor| {
            found.get_or_insert_with(|| (field.to_vec(), row::decode_number(cursor)));
        });
        match found.take() {
            Some(found) => break found,
            None if from == 0 => return Ok(false),
            None => {}
        }
    };
    writes.mark_freeing();
    match row::decode::<Chore>(&field)?.step(config, read, writes, cursor) {
        0 => writes.hash_remove(keys::CHORES, &field),
        next => writes.put_number(keys::CHORES, &field, next),
    }
    Ok(true)
}
