#![doc = include_str!("../README.md")]

mod article;
mod board;
mod edit;
mod error;
mod export;
mod groups;
mod lists;
mod page;
mod post;
mod prefetch;
mod ranking;
mod rebuild;
mod rows;
mod settings;
mod since;
mod vote;
mod weeks;

pub use article::Article;
pub use board::{Board, Boards, Description, Stats};
pub use edit::Edit;
pub use error::Error;
pub use export::Export;
pub use groups::{Group, Groups};
pub use kvengine::{Code, Coded, Cursor, Db, Id, Limit, ListQuery, Name, Pending, Text, Time};
pub use page::{Page, PageQuery};
pub use post::{NewArticle, Voter};
pub use settings::{Hot, Order, Settings, VotingDays};
pub use vote::{Removed, Side, Vote, Voted};
