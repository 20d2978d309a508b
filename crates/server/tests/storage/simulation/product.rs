//! The real libraries and commands on one engine, doing the model's actions.

use anyhow::{Result, ensure};
use coupon::{Campaign, Order, Segment, Shop};
use kvengine::{Engine, Id, Ticket, keyspace::Value};
use resp::{Config, Direct};
use serde_json::json;
use uvcount::{Site, Sites, Visit};
use voting::{Board, Boards, Vote};

use super::model::{ARTICLES, Action, Model, PAGES, STOCK, USERS, growth};
use crate::{from_json, sample};

pub struct Product {
    engine: Engine,
    campaign: Campaign,
    board: Board,
    site: Site,
    client: Direct,
}

fn id(number: u8) -> Id {
    u64::from(number).into()
}

fn set_member(number: u32) -> String {
    format!("{number:0200}")
}

impl Product {
    pub fn on(engine: &Engine) -> Self {
        let (db, name) = (sample::db(engine), || "x".parse().unwrap());
        Self {
            engine: engine.clone(),
            campaign: Shop::new(db.clone()).campaign(name()),
            board: Boards::new(db.clone()).board(name()),
            site: Sites::new(db).site(name()),
            client: Direct::new(Config::new(engine.clone())),
        }
    }

    /// Makes it hold what a new [`Model`] does.
    pub fn set_up(&self) -> Result<()> {
        self.campaign.configure(from_json(xtask::campaign(STOCK as u64)))?;
        self.board.configure(from_json(json!({"downvotes": true})))?;
        for id in 0..ARTICLES {
            self.board.post(from_json(json!({"id": id, "poster": "p", "title": "t", "ups": 0})))?;
        }
        self.site.configure(from_json(json!({})))?;
        Ok(self.engine.sync()?)
    }

    /// Carries out an action. It is acknowledged once its ticket has been waited for.
    pub fn act(&mut self, action: &Action) -> Result<Ticket> {
        let mut ticket = Ticket::default();
        match *action {
            Action::Order { user } => {
                let order = Order::new(id(user), id(user), "68".parse()?, Segment::New);
                self.campaign.submit_order(order).step(&mut ticket)?;
            }
            Action::Vote { article, user, value } => {
                let vote =
                    Vote { value: i64::from(value).try_into()?, ..Vote::up(id(article), id(user)) };
                self.board.submit_vote(vote).step(&mut ticket)?;
            }
            Action::Visit { page, user } => {
                let visit = Visit::new(&format!("/{page}"), &format!("v{user}"))?;
                self.site.submit_visit(visit).step(&mut ticket)?;
            }
            Action::Transfer { user, amount } => self.send(&format!(
                "MULTI\nHINCRBY hash {user} {amount}\nZINCRBY zset -{amount} {user}\nEXEC\n"
            ))?,
            Action::Grow { first } => {
                let members: String =
                    growth(first).map(|it| format!("$200\r\n{}\r\n", set_member(it))).collect();
                self.send(&format!(
                    "*{}\r\n$4\r\nSADD\r\n$3\r\nset\r\n{members}",
                    growth(first).len() + 2
                ))?;
            }
            Action::Remove { member } => {
                self.send(&format!("SREM set {}\n", set_member(member)))?
            }
            Action::Delete { key } => self.send(&format!("DEL {key}\n"))?,
        }
        Ok(ticket)
    }

    fn send(&mut self, commands: &str) -> Result<()> {
        let replies = String::from_utf8(self.client.send(commands.as_bytes()))?;
        ensure!(!replies.contains("UNAVAILABLE") && !replies.starts_with('-'), "{replies}");
        Ok(())
    }

    pub fn observe(&self) -> Result<Model> {
        let (mut found, stats) = (Model::default(), self.campaign.describe()?.stats);
        found.stats = (stats.granted.new as usize, stats.waiting as usize);
        for user in 0..USERS {
            let status = u8::from(self.campaign.status(id(user), None)?.status);
            found.with_pack.extend((status == 1).then_some(user));
            found.waiting.extend((status == 4).then_some(user));
        }
        for article in self.board.export() {
            let article = article?;
            let number = article.id.unwrap().parse()?;
            for voter in article.voters.iter().filter(|voter| voter.user != "p") {
                found.votes.insert((number, voter.user.parse()?), voter.value as i8);
            }
        }
        let top = self.board.page(from_json(json!({"order": "top"})))?.articles;
        ensure!(
            top.len() == usize::from(ARTICLES) && top.is_sorted_by_key(|it| -it.votes),
            "a list is wrong"
        );
        top.iter().for_each(|it| found.totals[it.id.parse::<usize>().unwrap()] = it.votes);
        for page in 0..PAGES {
            let path = format!("/{page}");
            found.views[usize::from(page)] =
                self.site.count(from_json(json!({"path": path})))?.views;
            for user in 0..USERS {
                let query = from_json(json!({"path": path, "visitor": format!("v{user}")}));
                found.visitors.extend(self.site.visited(query)?.visited.then_some((page, user)));
            }
        }
        self.observe_keys(&mut found);
        Ok(found)
    }

    fn observe_keys(&self, found: &mut Model) {
        let number = |bytes: &[u8]| str::from_utf8(bytes).unwrap().parse::<i64>().unwrap();
        let plain = self.engine.plain();
        for key in ["hash", "zset", "set"] {
            let elements: Vec<_> = match plain.databases()[0].values.get(key.as_bytes()) {
                Some(Value::Hash(hash)) => {
                    hash.iter().map(|(field, value)| (number(field), number(value))).collect()
                }
                Some(Value::ZSet(zset)) => {
                    zset.iter().map(|(member, score)| (number(member), score as i64)).collect()
                }
                Some(Value::Set(set)) => set.iter().map(|member| (number(&member), 1)).collect(),
                _ => continue,
            };
            found.key(key).extend(elements.into_iter().map(|(name, value)| (name as u32, value)));
        }
    }
}
