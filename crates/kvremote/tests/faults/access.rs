//! Getting in: TLS, passwords and users, and servers that are unfit.

use std::fs;

use kvengine::Db;
use kvremote::{Error, Options, Remote};
use xtask::{Launch, Program, free_port, wait_until};

use crate::{HASTY, PATIENT, connect, count, increment, remote, submit, synced, valkey};

fn refusal(url: &str) -> Error {
    let error = Remote::connect(url, Options::default()).unwrap_err();
    assert!(!format!("{error} {error:?}").contains("secret"), "{error:?}");
    error
}

#[test]
#[ignore = "needs Valkey"]
fn a_password_is_needed_and_never_shown() {
    let server = synced(Program::Valkey).args(["--requirepass", "se/cr@t secret"]).start().unwrap();
    let url = |login: &str| server.url().replace("//", &format!("//{login}"));
    for login in ["", ":wrong-secret@", "nobody:secret@"] {
        assert!(matches!(refusal(&url(login)), Error::Credentials { .. }), "{login}");
    }
    let remote = remote(&url(":se/cr@t%20secret@"), PATIENT);
    assert_eq!(remote.to_string(), server.url());
    assert!(!format!("{remote:?}").contains("secret"));
    assert_eq!(increment(&Db::new(remote), "a"), Ok(1));
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn the_documented_acl_user_can_do_all_that_is_needed() {
    let manual = include_str!("../../../../docs/scaling.md");
    let rule = manual.lines().find(|line| line.starts_with("ACL SETUSER")).unwrap();
    let rule: Vec<_> = rule.split(' ').collect();
    for program in [Program::Redis, Program::Valkey] {
        let (server, cluster) = (synced(program).start(), Launch::new(program).start_cluster(1));
        let (server, cluster) = (server.unwrap(), cluster.unwrap());
        cluster.nodes.iter().chain([&server]).for_each(|node| node.call::<()>(&rule).unwrap());
        for url in [server.url(), cluster.url()] {
            let url = url.replace("//", "//tally:PASSWORD@");
            let (db, other) = (connect(&url, PATIENT), connect(&url, PATIENT));
            for (db, expected) in [(&db, 1), (&other, 2), (&db, 3)] {
                assert_eq!(increment(db, "a"), Ok(expected));
            }
            submit(&db, "a", |_, writes| writes.clear_partition()).wait().unwrap();
            assert_eq!(db.partitions("test"), Ok(vec![]));
        }
        for node in cluster.nodes.iter().chain([&server]) {
            assert_eq!(node.call::<Vec<redis::Value>>(&["ACL", "LOG"]).unwrap(), []);
        }
    }
}

#[test]
#[ignore = "needs Valkey"]
fn tls_works_with_a_trusted_certificate_for_the_host_and_not_otherwise() {
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let (dir, port) = (tempfile::tempdir().unwrap(), free_port().unwrap().to_string());
    let mut launch =
        synced(Program::Valkey).args(["--tls-port", &port, "--tls-auth-clients", "no"]);
    for (option, pem) in [
        ("--tls-cert-file", certified.cert.pem()),
        ("--tls-key-file", certified.signing_key.serialize_pem()),
    ] {
        fs::write(dir.path().join(option), pem).unwrap();
        launch = launch.args([option]).args([dir.path().join(option)]);
    }
    let _server = launch.args(["--requirepass", "secret"]).start().unwrap();
    let url = format!("rediss://:secret@127.0.0.1:{port}");
    let trusting =
        Options { root_certificates: Some(certified.cert.pem().into()), ..Options::default() };
    assert_eq!(increment(&Db::new(Remote::connect(&url, trusting.clone()).unwrap()), "a"), Ok(1));

    let untrusted = refusal(&url);
    assert!(untrusted.to_string().contains("certificate"), "{untrusted}");
    let misnamed = Remote::connect(&url.replace("127.0.0.1", "localhost"), trusting).unwrap_err();
    assert!(misnamed.to_string().contains("certificate"), "{misnamed}");
}

#[test]
#[ignore = "needs Valkey"]
fn a_server_that_may_evict_is_refused_at_the_start_and_later() {
    let server = valkey();
    let db = connect(&server.url(), HASTY);
    for policy in ["allkeys-lru", "volatile-ttl"] {
        server.call::<()>(&["CONFIG", "SET", "maxmemory-policy", policy]).unwrap();
        assert!(
            matches!(refusal(&server.url()), Error::MayEvict { policy: its, .. } if its == policy)
        );
    }
    let is_refused =
        || count(&db, "a").is_err_and(|error| error.to_string().contains("noeviction"));
    wait_until("the running client notices", is_refused).unwrap();
}

#[test]
#[ignore = "needs Valkey"]
fn one_evicting_replica_or_the_wrong_scheme_refuses_a_cluster() {
    let (server, cluster) = (valkey(), Launch::new(Program::Valkey).start_cluster(1).unwrap());
    let as_cluster = server.url().replace("redis:", "redis+cluster:");
    assert!(matches!(refusal(&as_cluster), Error::WrongScheme { is_cluster: false, .. }));
    assert!(matches!(
        refusal(&cluster.nodes[0].url()),
        Error::WrongScheme { is_cluster: true, .. }
    ));
    cluster.nodes[5].call::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lfu"]).unwrap();
    assert!(matches!(refusal(&cluster.url()), Error::MayEvict { .. }));
}
