//! The same random commands to Tally and to a real Redis, whose replies must agree.

use std::{collections::BTreeMap, net::Ipv4Addr};

use xtask::{Launch, Program};

use crate::{
    Running,
    client::{Client, Reply},
    generate::Generator,
};

const COMMANDS_PER_SEED: usize = 1500;

/// Takes out of a reply what Redis leaves unspecified: order, chance and the passing of time.
fn normalize(command: &str, reply: Reply) -> Reply {
    match (command, reply) {
        (_, error @ Reply::Line('-' | '+', _)) => error,
        ("HGETALL", reply) => reply.sorted(2),
        (
            "HKEYS" | "HVALS" | "KEYS" | "SMEMBERS" | "SDIFF" | "SINTER" | "SUNION" | "SPOP",
            reply,
        ) => reply.sorted(1),
        ("SCAN" | "SSCAN", reply) => reply.items()[1].clone().sorted(1),
        ("HSCAN" | "ZSCAN", reply) => reply.items()[1].clone().sorted(2),
        ("HRANDFIELD" | "SRANDMEMBER" | "ZRANDMEMBER" | "RANDOMKEY", reply) => shape(reply),
        ("TTL" | "PTTL" | "EXPIRETIME" | "PEXPIRETIME", Reply::Line(':', time)) => {
            Reply::Line(':', roughly(&time))
        }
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

/// Times that count from the present differ between two servers.
fn roughly(time: &str) -> String {
    format!("{:.2e}", time.parse::<f64>().unwrap())
}

/// The differences that `docs/redis.md` lists.
fn is_documented(_command: &[String], _ours: &str, _theirs: &str) -> bool {
    false
}

/// The first difference, if there is one.
fn compare(seed: u64, mut clients: [Client; 2]) -> Result<(), (String, String)> {
    let (mut generator, mut queued) = (Generator::new(seed), Vec::<String>::new());
    for client in &mut clients {
        client.call(&["FLUSHALL"]);
        client.call(&["HELLO", ["2", "3"][seed as usize % 2]]);
    }
    for step in 0..COMMANDS_PER_SEED {
        let command = generator.command();
        let name = command[0].to_ascii_uppercase();
        let [ours, theirs] = clients.each_mut().map(|client| match client.call(&command) {
            Reply::Items(kind, replies) if name == "EXEC" => {
                let each = queued.iter().zip(replies).map(|(name, reply)| normalize(name, reply));
                Reply::Items(kind, each.collect()).to_string()
            }
            reply => normalize(&name, reply).to_string(),
        });
        if ours != theirs && !is_documented(&command, &ours, &theirs) {
            let command = format!("{command:?}");
            return Err((
                name,
                format!(
                    "seed {seed}, step {step}: {command:.200} {queued:?}\n  Tally {ours:.300}\n  Redis {theirs:.300}"
                ),
            ));
        }
        match (&*name, &*ours) {
            (_, "+QUEUED") => queued.push(name),
            ("MULTI", "+OK") => queued.clear(),
            _ => {}
        }
    }
    let [ours, theirs] = clients.map(|mut client| {
        client.call(&["RESET"]);
        let lines = client.dump(|key| if key.starts_with(b"h") { "PFCOUNT" } else { "GET" });
        let round = |line: &String| {
            line.rsplit_once(':').map(|(rest, time)| format!("{rest}{}", roughly(time)))
        };
        lines.iter().filter_map(round).collect::<Vec<_>>()
    });
    if ours != theirs {
        let first = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
        return Err(("the end".into(), format!("seed {seed}: the data differ: {first:.300?}")));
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
