//! Feeds our own parsers valid samples with random damage. They may refuse, and must not panic.
//!
//! `cargo xtask fuzz` runs many more rounds. A failure names its round, which is its seed.

use std::{cell::Cell, panic, sync::Once};

use fastrand::Rng;
use kvengine::{
    Bitmap, Engine, Hll, StoreError, Writes,
    keyspace::Keyspace,
    store::{Effect, Effects},
};
use resp::{Config, Direct};
use serde_json::json;
use uvcount::{ImportOptions, Sites};

use crate::{from_json, rounds, sample};

#[rustfmt::skip]
const WORDS: &[&[u8]] = &[
    b"\r\n", b"\n", b"\"", b"\\", b"%", b" ", b"-1", b"0", b"*", b"$", b"[", b"]", b"{", b":", b"\0",
    b"\xff", b"\xfb\xff\xff", b"\xfd\xff\xff\xff\xff\xff\xff\xff\xff", b"\xe4\xb8", b"nan", b"1e999",
    b"9223372036854775807", b"-9223372036854775808", b"99999999999999999999",
];

thread_local! {
    /// The product catches panics, so they are noticed as they happen.
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

fn damaged(sample: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.usize(1..=4) {
        let start = rng.usize(..=bytes.len());
        let end = (start + rng.usize(..4).pow(2)).min(bytes.len());
        let replacement = match rng.u8(..5) {
            0 => Vec::new(),
            1 => bytes[start..end].iter().map(|byte| byte ^ 1 << rng.u8(..8)).collect(),
            2 => (start..end).map(|_| rng.u8(..)).collect(),
            3 => sample
                .iter()
                .skip(rng.usize(..=sample.len()))
                .take(rng.usize(..40))
                .copied()
                .collect(),
            _ => WORDS[rng.usize(..WORDS.len())].into(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

/// Runs `attempt`, which says whether its input was accepted, for `1 / cost` of the rounds.
fn fuzz(cost: u64, mut attempt: impl FnMut(&mut Rng) -> bool) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| (HAS_PANICKED.set(true), report(info)).1));
    });
    let (count, mut accepted) = (rounds("TALLY_FUZZ_ROUNDS", 3000) / cost, 0);
    for round in 0..count {
        let outcome =
            panic::catch_unwind(panic::AssertUnwindSafe(|| attempt(&mut Rng::with_seed(round))));
        assert!(!HAS_PANICKED.get(), "round {round} panicked");
        accepted += u64::from(outcome.unwrap());
    }
    assert!((1..count).contains(&accepted), "{accepted} of {count} were accepted");
}

#[test]
fn resp_requests() {
    let samples = [
        "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$2\r\n10\r\n*2\r\n$4\r\nINCR\r\n$1\r\nk\r\nINCRBYFLOAT k 1.5e3\r\n",
        "HELLO 3\r\nZADD z 1 \"a\\x41\\n\" 2 'b'\r\nZRANGE z (1 +inf BYSCORE LIMIT 0 5 WITHSCORES\r\n",
        "MULTI\r\nSETBIT b 70 1\r\nBITFIELD b OVERFLOW SAT INCRBY i5 #3 100\r\nBITPOS b 0 -9 -1 BIT\r\nEXEC\r\n",
        "SADD s 1 a\r\nSSCAN s 0 MATCH [^a-c]*\\? COUNT 5\r\nPFADD h a\r\nSETRANGE h 17 x\r\nPFCOUNT h\r\n",
        "COUPON.PAID p u o 68.00 new AT 2015-12-12T10:00:00+08:00 FINGERPRINT device x\r\n",
        "VOTE.CAST p text u -1 AT 1449921600.5\r\nVOTE.PAGE p ORDER top GROUP g PAGE 1 LIMIT 9\r\n",
        "UV.VISIT p-hll https://a.example/%E4?a=%&b#c u\r\nUV.COUNT p-hll 2015-12-11 2015-12-12\r\n",
    ];
    let engine = Engine::in_memory_with(sample::options());
    sample::fill(&engine, "p");
    fuzz(1, |rng| {
        let mut client = Direct::new(Config::new(engine.clone()));
        client.send(b"FLUSHALL\r\n");
        let bytes = damaged(rng.choice(samples).unwrap().as_bytes(), rng);
        let replies: Vec<_> =
            bytes.chunks(rng.usize(1..200)).flat_map(|piece| client.send(piece)).collect();
        !replies.starts_with(b"-")
    });
}

