//! The binary on Valkey or Redis. These tests start servers: run `cargo xtask stores`.

use std::{
    collections::BTreeSet,
    fs,
    net::TcpListener,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

use serde_json::{Value, json};
use xtask::{Launch, Program, Running, Setup, Tally, wait_until};

use crate::{
    TALLY, assert_problem,
    command_line::{assert_refused, log_line, run},
    get, in_folder, order, set_up,
    webhooks::{Call, backlog, with_webhook},
};

const ORDERS: &str = "POST /v1/campaigns/c/orders";

fn on(url: &str) -> Tally {
    Tally::start(TALLY, &["--store", url]).unwrap()
}

/// 600 buyers race through two processes for 100 packs, repeating each call that gets 503.
/// `midway` runs once some packs have gone, and before the last can.
fn race_for_a_hundred_packs(url: &str, midway: impl FnOnce()) {
    let processes = [on(url), on(url)];
    set_up(&processes[0], 100);
    let (next_user, users_max) = (AtomicU64::new(0), AtomicU64::new(90));
    let buy = |tally: &Tally| {
        let mut winners = Vec::new();
        while let user @ ..600 = next_user.fetch_add(1, Relaxed) {
            wait_until("the race goes on", || user < users_max.load(Relaxed)).unwrap();
            let (body, mut receipt) = (order(&user.to_string(), &user.to_string()), Value::Null);
            let is_answered = || {
                let reply = tally.send(ORDERS, &[], body.to_string()).unwrap();
                receipt = reply.json();
                reply.status != 503
            };
            wait_until("an order is answered", is_answered).unwrap();
            match receipt["outcome"].as_str() {
                Some("granted") => winners.push(user.to_string()),
                outcome => assert_eq!(outcome, Some("sold_out"), "{receipt}"),
            }
        }
        winners
    };
    let told: BTreeSet<_> = thread::scope(|scope| {
        let buyers: Vec<_> =
            processes.iter().cycle().take(16).map(|tally| scope.spawn(|| buy(tally))).collect();
        while next_user.load(Relaxed) < 50 && !buyers[0].is_finished() {
            thread::yield_now();
        }
        midway();
        users_max.store(u64::MAX, Relaxed);
        buyers.into_iter().flat_map(|buyer| buyer.join().unwrap()).collect()
    });
    assert_eq!(told.len(), 100);
    for tally in &processes {
        let grants = get(tally, "/v1/campaigns/c/grants?limit=1000");
        let users = grants["grants"].as_array().unwrap().iter().map(|it| &it["user"]);
        let mut users: Vec<_> = users.map(|user| user.as_str().unwrap()).collect();
        users.sort_unstable();
        assert_eq!(users, Vec::from_iter(&told));
        let stats = &get(tally, "/v1/campaigns/c")["stats"];
        assert_eq!((&stats["granted"]["new"], &stats["waiting"]), (&100.into(), &500.into()));
    }
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn two_processes_grant_exactly_the_last_hundred_packs() {
    for setup in Setup::ALL {
        race_for_a_hundred_packs(&setup.start().unwrap().url(), || {});
    }
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn they_do_so_too_when_the_primary_is_killed_midway() {
    for setup in Setup::ALL {
        let mut store = setup.start().unwrap();
        race_for_a_hundred_packs(&store.url(), || match &mut store {
            Running::Single(server) => server.restart().unwrap(),
            Running::Cluster(cluster) => {
                let primary = cluster.owner_of("tally:{shop/main}:head").unwrap();
                cluster.replace_primary(primary).unwrap();
            }
        });
    }
}

#[test]
#[ignore = "needs Valkey"]
fn settings_hold_at_once_in_every_process_and_plain_commands_point_at_the_store() {
    let store = Setup::Valkey.start().unwrap();
    let (first, second) = (on(&store.url()), on(&store.url()));
    for (stock, user, outcome) in
        [(1, "ann", "granted"), (2, "bo", "granted"), (2, "cy", "sold_out")]
    {
        set_up(&first, stock);
        assert_eq!(second.call(ORDERS, order(user, user)).unwrap()["outcome"], outcome);
    }
    let resp = &mut second.connect().unwrap();
    assert_eq!(redis::cmd("COUPON.STATUS").arg(&["c", "ann"]).query::<u8>(resp).unwrap(), 1);
    let refusal = redis::cmd("SET").arg(&["k", "v"]).exec(resp).unwrap_err();
    assert!(refusal.to_string().contains("to that store itself"), "{refusal}");
}

#[test]
#[ignore = "needs Valkey"]
fn callers_get_503_while_a_write_cannot_be_made_durable_or_the_store_is_away() {
    let mut server = Launch::new(Program::Valkey).start().unwrap();
    let create = |tally: &Tally| tally.send("PUT /v1/boards/b", &[], "{}").unwrap();
    assert_problem(&create(&on(&server.url())), 503, "unavailable", "neither a replica");
    let tally = Tally::start(TALLY, &["--store", &server.url(), "--durability", "none"]).unwrap();
    assert_eq!(create(&tally).status, 200);
    server.kill();
    assert_problem(&create(&tally), 503, "unavailable", "not serving");
    server.restart().unwrap();
    assert_eq!(create(&tally).status, 200);
}

#[test]
#[ignore = "needs Valkey"]
fn of_three_processes_one_sends_each_event_and_another_takes_over_from_the_dead() {
    let (store, receiver) = (Setup::Valkey.start().unwrap(), TcpListener::bind("127.0.0.1:0"));
    let (doomed, receiver) = (on(&store.url()), receiver.unwrap());
    doomed.call("PUT /v1/campaigns/c", with_webhook(&receiver)).unwrap();
    doomed.call(ORDERS, order("first", "first")).unwrap();
    let unanswered = Call::accept(&receiver);
    let processes = [(); 3].map(|()| on(&store.url()));
    drop((doomed, unanswered));
    for (tally, user) in processes.iter().cycle().zip(["a", "b", "c", "d", "e", "f"]) {
        tally.call(ORDERS, order(user, user)).unwrap();
    }
    let events = get(&processes[0], "/v1/campaigns/c/events")["events"].take();
    assert_eq!(events.as_array().unwrap().len(), 7);
    // Slow enough that the delivery outlasts a lease that is not renewed.
    let delivered = [(); 7].map(|()| {
        let call = Call::accept(&receiver);
        thread::sleep(coupon::Delivery::LEASE / 5);
        call.answer("204 No Content")
    });
    assert_eq!(json!(delivered), events);
    wait_until("the backlog is gone", || backlog(&processes[0])["backlog"] == 0).unwrap();
    receiver.set_nonblocking(true).unwrap();
    assert!(receiver.accept().is_err(), "an event was sent twice");
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn a_migrated_folder_answers_as_it_did_and_remembers_its_logs() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    fs::write(dir.join("log"), log_line(1, 9) + &log_line(2, 9)).unwrap();
    run(dir, "import log --data data --site blog log").unwrap();
    fs::write(dir.join("grown"), log_line(1, 9) + &log_line(2, 9) + &log_line(1, 10)).unwrap();
    let embedded = in_folder(&dir.join("data"));
    set_up(&embedded, 1);
    for user in ["ann", "bo"] {
        embedded.call(ORDERS, order(user, user)).unwrap();
        embedded.call("POST /v1/boards/b/articles", json!({"poster": user, "title": "T"})).unwrap();
    }
    redis::cmd("SET").arg(&["k", "v"]).exec(&mut embedded.connect().unwrap()).unwrap();
    let count = "sites/blog/count?from=2015-12-11&to=2015-12-11";
    let answers = |tally: &Tally| {
        [
            "campaigns",
            "campaigns/c/events",
            "users/ann/coupons",
            "boards/b/articles",
            "sites",
            count,
        ]
        .map(|path| get(tally, &format!("/v1/{path}")))
    };
    let before = answers(&embedded);
    assert_refused(dir, "migrate --data data --store redis://127.0.0.1:0", "in use");
    drop(embedded);

    for setup in Setup::ALL {
        let store = setup.start().unwrap();
        let url = store.url();
        let said = run(dir, &format!("migrate --data data --store {url}")).unwrap();
        assert!(said.contains("verified 4 partitions") && said.contains("Left 1 "), "{said}");
        let tally = on(&url);
        assert_eq!(answers(&tally), before);
        run(dir, &format!("import log --store {url} --site blog grown")).unwrap();
        let again = run(dir, &format!("migrate --data data --store {url}")).unwrap();
        assert!(again.contains("4 were there already"), "{again}");
        let counted = get(&tally, &format!("/v1/{count}"));
        assert_eq!((&counted["visitors"], &counted["views"]), (&2.into(), &3.into()));
    }
}

#[test]
#[ignore = "needs Valkey"]
fn a_store_that_cannot_be_used_is_refused_and_nothing_shows_its_password() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    let server = Launch::new(Program::Valkey).start().unwrap();
    server.call::<()>(&["ACL", "SETUSER", "ann", "on", ">secret", "~*", "+@all"]).unwrap();
    let url = server.url().replace("//", "//ann:secret@");
    drop(in_folder(&dir.join("data")));
    let said = run(dir, &format!("migrate --data data --store {url} --durability none")).unwrap();
    assert!(said.contains(&server.url()) && !said.contains("secret"), "{said}");

    let assert_refused = |arguments: String, mentions| {
        let complaint = run(dir, &format!("{arguments} --http 127.0.0.1:0 --resp 127.0.0.1:0"));
        let complaint = complaint.unwrap_err();
        assert!(complaint.contains(mentions) && !complaint.contains("secret"), "{complaint}");
    };
    assert_refused(format!("--store {}", url.replace("ann", "bo")), "another user or password");
    assert_refused(format!("--store {}", url.replace("redis", "http")), "unknown scheme");
    assert_refused(format!("--store {url} --data data"), "cannot be used with");
    assert_refused(format!("--store {url} --durability everysec"), "always or none");
    server.call::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]).unwrap();
    assert_refused(format!("--store {url}"), "noeviction");
    drop(server);
    assert_refused(format!("--store {url}"), "not serving");
}
