//! The client that needs no socket.

use kvengine::Engine;
use resp::{Config, Direct};

use crate::client::encode;

fn client() -> Direct {
    let config = Config::new(Engine::in_memory());
    crate::jobs::set_up(&config.db);
    Direct::new(config)
}

#[test]
fn replies_do_not_depend_on_how_the_input_is_cut() {
    let round = |n: u32| {
        let inline = format!(
            "APPEND \"a\\x20b\" {n}\r\nUV.VISIT shop / {n} AT 1449889200\nUV.COUNT shop 2015-12-12 2015-12-12\n"
        );
        [encode(&["HINCRBY", "h", "\r\n", &n.to_string()]), inline.into()].concat()
    };
    let input: Vec<_> = (1..=1100).flat_map(round).collect();
    let whole = client().send(&input);
    assert!(whole.ends_with(b":605550\r\n:3293\r\n+OK\r\n:1100\r\n"));
    for len in [1, 7, 1000] {
        let mut client = client();
        assert!(input.chunks(len).flat_map(|piece| client.send(piece)).eq(whole.iter().copied()));
    }
}

#[test]
fn nothing_runs_once_the_server_has_hung_up() {
    let mut client = client();
    assert_eq!(client.send(b"QUIT\r\nSET k v\r\n"), b"+OK\r\n");
    assert!(client.is_closed() && client.send(b"SET k v\r\n").is_empty());
    assert_eq!(client.another().send(b"EXISTS k\r\n"), b":0\r\n");
}

#[test]
fn client_reply_drops_replies_and_still_runs_the_commands() {
    let count = "UV.COUNT shop 2015-12-12 2015-12-12";
    let script = format!(
        "CLIENT REPLY SKIP\nINCR n\nINCR n\nCLIENT REPLY OFF\nINCR n\nNOSUCH\n{count}\nCLIENT REPLY ON\nINCR n\n"
    );
    assert_eq!(client().send(script.as_bytes()), b":2\r\n+OK\r\n:4\r\n");
}

/// Runs of one command are prefetched for, from arguments that have not been checked yet.
#[test]
fn a_pipelined_run_answers_as_single_commands_do() {
    let long = "x".repeat(300);
    let odd = ["7", "ann", "", "4294967296", "GROUP", &long];
    let at = ["AT", "1449889200"];
    let shapes: [&[&str]; 6] = [
        &["VOTE.POST", "news", "?", "Hello", "", "GROUP", "?", at[0], at[1]],
        &["VOTE.CAST", "news", "1", "?", at[0], at[1]],
        &["VOTE.CAST", "no/such", "?", "?"],
        &["COUPON.PAID", "sale", "?", "?", "68", "new", at[0], at[1]],
        &["UV.VISIT", "shop", "?", "?", at[0], at[1]],
        &["UV.VISIT", "none", "?", "?"],
    ];
    let mut commands = Vec::new();
    for shape in shapes {
        for value in odd {
            let words: Vec<_> =
                shape.iter().map(|&it| if it == "?" { value } else { it }).collect();
            commands.extend((2..=words.len()).rev().map(|len| encode(&words[..len])));
        }
    }
    let mut single = client();
    let expected: Vec<_> = commands.iter().flat_map(|command| single.send(command)).collect();
    let pipelined = String::from_utf8(client().send(&commands.concat())).unwrap();
    assert_eq!(pipelined, String::from_utf8(expected).unwrap());
    assert!(pipelined.starts_with("$1\r\n1\r\n") && pipelined.contains("+OK"), "{pipelined}");
}
