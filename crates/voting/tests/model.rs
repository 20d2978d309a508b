//! Random posts, votes, edits, deletions and changes of settings, against a plain model.

use std::collections::BTreeMap;

use fastrand::Rng;
use kvengine::{Db, Engine, Partition, Writes, store::Effect};
use voting::{
    Board, Boards, Edit, Hot, Id, Limit, ListQuery, NewArticle, Order, PageQuery, Settings, Side,
    Time, Vote, VotingDays,
};

const ORDERS: [Order; 5] = [Order::Hot, Order::New, Order::Top, Order::Best, Order::Controversial];
const GROUPS: u64 = 4;
const USERS: u64 = 8;

struct Modelled {
    id: Id,
    posted_at: i64,
    groups: Vec<Id>,
    hidden: bool,
    votes: BTreeMap<Id, Side>,
}

impl Modelled {
    fn count(&self, side: Side) -> u64 {
        self.votes.values().filter(|cast| **cast == side).count() as u64
    }

    fn rank(&self, order: Order, settings: &Settings) -> f64 {
        let (ups, downs, at) =
            (self.count(Side::Up) as f64, self.count(Side::Down) as f64, self.posted_at as f64);
        let (net, n, z) = (ups - downs, ups + downs, 1.281551565545);
        match order {
            Order::Hot if settings.hot == Hot::Linear => at + f64::from(settings.vote_weight) * net,
            Order::Hot => net.signum() * net.abs().max(1.0).log10() + (at - 1134028003.0) / 45000.0,
            Order::New => at,
            Order::Top => net,
            Order::Best if ups > 0.0 => {
                (ups + z * z / 2.0 - z * (ups * downs / n + z * z / 4.0).sqrt()) / (n + z * z)
            }
            Order::Controversial if ups * downs > 0.0 => n.powf(ups.min(downs) / ups.max(downs)),
            _ => 0.0,
        }
    }
}

struct Forum {
    rng: Rng,
    board: Board,
    settings: Settings,
    /// What times are multiplied by, to make them span hours, weeks or years.
    pace: i64,
    /// In the order of storing.
    articles: Vec<Modelled>,
}

impl Forum {
    fn new(seed: u64, boards: &Boards) -> Self {
        let board = boards.board("forum".parse().unwrap());
        let mut forum = Self {
            rng: Rng::with_seed(seed),
            board,
            settings: Settings::default(),
            pace: [1, 300, 10_000][seed as usize % 3],
            articles: Vec::new(),
        };
        forum.reconfigure();
        forum
    }

    fn reconfigure(&mut self) {
        self.settings = Settings {
            hot: if self.rng.bool() { Hot::Linear } else { Hot::Log },
            vote_weight: self.rng.u32(1..3) * 100,
            voting_days: VotingDays(None),
            downvotes: true,
            orders: self.rng.choose_multiple(ORDERS, 4),
            ..Settings::default()
        };
        self.board.configure(self.settings.clone()).unwrap();
    }

    fn groups(&mut self) -> Vec<Id> {
        let count = self.rng.usize(..3);
        self.rng.choose_multiple((0..GROUPS).map(Id::from), count)
    }

    fn post(&mut self) {
        let (poster, posted_at, groups) = (
            Id::from(self.rng.u64(..USERS)),
            (self.rng.i64(..=99) % 50 * 100 + 9_000) * self.pace,
            self.groups(),
        );
        let new = NewArticle {
            posted_at: Time::from_seconds(posted_at).ok(),
            groups: groups.clone(),
            ..NewArticle::new(poster.clone(), "A".parse().unwrap())
        };
        let id = self.board.post(new).unwrap().id;
        self.articles.push(Modelled {
            id,
            posted_at,
            groups,
            hidden: false,
            votes: [(poster, Side::Up)].into(),
        });
    }

    fn act(&mut self) {
        if self.articles.is_empty() {
            return self.post();
        }
        let (at, user, groups) =
            (self.rng.usize(..self.articles.len()), Id::from(self.rng.u64(..USERS)), self.groups());
        let article = &mut self.articles[at];
        match self.rng.u8(..100) {
            0..20 => self.post(),
            20..85 => {
                let value = Side::try_from(self.rng.i64(-1..=1)).unwrap();
                let voted = self
                    .board
                    .vote(Vote { value, ..Vote::up(article.id.clone(), user.clone()) })
                    .unwrap();
                assert_eq!(
                    voted.changed,
                    article.votes.insert(user, value).unwrap_or(Side::Neither) != value
                );
            }
            85..93 => {
                (article.hidden, article.groups) = (self.rng.u8(..3) == 0, groups.clone());
                let edit =
                    Edit { hidden: Some(article.hidden), groups: Some(groups), ..Edit::default() };
                self.board.edit(article.id.clone(), edit).unwrap();
            }
            93..97 => _ = self.board.delete_article(self.articles.remove(at).id).unwrap(),
            97..99 => self.reconfigure(),
            _ => {
                let cast =
                    self.articles.iter_mut().filter_map(|article| article.votes.remove(&user));
                let expected = cast.filter(|side| *side != Side::Neither).count() as u64;
                assert_eq!(self.board.remove_voter(user).unwrap().removed, expected);
            }
        }
    }

