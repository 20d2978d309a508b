//! Boards: their settings, articles, votes and lists.

use axum::{extract::State, http::Method, response::Response};
use kvengine::{Cursor, Id, ListQuery};
use serde::{Deserialize, Serialize};
use voting::{
    Article, Description, Edit, Error, Groups, NewArticle, Page, PageQuery, Removed, Vote, Voted,
};

use super::Shared;
use crate::{
    extract::{AtArticle, AtBoard, AtUser, Confirm, Json, OneOrMany, Query, Settings},
    openapi::Api,
    problem::Problem,
    reply::{Answer, Done, NDJSON, Reply, answer, done, page_of, push_line, streamed},
};

#[rustfmt::skip]
pub fn add(api: &mut Api) {
    api.tag = "Voting";
    api.route(Method::GET, "/v1/boards", list, "List the boards");
    api.route(Method::PUT, "/v1/boards/{board}", configure, "Create a board or replace its settings");
    api.route(Method::GET, "/v1/boards/{board}", describe, "A board's settings and size");
    api.route(Method::DELETE, "/v1/boards/{board}", delete, "Remove a board with its data");
    api.route(Method::POST, "/v1/boards/{board}/articles", post, "Post an article");
    api.route(Method::GET, "/v1/boards/{board}/articles", page, "A page of a list");
    api.route(Method::GET, "/v1/boards/{board}/articles/{article}", article, "One article");
    api.route(Method::PATCH, "/v1/boards/{board}/articles/{article}", edit, "Edit, regroup, hide or lock an article");
    api.route(Method::DELETE, "/v1/boards/{board}/articles/{article}", delete_article, "Delete an article");
    api.route(Method::POST, "/v1/boards/{board}/votes", vote, "Cast, change or retract a vote");
    api.route(Method::DELETE, "/v1/boards/{board}/voters/{user}", remove_voter, "Take back all of a user's votes");
    api.route(Method::GET, "/v1/boards/{board}/groups", groups, "The groups and their sizes");
    api.route(Method::GET, "/v1/boards/{board}/export", export, "Every article with its voters, as NDJSON that can be posted");
}

/// A page of boards, by name.
#[derive(Serialize, utoipa::ToSchema)]
struct Boards {
    boards: Vec<Description>,
    next: Option<Cursor>,
}

async fn list(State(app): Shared, Query(query): Query<ListQuery>) -> Reply<Boards> {
    let page = move || {
        page_of("boards", app.boards.names()?, query, |name| app.boards.board(name).describe())
    };
    answer(|| page().map(|(boards, next)| Boards { boards, next })).await
}

async fn configure(
    AtBoard(board): AtBoard,
    settings: Settings<voting::Settings>,
) -> Reply<Description> {
    settings.apply(move |settings| board.configure(settings)).await
}

async fn describe(AtBoard(board): AtBoard) -> Reply<Description> {
    answer(move || board.describe()).await
}

async fn delete(AtBoard(board): AtBoard, Query(confirm): Query<Confirm>) -> Reply<Done> {
    confirm.check(board.name())?;
    done(move || board.delete()).await
}

fn is_no_board(error: &Error) -> bool {
    matches!(error, Error::NoBoard(_))
}

async fn post(AtBoard(board): AtBoard, articles: OneOrMany<NewArticle>) -> Reply<Article> {
    articles
        .submit(
            |run| board.prefetch_posts(run.map(|it| it.groups.first().map_or("", |group| group))),
            |article| board.submit_post(article),
            is_no_board,
        )
        .await
}

async fn page(AtBoard(board): AtBoard, Query(query): Query<PageQuery>) -> Reply<Page> {
    if query.since.is_some() {
        return answer(move || board.page(query)).await;
    }
    Ok(Answer::Json(board.submit_page(query).await?))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ArticleQuery {
    /// Gives the article this user's vote.
    viewer: Option<Id>,
}

async fn article(
    AtBoard(board): AtBoard,
    AtArticle(id): AtArticle,
    Query(query): Query<ArticleQuery>,
) -> Reply<Article> {
    answer(move || board.article(id, query.viewer)).await
}

async fn edit(
    AtBoard(board): AtBoard,
    AtArticle(id): AtArticle,
    Json(edit): Json<Edit>,
) -> Reply<Article> {
    answer(move || board.edit(id, edit)).await
}

async fn delete_article(AtBoard(board): AtBoard, AtArticle(id): AtArticle) -> Reply<Article> {
    answer(move || board.delete_article(id)).await
}

async fn vote(AtBoard(board): AtBoard, votes: OneOrMany<Vote>) -> Reply<Voted> {
    votes
        .submit(
            |run| board.prefetch_votes(run.map(|vote| [&*vote.article, &vote.user])),
            |vote| board.submit_vote(vote),
            is_no_board,
        )
        .await
}

async fn remove_voter(AtBoard(board): AtBoard, AtUser(user): AtUser) -> Reply<Removed> {
    answer(move || board.remove_voter(user)).await
}

async fn groups(AtBoard(board): AtBoard, Query(query): Query<ListQuery>) -> Reply<Groups> {
    answer(move || board.groups(query)).await
}

async fn export(AtBoard(board): AtBoard) -> Result<Response, Problem> {
    let mut articles = board.export();
    let mut piece = move || {
        let mut lines = Vec::new();
        while lines.len() < 256 << 10
            && let Some(article) = articles.next()
        {
            push_line(&mut lines, &article?);
        }
        Ok((!lines.is_empty()).then_some(lines))
    };
    streamed(NDJSON, std::iter::from_fn(move || piece().transpose())).await
}
