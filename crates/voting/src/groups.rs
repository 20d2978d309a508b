//! The list of a board's groups.

use kvengine::{Cursor, Direction, Id, Limit, ListQuery, Read, Start};
use serde::Serialize;

use crate::{
    Board, Error,
    rows::{GROUP_NAMES, GROUP_SIZES},
};

/// A page of groups, in the order of their ids.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Groups {
    pub groups: Vec<Group>,
    pub next: Option<Cursor>,
}

/// A group and its size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Group {
    pub id: Id,
    /// How many it lists, so without the hidden ones.
    pub articles: u64,
}

impl Board {
    /// The groups that list at least one article.
    pub fn groups(&self, query: ListQuery) -> Result<Groups, Error> {
        let list = (self.name().clone(), "groups");
        let after: Option<Id> = query.cursor.map(|cursor| cursor.open(&list)).transpose()?;
        let limit = Limit::or(query.limit, 100);
        let listed = self.transact(move |_, read, _| {
            let names = names_after(after.as_ref(), limit + 1, read);
            let next = (names.len() > limit).then(|| Cursor::seal(&list, &names[limit - 1]));
            let sized = |id: Id| Group {
                articles: read.number(GROUP_SIZES, id.as_bytes()).unwrap_or(0),
                id,
            };
            Ok(Groups { groups: names.into_iter().take(limit).map(sized).collect(), next })
        });
        listed.wait()
    }
}

pub(crate) fn names_after(after: Option<&Id>, limit: usize, read: &dyn Read) -> Vec<Id> {
    let start =
        after.map_or(Start::Rank(0), |group| Start::After { score: 0.0, member: group.as_bytes() });
    let mut names = Vec::new();
    read.zset_range(GROUP_NAMES, Direction::Ascending, start, limit, &mut |name, _| {
        names.extend(Id::from_bytes(name))
    });
    names
}
