//! The rules of posting and voting, one at a time.

use std::{sync::Barrier, thread};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use voting::{Board, Boards, Coded, Error, Id, PageQuery, Vote};

fn from<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn board(settings: Value) -> Board {
    let board = Boards::new(xtask::test_db()).board("news".parse().unwrap());
    board.configure(from(settings)).unwrap();
    board
}

fn post(board: &Board, mut fields: Value) -> Result<voting::Article, Error> {
    fields["title"] = "A".into();
    fields.as_object_mut().unwrap().entry("poster").or_insert("ann".into());
    board.post(from(fields))
}

fn code<T: std::fmt::Debug>(result: Result<T, Error>) -> &'static str {
    result.unwrap_err().code().name
}

#[test]
fn a_vote_sent_many_times_at_once_counts_once() {
    let board = board(json!({}));
    post(&board, json!({})).unwrap();
    let start = Barrier::new(64);
    let vote = || {
        start.wait();
        board.vote(Vote::up(1.into(), "bo".parse().unwrap())).unwrap()
    };
    let replies: Vec<_> = thread::scope(|scope| {
        let voters: Vec<_> = (0..64).map(|_| scope.spawn(vote)).collect();
        voters.into_iter().map(|voter| voter.join().unwrap()).collect()
    });
    assert_eq!(replies.iter().filter(|reply| reply.changed).count(), 1);
    assert!(replies.iter().all(|reply| reply.votes == 2));
}

#[test]
fn voting_closes_a_week_after_the_posting_and_while_locked() {
    let board = board(json!({}));
    post(&board, json!({"posted_at": 1_700_000_000})).unwrap();
    let vote = |user, at: i64| board.vote(from(json!({"article": 1, "user": user, "at": at})));
    assert_eq!(vote("a", 1_700_604_800).unwrap().score, 1_700_000_864.0);
    assert_eq!(code(vote("b", 1_700_604_801)), "voting_closed");
    board.edit(1.into(), from(json!({"locked": true}))).unwrap();
    assert_eq!(code(vote("b", 1_700_000_001)), "voting_closed");
    board.edit(1.into(), from(json!({"locked": false}))).unwrap();
    assert_eq!(vote("b", 1_700_000_001).unwrap().votes, 3);
}

#[test]
fn automatic_ids_pass_every_number_the_board_has_held() {
    let board = board(json!({}));
    let next = || post(&board, json!({})).unwrap().id;
    assert_eq!(next(), "1");
    post(&board, json!({"id": 99})).unwrap();
    board.delete_article(99.into()).unwrap();
    assert_eq!(next(), "100");
    post(&board, json!({"id": "99999999999999999999999"})).unwrap();
    assert_eq!(next(), "100000000000000000000000");
}

#[test]
fn posting_an_id_again_changes_nothing_unless_the_poster_differs() {
    let board = board(json!({}));
    let first = post(&board, json!({"id": "x", "ups": 4})).unwrap();
    assert_eq!(post(&board, json!({"id": "x", "ups": 9})).unwrap(), first);
    assert_eq!(code(post(&board, json!({"id": "x", "poster": "bo"}))), "article_conflict");
}

#[test]
fn the_poster_has_a_vote_unless_the_totals_leave_no_room() {
    let board = board(json!({}));
    let poster_can_vote = |fields| {
        let id = post(&board, fields).unwrap().id;
        board.vote(Vote::up(id, "ann".parse().unwrap())).unwrap().changed
    };
    assert!(!poster_can_vote(json!({})));
    assert!(!poster_can_vote(json!({"ups": 2, "voters": [{"user": "bo"}]})));
    assert!(poster_can_vote(json!({"ups": 0})));
    assert!(poster_can_vote(json!({"ups": 1, "voters": [{"user": "bo"}]})));
}

#[test]
fn bad_articles_are_refused_by_field_and_leave_nothing() {
    let board = board(json!({}));
    for (fields, field) in [
        (json!({"link": "javascript:alert(1)"}), "link"),
        (json!({"link": "https://"}), "link"),
        (json!({"link": "https://a.example/\r\nX: y"}), "link"),
        (json!({"groups": ["a", "b", "c", "d", "e", "f"]}), "groups"),
        (json!({"downs": 1}), "downs"),
        (json!({"ups": u64::MAX}), "ups"),
        (json!({"ups": 1, "voters": [{"user": "a"}, {"user": "b"}]}), "ups"),
        (json!({"ups": 5, "voters": [{"user": "a"}, {"user": "a", "value": 0}]}), "voters"),
        (json!({"posted_at": "2999-01-01T00:00:00Z"}), "posted_at"),
    ] {
        let error = post(&board, fields).unwrap_err();
        assert!(matches!(&error, Error::Invalid(invalid) if invalid.field == field), "{error}");
    }
    assert_eq!(post(&board, json!({"link": "HTTP://a.example"})).unwrap().id, "1");
}

#[test]
fn the_logarithmic_score_is_the_published_one() {
    let board = board(json!({"hot": "log", "downvotes": true}));
    let score = |ups, downs| {
        post(&board, json!({"posted_at": 1_700_000_000, "ups": ups, "downs": downs})).unwrap().score
    };
    for (ups, downs, expected) in
        [(10, 0, 12578.1554889), (0, 0, 12577.1554889), (0, 100, 12575.1554889)]
    {
        assert!((score(ups, downs) - expected).abs() < 1e-6);
    }
}

#[test]
fn a_cursor_survives_changes_but_not_a_move_to_another_list() {
    let board = board(json!({}));
    for _ in 0..4 {
        post(&board, json!({"posted_at": 100})).unwrap();
    }
    let cursor = board.page(from(json!({"order": "new", "limit": 2}))).unwrap().next;
    post(&board, json!({})).unwrap();
    board.delete_article(3.into()).unwrap();
    let resume = |query| board.page(PageQuery { cursor: cursor.clone(), ..from(query) });
    let ids: Vec<Id> =
        resume(json!({"order": "new"})).unwrap().articles.into_iter().map(|it| it.id).collect();
    assert_eq!(ids, ["2", "1"]);
    assert_eq!(code(resume(json!({"order": "top"}))), "invalid");
    assert_eq!(code(resume(json!({"order": "new", "group": ["g"]}))), "invalid");
}

#[test]
fn a_deleted_board_is_gone_with_its_articles() {
    let boards = Boards::new(xtask::test_db());
    let board = boards.board("news".parse().unwrap());
    assert_eq!(code(post(&board, json!({}))), "not_found");
    board.configure(from(json!({}))).unwrap();
    post(&board, json!({})).unwrap();
    board.delete().unwrap();
    assert_eq!(boards.list().unwrap(), []);
    assert_eq!(board.configure(from(json!({}))).unwrap().stats.articles, 0);
}