#[test]
fn log_lines() {
    let caddy = r#"{"ts":1449799200.5,"request":{"remote_ip":"::1","method":"GET","uri":"/\u4e2d?a=1","headers":{"User-Agent":["Mozilla/5.0"],"X-Forwarded-For":["192.0.2.1"]}},"status":200}"#;
    let w3c = "#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query sc-status cs(User-Agent)\r\n\
               2015-12-11 10:00:00 192.0.2.1 GET /a b=1 200 Mozilla/5.0+(X)\r\n";
    let own = "192.0.2.1 [2015-12-11T10:00:00+08:00] \"GET / HTTP/1.1\" 200 for=\"[::1]:80\"\n";
    let format = r#"$remote_addr [$time_iso8601] "$request" $status $http_forwarded"#;
    let samples = [(sample::LOG, None), (caddy, None), (w3c, None), (own, Some(format))];
    let site = Sites::in_memory().site("s".parse().unwrap());
    site.configure(from_json(json!({}))).unwrap();
    fuzz(3, |rng| {
        let (log, format) = rng.choice(samples).unwrap();
        let format = format.map(|format| {
            if rng.bool() {
                format.into()
            } else {
                String::from_utf8_lossy(&damaged(format.as_bytes(), rng)).into()
            }
        });
        let options = ImportOptions { format, all: rng.bool(), dry_run: false };
        site.import_log(&damaged(log.as_bytes(), rng)[..], &options).is_ok()
    });
}

#[test]
fn hyperloglog_bytes() {
    let sketch = |size: u32| {
        let mut sketch = Hll::new();
        (0..size).for_each(|element| _ = sketch.insert(&element.to_le_bytes()));
        sketch.to_bytes()
    };
    let samples = [0, 3, 300, 30_000].map(sketch);
    fuzz(1, |rng| {
        let sample = rng.choice(&samples).unwrap();
        let Ok(mut sketch) = Hll::from_bytes(&damaged(sample, rng)) else { return false };
        sketch.insert(b"one more");
        assert_eq!(Hll::from_bytes(&sketch.to_bytes()).unwrap().count(), sketch.count());
        true
    });
}

#[test]
fn bitmap_blocks() {
    let block = |(step, count): (u64, u64)| {
        let mut bytes = Vec::new();
        (0..count).map(|n| n * step).collect::<Bitmap>().encode_block(0, &mut bytes);
        bytes
    };
    let samples = [(1 << 30, 9), (9, 99), (1, 9000), (2, 9000)].map(block);
    fuzz(1, |rng| {
        let (mut bitmap, sample) = (Bitmap::new(), rng.choice(&samples).unwrap());
        let is_accepted = bitmap.union_block(&damaged(sample, rng)).is_ok();
        assert!(
            bitmap.iter().is_sorted_by(|a, b| a < b)
                && bitmap.iter().count() as u64 == bitmap.len()
        );
        is_accepted
    });
}

/// Each partition of the sample, as the transactions that rebuild it.
fn sample_records() -> Vec<(kvengine::Partition, Vec<u8>)> {
    let (engine, mut records) = (Engine::in_memory_with(sample::options()), Vec::new());
    sample::fill(&engine, "p");
    for partition in engine.all_partitions() {
        let (mut dump, mut writes) = (engine.dump(&partition), Writes::default());
        while dump.next_into(&mut writes) {
            records
                .extend((!writes.is_empty()).then(|| (partition.clone(), writes.encoded().into())));
        }
    }
    records
}

/// Whether recovery would take it. A far offset is valid too, and only costs the fuzzer time.
fn is_valid(effect: &Effect) -> bool {
    !matches!(effect, Effect::WriteRange { offset: 100_000.., .. })
        && Keyspace::default().apply(*effect).is_ok()
}

#[test]
fn stored_records_and_the_rows_in_them() {
    let records = sample_records();
    fuzz(10, |rng| {
        let (engine, victim) =
            (Engine::in_memory_with(sample::options()), rng.usize(..records.len()));
        for (index, (partition, record)) in records.iter().enumerate() {
            // The damaged copy goes over the whole one, so that damage can lie deep in sound data.
            let copies =
                [record.clone(), if index == victim { damaged(record, rng) } else { Vec::new() }];
            let stored = sample::db(&engine).transact(partition, move |_, writes| {
                let effects = copies.iter().flat_map(|copy| Effects::new(copy).flatten());
                effects.filter(is_valid).for_each(|effect| writes.push(effect));
                Ok::<_, StoreError>(())
            });
            stored.wait().unwrap();
        }
        sample::observe(&engine, "p").iter().all(|reply| reply.get("error").is_none())
    });
}
