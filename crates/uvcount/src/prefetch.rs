//! Readying the cache for a run of visits.

use kvengine::{Hll, Key};

use crate::cell::WHOLE_SITE;
use crate::config::Config;
use crate::record::{dictionary_field, number_of, own_number};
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
            let pages = keys::pages(day);
            // Most paths are their own page, and to find out would cost more than a wrong guess.
            space.prefetch(visits.iter().map(|[path, _]| (&pages, path)));
            if method != Method::Hll {
                let named = visits.iter().filter(|[_, visitor]| own_number(visitor).is_none());
                space.prefetch(named.map(|[_, visitor]| {
                    let field =
                        Key::default().bytes(dictionary_field(config, visitor, &mut [0; 16]));
                    (keys::DICTIONARY, field)
                }));
            }
            let offset = |visitor| match method {
                Method::Hll => Some(Hll::register_of(visitor).0.into()),
                _ => number_of(space, config, visitor),
            };
            // A newcomer's number is after all the others.
            let offsets: Vec<_> =
                visits.iter().map(|[_, it]| offset(it).unwrap_or(u64::MAX)).collect();
            let of_site = keys::visitors(pages, WHOLE_SITE);
            space.prefetch_offsets(offsets.iter().map(|offset| (&of_site, *offset)));
            let of_pages = visits.iter().map(|[path, _]| keys::visitors(pages, path));
            space.prefetch_offsets(of_pages.zip(offsets));
        });
    }
}
