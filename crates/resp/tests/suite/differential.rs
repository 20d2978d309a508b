//! The same random commands to Tally and to a real Redis, whose replies must agree.

use std::{collections::BTreeMap, net::Ipv4Addr, thread, time::Duration};

use xtask::{Launch, Program};

use crate::{
    Running,
    client::{Client, Reply, encode},
    generate::Generator,
};

const COMMANDS_PER_SEED: usize = 1500;
/// How many of the earlier commands on its key a difference is shown with.
const HISTORY_SHOWN: usize = 6;

/// Takes out of a reply what Redis leaves unspecified: order and chance.
fn normalize(command: &str, reply: Reply) -> Reply {
    match (command, reply) {
        (_, error @ Reply::Line('-' | '+', _)) => error,
        ("HGETALL", reply) => reply.sorted(2),
        (
            "HKEYS" | "HVALS" | "KEYS" | "SMEMBERS" | "SDIFF" | "SINTER" | "SUNION" | "SPOP",
            reply,
        ) => reply.sorted(1),
        // Keys that have expired count until they are removed.
        ("DBSIZE", Reply::Line(':', _)) => Reply::Line(':', String::new()),
        ("SCAN" | "SSCAN", reply) => reply.items()[1].clone().sorted(1),
        ("HSCAN" | "ZSCAN", reply) => reply.items()[1].clone().sorted(2),
        ("HRANDFIELD" | "SRANDMEMBER" | "ZRANDMEMBER" | "RANDOMKEY", reply) => shape(reply),
        (_, reply) => reply,
    }
}

fn shape(reply: Reply) -> Reply {
    match reply {
        Reply::Items(kind, items) => Reply::Items(kind, items.into_iter().map(shape).collect()),
        Reply::Line(',', _) => Reply::Line(',', String::new()),
        Reply::Bulk(_) => Reply::Bulk(Vec::new()),
        other => other,
    }
}

/// Times that count from the present differ between two servers, by up to a minute if one stalls.
fn is_about_as_late(ours: &str, theirs: &str, units_per_second: u64) -> bool {
    let [Ok(a), Ok(b)] = [ours, theirs].map(|time| time.trim_start_matches(':').parse::<i64>())
    else {
        return false;
    };
    a == b || (a.min(b) > 0 && a.abs_diff(b) <= 60 * units_per_second)
}

/// Whether two replies differ only in how they write numbers.
fn has_same_numbers(ours: &str, theirs: &str) -> bool {
    let [ours, theirs] =
        [ours, theirs].map(|reply| reply.split([' ', '[', ']']).collect::<Vec<_>>());
    let is_same =
        |(a, b): (&&str, &&str)| a == b || a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a));
    ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_same)
}

/// Redis keeps the sign of a zero score in some of its encodings.
fn without_negative_zeros(text: &str) -> String {
    let words = text.split_inclusive([' ', ',', '[', ']']);
    words.map(|word| if matches!(word, "-0" | "-0 " | "-0]") { &word[1..] } else { word }).collect()
}

/// The differences that `docs/redis.md` lists. None of them changes what is stored.
fn is_documented(name: &str, command: &[String], ours: &str, theirs: &str) -> bool {
    match name {
        "TTL" | "EXPIRETIME" => is_about_as_late(ours, theirs, 1),
        "PTTL" | "PEXPIRETIME" => is_about_as_late(ours, theirs, 1000),
        // Redis 8 says less of an unknown command with no arguments.
        "NOSUCH" => command.len() == 1 && ours.starts_with(theirs),
        // Redis 7.2 looks at the key first, and later ones at the arguments.
        "BITCOUNT" | "BITPOS" => {
            ours.starts_with("-ERR")
                && ["-WRONGTYPE", ":0", ":-1"].iter().any(|start| theirs.starts_with(start))
        }
        // Redis 7.2 takes an empty or negative cursor.
        _ if name.ends_with("SCAN") && ours == "-ERR invalid cursor" => {
            command.iter().take(3).any(|word| word.is_empty() || word.starts_with('-'))
        }
        // Redis gives 17 digits once a sorted set is large.
        "ZSCAN" => has_same_numbers(ours, theirs),
        _ => name.starts_with('Z') && ours == without_negative_zeros(theirs),
    }
}

