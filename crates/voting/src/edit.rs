//! Editing and deleting an article.

use kvengine::{Id, Text};
use serde::{Deserialize, Deserializer};

use crate::{
    Article, Board, Error, Side,
    article::{check_title, checked_link},
    rows::{CONTENTS, STANDINGS, Standing, voters_key},
};

/// Changes to an article. What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(examples(json!({"locked": true}))))]
pub struct Edit {
    pub title: Option<Text>,
    /// Empty, or null in JSON, removes the link.
    #[serde(deserialize_with = "null_as_empty")]
    pub link: Option<Text>,
    pub groups: Option<Vec<Id>>,
    /// Takes it out of every list, or puts it back.
    pub hidden: Option<bool>,
    /// Stops votes on it, or lets them resume.
    pub locked: Option<bool>,
}

fn null_as_empty<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Text>, D::Error> {
    Ok(Some(Option::deserialize(from)?.unwrap_or_default()))
}

impl Board {
    /// Changes an article, and gives it as it now is.
    pub fn edit(&self, id: Id, edit: Edit) -> Result<Article, Error> {
        edit.title.iter().try_for_each(check_title)?;
        let link = edit.link.map(|link| checked_link(Some(link))).transpose()?;
        let edited = self.transact(move |layout, read, writes| {
            let old = Standing::of(&id, read)?;
            let mut content = old.content(read)?;
            content.title = edit.title.clone().unwrap_or(content.title);
            content.link = link.clone().unwrap_or(content.link);
            let groups = edit
                .groups
                .as_ref()
                .map(|groups| layout.settings.admit_groups(groups))
                .transpose()?;
            let new = Standing {
                groups: groups.unwrap_or_else(|| old.groups.clone()),
                hidden: edit.hidden.unwrap_or(old.hidden),
                locked: edit.locked.unwrap_or(old.locked),
                ..old
            };
            writes.put_row(STANDINGS, id.as_bytes(), &new);
            writes.put_row(CONTENTS, &new.sequence.member(), &content);
            layout.relist(Some(&old), Some(&new), read, writes);
            Ok(Article::new(content, new, layout))
        });
        edited.wait()
    }

    /// Deletes an article with its votes, and gives it as it last was.
    pub fn delete_article(&self, id: Id) -> Result<Article, Error> {
        let deleted = self.transact(move |layout, read, writes| {
            let standing = Standing::of(&id, read)?;
            writes.mark_freeing();
            writes.hash_remove(STANDINGS, id.as_bytes());
            writes.hash_remove(CONTENTS, &standing.sequence.member());
            writes.delete(&voters_key(standing.sequence, Side::Up));
            writes.delete(&voters_key(standing.sequence, Side::Down));
            layout.relist(Some(&standing), None, read, writes);
            Ok(Article::new(standing.content(read)?, standing, layout))
        });
        deleted.wait()
    }
}
