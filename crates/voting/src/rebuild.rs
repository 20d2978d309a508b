//! Changing settings on a live board: new lists are filled in steps while the old ones serve, then
//! all the settings switch at once. Progress is stored, so anyone can carry on after a crash.

use kvengine::{Read, StoreError, Ticket, Writes};

use crate::{
    Board, Description, Error, Settings, groups,
    lists::{Building, Layout, List, Retiring},
    ranking::Ranking,
    rows::{Sequence, each_article, list_key, week_key},
    weeks::Week,
};

const ARTICLES_PER_STEP: u64 = 128;
const GROUPS_PER_STEP: usize = 512;

impl Board {
    /// Creates the board or replaces its settings, and returns once its lists match them.
    pub fn configure(&self, settings: Settings) -> Result<Description, Error> {
        self.begin_configuring(settings)?;
        self.finish_rebuilding()?;
        self.describe()
    }

    pub(crate) fn begin_configuring(&self, settings: Settings) -> Result<(), Error> {
        let settings = settings.checked()?;
        let begun = self.db.transact(&self.partition, move |read, writes| {
            let mut layout = Layout::load(read)?.cloned().unwrap_or_else(|| Layout {
                settings: settings.clone(),
                served: vec![List::NEW],
                building: None,
                retiring: Vec::new(),
                next_slot: 1,
            });
            layout.begin(&settings);
            layout.fill(read, writes)?;
            layout.save(writes);
            Ok(())
        });
        begun.wait()
    }

    pub(crate) fn finish_rebuilding(&self) -> Result<(), Error> {
        let mut ticket = Ticket::default();
        while self.rebuild_step(&mut ticket)? {
            std::thread::yield_now();
        }
        Ok(ticket.wait()?)
    }

    /// Does a step of whatever is unfinished, and says whether there was any.
    pub(crate) fn rebuild_step(&self, ticket: &mut Ticket) -> Result<bool, Error> {
        let step = self.transact(|layout, read, writes| {
            let mut layout = layout.clone();
            let worked = layout.fill(read, writes)? || layout.clear(read, writes);
            if worked {
                layout.save(writes);
            }
            Ok(worked)
        });
        step.step(ticket)
    }
}

fn rankings(settings: &Settings) -> Vec<Ranking> {
    settings.orders.iter().map(|order| Ranking::of(*order, settings)).collect()
}

impl Layout {
    fn begin(&mut self, settings: &Settings) {
        let mut missing = rankings(settings);
        missing.retain(|ranking| self.served.iter().all(|list| list.ranking != *ranking));
        match self.building.take() {
            Some(same) if same.lists.iter().map(|list| &list.ranking).eq(&missing) => {
                self.building = Some(Building { settings: settings.clone(), ..same });
            }
            superseded => {
                self.retire(superseded.into_iter().flat_map(|building| building.lists));
                let lists = (self.next_slot..)
                    .zip(&missing)
                    .map(|(slot, &ranking)| List { slot, ranking })
                    .collect();
                self.next_slot += missing.len() as u32;
                self.building = Some(Building {
                    settings: settings.clone(),
                    lists,
                    filled_through: Sequence(0),
                });
            }
        }
    }

    fn retire(&mut self, lists: impl IntoIterator<Item = List>) {
        self.retiring.extend(
            lists.into_iter().map(|list| Retiring { slot: list.slot, cleared_through: None }),
        );
    }

    /// Adds some articles to the lists being built, and switches to them once they are whole.
    fn fill(&mut self, read: &dyn Read, writes: &mut Writes) -> Result<bool, StoreError> {
        let Some(mut building) = self.building.take() else { return Ok(false) };
        let last = if building.lists.is_empty() { 0 } else { Sequence::last(read).0 };
        let through = last.min(building.filled_through.0 + ARTICLES_PER_STEP);
        each_article(
            (building.filled_through.0 + 1..=through).map(Sequence),
            read,
            |_, article| {
                if !article.hidden {
                    building.lists.iter().for_each(|list| list.put(&article, writes));
                }
            },
        )?;
        building.filled_through = Sequence(through);
        if through < last {
            self.building = Some(building);
            return Ok(true);
        }
        let wanted = rankings(&building.settings);
        let unwanted = |list: &mut List| *list != List::NEW && !wanted.contains(&list.ranking);
        let unwanted: Vec<_> = self.served.extract_if(.., unwanted).collect();
        self.retire(unwanted);
        self.served.append(&mut building.lists);
        self.settings = building.settings;
        Ok(true)
    }

    /// Deletes some keys of a list that is no longer served.
    fn clear(&mut self, read: &dyn Read, writes: &mut Writes) -> bool {
        let Some(Retiring { slot, cleared_through }) = self.retiring.pop() else { return false };
        writes.mark_freeing();
        let mut names = groups::names_after(cleared_through.as_ref(), GROUPS_PER_STEP, read);
        names.iter().for_each(|group| writes.delete(&list_key(slot, Some(group))));
        match names.pop() {
            None => {
                // There are only so many weeks since 1970.
                Week(0).onwards(read).for_each(|week| writes.delete(&week_key(slot, week)));
                writes.delete(&list_key(slot, None));
            }
            cleared_through => self.retiring.push(Retiring { slot, cleared_through }),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use kvengine::Id;

    use super::*;
    use crate::{Boards, NewArticle, Order, PageQuery, Vote};

    #[test]
    fn a_rebuild_cut_short_serves_the_old_lists_and_is_finished_after_a_restart() {
        let dir = tempfile::tempdir().unwrap();
        let open = || Boards::open(dir.path()).unwrap();
        let news = |boards: &Boards| boards.board("news".parse().unwrap());
        let first = |board: &Board, order| {
            let page = board.page(PageQuery { order, ..PageQuery::default() });
            page.map(|page| page.articles[0].id.to_string())
        };

        let board = news(&open());
        board.configure(Settings::default()).unwrap();
        let post = |user| board.submit_post(NewArticle::new(Id::from(user), "A".parse().unwrap()));
        let posts: Vec<_> = (0..ARTICLES_PER_STEP * 3).map(post).collect();
        assert!(posts.into_iter().all(|post| post.wait().is_ok()));
        board
            .begin_configuring(Settings { orders: vec![Order::Best], ..Settings::default() })
            .unwrap();
        // Article 1 is behind the rebuild's cursor by now.
        board.vote(Vote::up(1.into(), "late".parse().unwrap())).unwrap();
        assert_eq!(first(&board, Order::Top).unwrap(), "1");
        assert!(first(&board, Order::Best).is_err());
        drop(board);

        let boards = open();
        assert_eq!(first(&news(&boards), Order::Best).unwrap(), "1");
        assert!(first(&news(&boards), Order::Top).is_err());
    }
}
