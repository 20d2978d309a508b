//! Copying another server's keys.

use std::net::Ipv4Addr;

use kvengine::{Engine, Tokens};
use resp::{Config, ImportError, ImportTarget, LeftOut, import_redis};
use xtask::{Launch, Program};

use crate::{Running, client::Client};

const KEYS: u64 = 1008;

fn fill(client: &mut Client) {
    let many = |pattern: &str| {
        (0..1500).map(|n| pattern.replace('#', &n.to_string())).collect::<Vec<_>>().join(" ")
    };
    let strings: Vec<_> = (0..1000).map(|n| format!("s{n} v")).collect();
    client.check(&format!(
        r#"MSET {} "\xff\x00" "" => +OK
        HSET hash {} => :1500
        SADD set {} => :1500
        ZADD zset inf top -inf bottom 0.1 tenth {} => :1503
        EXPIRE zset 1000 => :1
        SETBIT bits 100000 1 => :0
        PFADD sketch a b c => :1
        SELECT 2 => +OK
        SET short v EX 1000 => +OK
        SADD set one => :1
        SELECT 0 => +OK"#,
        strings.join(" "),
        many("f# #"),
        many("m#"),
        many("#.5 m#"),
    ));
}

/// The target holds what the source does, and the same keys expire.
fn assert_copied(source: &mut Client, target: &mut Client) {
    let [ours, theirs] = [target, source].map(|client| {
        client.check("SELECT 0 => +OK\nTTL zset => :…\nPFCOUNT sketch => :3");
        assert!((900..=1000).contains(&client.ask("TTL zset")[1..].parse().unwrap()));
        let lines = client.dump(|key| if key == b"sketch" { "PFCOUNT" } else { "GET" });
        let without_time = |line: &String| {
            line.trim_end_matches(|symbol: char| symbol.is_ascii_digit()).to_owned()
        };
        lines.iter().map(without_time).collect::<Vec<_>>()
    });
    assert!(ours == theirs && ours.len() as u64 == KEYS);
}

#[test]
fn keys_are_copied_into_a_running_server_over_those_that_it_has() {
    let tokens = Tokens::new("p@ss/word".into(), None);
    let (source, target) =
        (Running::new(), Running::with(Config { tokens, ..Config::new(Engine::in_memory()) }));
    fill(&mut source.client());
    let mut client = target.client();
    client.check("AUTH p@ss/word => +OK\nSADD set stale => :1\nSET hash other EX 5000 => +OK");
    let into = ImportTarget::Server {
        address: target.address.to_string(),
        token: Some("p@ss/word".into()),
    };
    let mut last = (0, 0);
    let imported = import_redis(&format!("redis://{}", source.address), into, &mut |done, all| {
        last = (done, all)
    });
    assert_eq!(
        (imported.unwrap().to_string(), last),
        (format!("copied {KEYS} keys"), (KEYS, KEYS))
    );
    assert_copied(&mut source.client(), &mut client);
}

#[test]
fn a_url_with_a_database_copies_only_that_one() {
    let source = Running::new();
    fill(&mut source.client());
    let into = ImportTarget::Engine(Engine::in_memory());
    assert_eq!(
        import_redis(&format!("redis://{}/2", source.address), into, &mut |_, _| ())
            .unwrap()
            .copied,
        2
    );
}

#[test]
fn a_server_is_not_imported_into_itself() {
    let running = Running::new();
    let into = ImportTarget::Server { address: running.address.to_string(), token: None };
    let result = import_redis(&format!("redis://{}", running.address), into, &mut |_, _| ());
    assert!(matches!(result, Err(ImportError::SameServer)));
}

#[test]
#[ignore = "needs Redis: run `cargo xtask compat`"]
fn a_real_redis_is_copied_durably_and_what_is_left_out_is_counted() {
    let redis = Launch::new(Program::Redis).args(["--databases", "20"]).start().unwrap();
    let mut source = Client::connect((Ipv4Addr::LOCALHOST, redis.port()).into());
    fill(&mut source);
    source.check("SELECT 17 => +OK\nSET far v => +OK\nSELECT 3 => +OK\nRPUSH list a => :1\nHSET fading f v => :1");
    let mut expected = [(LeftOut::Type("list".into()), 1), (LeftOut::Database(17), 1)].to_vec();
    let fields_expire = source.ask("HEXPIRE fading 1000 FIELDS 1 f") == "[:1]";
    expected.extend(fields_expire.then_some((LeftOut::FieldExpiry, 1)));
    let dir = tempfile::tempdir().unwrap();
    let into = ImportTarget::Engine(Engine::open(&dir).unwrap());
    let imported = import_redis(&redis.url(), into, &mut |_, _| ()).unwrap();
    assert_eq!(
        (imported.copied, Vec::from_iter(imported.left_out)),
        (KEYS + u64::from(!fields_expire), expected)
    );
    assert_copied(
        &mut source,
        &mut Running::with(Config::new(Engine::open(&dir).unwrap())).client(),
    );
}
