//! Readying the cache for a run of visits.

use kvengine::{Hll, Key, Read, types::CACHED_LEN_MAX};

use crate::cell::{Cell, WHOLE_SITE};
use crate::config::Config;
use crate::record::{Known, dictionary_field, own_number};
use crate::{Method, Site, keys};

impl Site {
    /// A hint that a few dozen of today's visits come next, each given as its path and its visitor.
    /// It changes no result, and lets their cache misses overlap.
    pub fn prefetch_visits<'a>(
        &self,
        visits: impl IntoIterator<Item = [&'a (impl AsRef<[u8]> + ?Sized + 'a); 2]>,
    ) {
        let visits: Vec<_> = visits.into_iter().map(|pair| pair.map(AsRef::as_ref)).collect();
        let now = self.db.now();
        self.db.prefetch(&self.partition, |space| {
            let Ok(config) = Config::read(space, &self.name) else { return };
            let (method, day) = (config.settings().method, config.calendar.day(now));
            let is_busy =
                Cell::new(method, day, WHOLE_SITE).row(space).views > CACHED_LEN_MAX as u64;
            let mut fields = Vec::new();
            if space.hash_len(keys::DICTIONARY) > CACHED_LEN_MAX as u64 {
                let field = |id| Key::default().bytes(dictionary_field(config, id, &mut [0; 16]));
                fields.extend(visits.iter().map(|[_, visitor]| field(visitor)));
                space.prefetch(fields.iter().map(|field| (keys::DICTIONARY, field)));
            }
            if !is_busy {
                return;
            }
            let given = |at: usize| {
                Some(Known::decode(space.hash_get(keys::DICTIONARY, fields.get(at)?)?)?.mark)
            };
            let offset = |(at, [_, visitor]): (usize, &[&[u8]; 2])| match method {
                Method::Hll => Hll::register_of(visitor).0.into(),
                // A newcomer's number is after all the others.
                _ => own_number(visitor).or_else(|| given(at)).unwrap_or(u64::MAX),
            };
            let offsets: Vec<_> = visits.iter().enumerate().map(offset).collect();
            let pages = keys::pages(day);
            // Most paths are their own page, and to find out would cost more than a wrong guess.
            space.prefetch(visits.iter().map(|[path, _]| (&pages, path)));
            let of_site = keys::visitors(pages, WHOLE_SITE);
            space.prefetch_offsets(offsets.iter().map(|offset| (&of_site, *offset)));
            let of_pages = visits.iter().map(|[path, _]| keys::visitors(pages, path));
            space.prefetch_offsets(of_pages.zip(offsets));
        });
    }
}
