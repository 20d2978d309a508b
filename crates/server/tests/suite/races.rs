//! Real threads on real connections, all at once.

use std::{sync::Barrier, thread};

use serde_json::json;

use crate::{get, in_folder, order, set_up};

fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, work) = (&Barrier::new(count), &work);
    thread::scope(|scope| {
        let started = (0..count).map(|number| {
            scope.spawn(move || {
                start.wait();
                work(number)
            })
        });
        started.collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn simultaneous_orders_of_one_user_earn_one_pack_and_the_replies_agree_with_the_record() {
    let dir = tempfile::tempdir().unwrap();
    let tally = in_folder(dir.path());
    set_up(&tally, 100);
    let replies = at_once(64, |number| {
        tally.call("POST /v1/campaigns/c/orders", order("ann", &number.to_string())).unwrap()
    });
    let grants = get(&tally, "/v1/campaigns/c/grants")["grants"].take();
    assert_eq!(grants.as_array().unwrap().len(), 1);
    for (number, reply) in replies.iter().enumerate() {
        let earned = grants[0]["order"] == number.to_string().as_str();
        assert_eq!(reply["outcome"], if earned { "granted" } else { "not_first" });
        assert_eq!(reply["grant"], grants[0]);
        let record = get(&tally, &format!("/v1/campaigns/c/orders/{number}"));
        assert_eq!(record["outcome"], reply["outcome"]);
    }
}

#[test]
fn ten_thousand_buyers_of_a_hundred_packs_get_exactly_a_hundred() {
    let dir = tempfile::tempdir().unwrap();
    let tally = in_folder(dir.path());
    set_up(&tally, 100);
    let statuses = at_once(50, |thread| {
        let mut connection = tally.connect().unwrap();
        let buy = |user| {
            let order = ("c", user, user, "68", "new");
            redis::cmd("COUPON.PAID").arg(order).query::<u8>(&mut connection).unwrap()
        };
        (thread * 200..(thread + 1) * 200).map(buy).collect::<Vec<_>>()
    });
    let count = |status| statuses.concat().iter().filter(|found| **found == status).count();
    assert_eq!((count(1), count(4)), (100, 9_900));
    let stats = &get(&tally, "/v1/campaigns/c")["stats"];
    assert_eq!((&stats["granted"]["new"], &stats["waiting"]), (&json!(100), &json!(9_900)));
}

#[test]
fn a_vote_sent_many_times_at_once_counts_once() {
    let dir = tempfile::tempdir().unwrap();
    let tally = in_folder(dir.path());
    set_up(&tally, 1);
    tally.call("POST /v1/boards/b/articles", json!({"poster": "ann", "title": "Hi"})).unwrap();
    let replies = at_once(64, |_| {
        tally.call("POST /v1/boards/b/votes", json!({"article": 1, "user": "bo"})).unwrap()
    });
    assert_eq!(replies.iter().filter(|reply| reply["changed"] == true).count(), 1);
    assert!(replies.iter().all(|reply| reply["votes"] == 2));
    assert_eq!(get(&tally, "/v1/boards/b/articles/1")["votes"], 2);
}