/// The first difference, if there is one.
fn compare(seed: u64, mut clients: [Client; 2]) -> Result<(), (String, String)> {
    let (mut generator, mut queued) = (Generator::new(seed), Vec::new());
    let mut history = Vec::<Vec<String>>::new();
    for client in &mut clients {
        client.call(&["FLUSHALL"]);
        client.call(&["HELLO", ["2", "3"][seed as usize % 2]]);
    }
    for step in 0..COMMANDS_PER_SEED {
        let command = generator.command();
        let name = command[0].to_ascii_uppercase();
        clients.iter_mut().for_each(|client| client.send(encode(&command)));
        let [ours, theirs] = clients.each_mut().map(Client::read);
        history.push(command.clone());
        let answered: Vec<_> = match (&*name, &*ours.to_string(), ours.items().len()) {
            ("EXEC", _, len @ 1..) if len == theirs.items().len() => {
                let replies = ours.items().iter().cloned().zip(theirs.items().iter().cloned());
                queued.drain(..).zip(replies).collect()
            }
            (_, reply, _) => {
                match (&*name, reply) {
                    (_, "+QUEUED") => queued.push(command.clone()),
                    ("MULTI", "+OK") => queued.clear(),
                    _ => {}
                }
                vec![(command, (ours, theirs))]
            }
        };
        for (command, replies) in answered {
            let name = command[0].to_ascii_uppercase();
            if name.starts_with('P')
                && name.contains("EX")
                && command.get(2).is_some_and(|life| life == "1")
            {
                // So that the next commands meet a key that has just expired.
                thread::sleep(Duration::from_millis(3));
            }
            let [ours, theirs] =
                <[_; 2]>::from(replies).map(|reply| normalize(&name, reply).to_string());
            if ours != theirs && !is_documented(&name, &command, &ours, &theirs) {
                history.retain(|earlier| command.get(1).is_some_and(|key| earlier.contains(key)));
                let earlier = &history[history.len().saturating_sub(HISTORY_SHOWN)..];
                let earlier: Vec<_> =
                    earlier.iter().map(|words| format!("{:.120}", words.join(" "))).collect();
                let command = format!("{command:?}");
                return Err((
                    name,
                    format!(
                        "seed {seed}, step {step}: {command:.200}\n  Tally {ours:.300}\n  Redis {theirs:.300}\n  after {earlier:?}"
                    ),
                ));
            }
        }
    }
    let [ours, theirs] = clients.map(|mut client| {
        client.call(&["RESET"]);
        client.dump(|key| if key.starts_with(b"h") { "PFCOUNT" } else { "GET" })
    });
    let is_same = |(ours, theirs): &(&String, &String)| {
        let [ours, theirs] = [ours, theirs].map(|line| line.rsplit_once(':').unwrap());
        without_negative_zeros(ours.0) == without_negative_zeros(theirs.0)
            && is_about_as_late(ours.1, theirs.1, 1000)
    };
    let first = ours.iter().zip(&theirs).find(|pair| !is_same(pair));
    if first.is_some() || ours.len() != theirs.len() {
        return Err(("the end".into(), format!("seed {seed}: the data differ: {first:?}")));
    }
    Ok(())
}

#[test]
#[ignore = "needs Redis: run `cargo xtask compat`"]
fn random_commands_get_the_replies_that_redis_gives() {
    let (tally, redis) = (Running::new(), Launch::new(Program::Redis).start().unwrap());
    let seeds = std::env::var("TALLY_SEEDS").map_or(100, |seeds| seeds.parse().unwrap());
    let connect = || [tally.client(), Client::connect((Ipv4Addr::LOCALHOST, redis.port()).into())];
    // One example for each command.
    let differences: BTreeMap<_, _> =
        (0..seeds).filter_map(|seed| compare(seed, connect()).err()).collect();
    assert!(differences.is_empty(), "{}", differences.into_values().collect::<Vec<_>>().join("\n"));
}
