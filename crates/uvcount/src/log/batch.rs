//! Gathers many page views, so that each page and visitor among them is looked up once.

use crate::Day;
use crate::client::ClientHash;
use crate::names::{Interner, Names};
use crate::record::{Hit, client_id};

#[derive(Default)]
pub(super) struct Batch {
    /// By day, and then by page.
    pub hits: Vec<Hit>,
    pub pages: Names,
    pub visitors: Names,
}

/// Stays with one thread, and so in one core's cache.
#[derive(Default)]
pub(super) struct Batcher {
    pages: Interner,
    visitors: Interner,
    /// As yet without their visitors, who are looked up faster all at once.
    hits: Vec<Hit>,
    clients: Vec<[u8; 13]>,
}

impl Batcher {
    #[inline]
    pub fn push(&mut self, day: Day, page: &[u8], client: ClientHash, line: u32) {
        self.hits.push(Hit { day, page: self.pages.index(page), visitor: 0, line });
        self.clients.push(client_id(client));
    }

    /// Replaces `batch` with what has been pushed, and starts afresh.
    pub fn finish(&mut self, batch: &mut Batch) {
        for (hit, client) in self.hits.iter_mut().zip(&self.clients) {
            hit.visitor = self.visitors.index(client);
        }
        // A counting sort: first where each page's hits end, and then where they start.
        let mut places = vec![0; self.pages.names.len()];
        self.hits.iter().for_each(|hit| places[hit.page as usize] += 1);
        (1..places.len()).for_each(|page| places[page] += places[page - 1]);
        batch.hits.clone_from(&self.hits);
        for hit in self.hits.drain(..) {
            places[hit.page as usize] -= 1;
            batch.hits[places[hit.page as usize]] = hit;
        }
        batch.hits.sort_by_key(|hit| hit.day);
        batch.pages.copy_from(&self.pages.names);
        batch.visitors.copy_from(&self.visitors.names);
        self.clients.clear();
        self.pages.clear();
        self.visitors.clear();
    }
}
