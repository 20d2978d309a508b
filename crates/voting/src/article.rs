//! An article as callers see it, and the rules for its text.

use kvengine::{Id, Invalid, Text, Time};
use serde::Serialize;

use crate::{
    Board, Error, Side,
    lists::Layout,
    rows::{Content, Standing},
};

/// An article with its present totals.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Article {
    pub id: Id,
    pub title: Text,
    pub link: Option<Text>,
    pub poster: Id,
    pub posted_at: Time,
    pub ups: u64,
    pub downs: u64,
    /// `ups - downs`.
    pub votes: i64,
    /// The hot score.
    pub score: f64,
    pub groups: Vec<Id>,
    /// It is in no list.
    pub hidden: bool,
    /// It takes no votes.
    pub locked: bool,
    /// The viewer's vote, when one was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub my_vote: Option<Side>,
}

impl Article {
    #[inline]
    pub(crate) fn new(content: Content, standing: Standing, layout: &Layout) -> Self {
        Self {
            id: content.id,
            title: content.title,
            link: content.link,
            poster: content.poster,
            posted_at: standing.posted_at,
            ups: standing.ups,
            downs: standing.downs,
            votes: standing.votes(),
            score: layout.hot_score(&standing),
            hidden: standing.hidden,
            locked: standing.locked,
            groups: standing.groups.into_vec(),
            my_vote: None,
        }
    }
}

impl Board {
    /// One article, hidden or not; with a `viewer`, also their vote.
    pub fn article(&self, id: Id, viewer: Option<Id>) -> Result<Article, Error> {
        let found = self.transact(move |layout, read, _| {
            let standing = Standing::of(&id, read)?;
            let my_vote = viewer.as_ref().map(|viewer| standing.side_of(viewer, read));
            Ok(Article { my_vote, ..Article::new(standing.content(read)?, standing, layout) })
        });
        found.wait()
    }
}

pub(crate) fn check_title(title: &Text) -> Result<(), Invalid> {
    if title.trim_start().is_empty() {
        Err(Invalid::new("title", "is blank; give some text"))
    } else {
        Ok(())
    }
}

/// An empty link is none.
pub(crate) fn checked_link(link: Option<Text>) -> Result<Option<Text>, Invalid> {
    let link = link.filter(|link| !link.is_empty());
    link.iter().try_for_each(Text::check_web_url).map_err(|invalid| invalid.in_field("link"))?;
    Ok(link)
}