    /// Walks a random list by cursor and by number, and compares it with a sort of the model.
    fn check_a_list(&mut self, limit: u64) {
        let (order, viewer) =
            (*self.rng.choice(&self.settings.orders).unwrap(), Id::from(self.rng.u64(..USERS)));
        let group = self.groups();
        let since = self.rng.bool().then(|| self.rng.i64(80..280) * 50 * self.pace);
        let mut expected: Vec<_> = (self.articles.iter().rev())
            .filter(|it| !it.hidden && since.is_none_or(|since| it.posted_at >= since))
            .filter(|it| group.is_empty() || it.groups.iter().any(|its| group.contains(its)))
            .collect();
        expected.sort_by(|a, b| {
            b.rank(order, &self.settings).partial_cmp(&a.rank(order, &self.settings)).unwrap()
        });
        let my_vote = |it: &Modelled| Some(it.votes.get(&viewer).copied().unwrap_or(Side::Neither));
        let expected: Vec<_> = expected
            .iter()
            .map(|it| (it.id.clone(), it.count(Side::Up), it.count(Side::Down), my_vote(it)))
            .collect();

        let since = since.map(|since| Time::from_seconds(since).unwrap());
        let limit = Limit::try_from(limit).ok();
        let query =
            PageQuery { order, group, since, limit, viewer: Some(viewer), ..PageQuery::default() };
        let (mut walked, mut cursor) = (Vec::new(), None);
        for number in 1.. {
            let page = self.board.page(PageQuery { cursor, ..query.clone() }).unwrap();
            if walked.len() <= 1000 {
                assert_eq!(
                    self.board
                        .page(PageQuery { page: number.try_into().ok(), ..query.clone() })
                        .unwrap(),
                    page
                );
            }
            walked
                .extend(page.articles.into_iter().map(|it| (it.id, it.ups, it.downs, it.my_vote)));
            cursor = page.next;
            if cursor.is_none() {
                break;
            }
        }
        assert_eq!(walked, expected, "{query:?}");
    }

    fn check_groups(&self) {
        let mut expected = BTreeMap::new();
        for group in self.articles.iter().filter(|it| !it.hidden).flat_map(|it| &it.groups) {
            *expected.entry(group.clone()).or_insert(0) += 1;
        }
        let first =
            self.board.groups(ListQuery { limit: Limit::try_from(2).ok(), cursor: None }).unwrap();
        let rest = first.next.map(|cursor| {
            self.board.groups(ListQuery { limit: None, cursor: Some(cursor) }).unwrap()
        });
        let listed = first.groups.into_iter().chain(rest.into_iter().flat_map(|rest| rest.groups));
        assert_eq!(
            listed.map(|group| (group.id, group.articles)).collect::<Vec<_>>(),
            Vec::from_iter(expected)
        );
    }
}

#[test]
fn every_list_is_a_sort_of_the_articles_and_every_total_a_count_of_the_votes() {
    for seed in 0..20 {
        println!("seed {seed}");
        let mut forum = Forum::new(seed, &Boards::new(xtask::test_db()));
        for _ in 0..100 {
            (0..5).for_each(|_| forum.act());
            forum.check_a_list(7);
            forum.check_groups();
        }
    }
}

#[test]
fn lists_that_take_many_steps_to_build_and_to_search_are_right() {
    let mut forum = Forum::new(1, &Boards::new(xtask::test_db()));
    (0..5000).for_each(|_| forum.post());
    for _ in 0..20 {
        (0..50).for_each(|_| forum.act());
        forum.check_a_list(900);
    }
}

#[test]
fn short_pages_of_recent_articles_on_a_busy_board_are_right() {
    for seed in 1..=2 {
        let mut forum = Forum::new(seed, &Boards::new(xtask::test_db()));
        (0..300).for_each(|_| forum.post());
        for _ in 0..15 {
            (0..100).for_each(|_| forum.act());
            forum.check_a_list(4);
        }
    }
}

#[test]
fn an_exported_board_moves_in_with_the_same_lists_and_voters() {
    let mut forum = Forum::new(2, &Boards::new(xtask::test_db()));
    (0..1000).for_each(|_| forum.act());
    let popular = &mut forum.articles[0];
    for user in (100..1100).map(Id::from) {
        forum.board.vote(Vote::up(popular.id.clone(), user.clone())).unwrap();
        popular.votes.insert(user, Side::Up);
    }
    let copy = Boards::new(xtask::test_db()).board("copy".parse().unwrap());
    copy.configure(forum.settings.clone()).unwrap();
    for article in forum.board.export() {
        let line = serde_json::to_string(&article.unwrap()).unwrap();
        copy.post(serde_json::from_str(&line).unwrap()).unwrap();
    }
    assert!(copy.export().next().unwrap().unwrap().voters.len() > 1000);
    forum.board = copy;
    (0..50).for_each(|_| forum.check_a_list(50));
}

#[test]
fn deleting_every_article_leaves_only_the_settings_and_counters() {
    let engine = Engine::in_memory();
    let mut forum = Forum::new(4, &Boards::new(Db::new(engine.clone())));
    (0..2000).for_each(|_| forum.act());
    for article in forum.articles {
        forum.board.delete_article(article.id).unwrap();
    }
    let (mut dump, mut piece) =
        (engine.dump(&Partition::parse("board/forum").unwrap()), Writes::default());
    let mut left = 0;
    while dump.next_into(&mut piece) {
        for effect in piece.effects().map(Result::unwrap) {
            assert!(
                matches!(effect, Effect::PutDocument { .. } | Effect::HashPut { key: b"c", .. }),
                "{effect:?}"
            );
            left += 1;
        }
    }
    assert_eq!(left, 3);
}
