//! Resident memory per element, and the slowest single change, for typical data.
//!
//! Each row runs in a process of its own, so none reuses what another freed.
//! It reads `/proc`, so it needs Linux.

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};

use fastrand::{u32 as random, u64 as random_offset};
use kvengine::types::{Bitmap, Hash, Hll, Set, Table, ZSet};
use tally_benches::resident_bytes;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T> = Result<T, Box<dyn Error>>;
type Row = (&'static str, fn() -> Outcome<String>);

const M: u32 = 1_000_000;

const ROWS: &[Row] = &[
    ("Set of 2M random 32-bit ids", || fill(2 * M, |s, _| add(s, random(..)))),
    ("Set of 2M consecutive ids", || fill(2 * M, add)),
    ("Set of 2M text ids of 12 bytes", || fill(2 * M, |s, n| add(s, format!("user{n:08}")))),
    ("Hash of 2M ids to small counts", || fill(2 * M, |h, _| count(h, random(..)))),
    ("Sorted set of 1M, whole scores", || fill(M, |z, n| rank(z, n, random(..M).into()))),
    ("Sorted set of 1M, rising times", || fill(M, |z, n| rank(z, n, 1.7e9 + f64::from(n)))),
    ("Sorted set of 1M, fractions", || fill(M, |z, n| rank(z, n, fastrand::f64()))),
    ("200,000 sets of 10 ids below 10M", || {
        fill(2 * M, |t, n| add(of(t, n / 10), random(..10 * M)))
    }),
    ("200,000 sets of 10 32-bit ids", || fill(2 * M, |t, n| add(of(t, n / 10), random(..)))),
    ("100 bitmaps, 10,000 of 100M", || fill(M, |t, n| visit(of(t, n % 100), 100 * M))),
    ("10,000 bitmaps, 100 of 10M", || fill(M, |t, n| visit(of(t, n % 10_000), 10 * M))),
    ("Bitmap of about half of 100M", || fill(69 * M, |b, _| visit(b, 100 * M))),
    ("10,000 HLLs of 100", || fill(M, |t, n| _ = of::<Hll>(t, n / 100).insert(&n.to_le_bytes()))),
    ("Hash, up to 12M and down", || tide(count, |h, n| _ = h.remove(n.to_string().as_bytes()))),
    ("Set of text, up to 12M and down", || {
        tide(|s, n| add(s, format!("u{n}")), |s, n| _ = s.remove(format!("u{n}").as_bytes()))
    }),
    ("Sorted set, up to 12M and down", || {
        let remove = |z: &mut ZSet, n| _ = z.remove(format!("article:{n}").as_bytes());
        tide(|z, n| rank(z, n, fastrand::f64()), remove)
    }),
    ("Bitmap, up to 12M and down", || {
        let offset = |n: u32| n.wrapping_mul(0x9e37_79b9).into();
        tide(|b: &mut Bitmap, n| _ = b.insert(offset(n)), |b, n| _ = b.remove(offset(n)))
    }),
    ("Table, up to 12M and down", || {
        let remove = |t: &mut Table<_>, n| _ = t.remove(format!("key:{n}").as_bytes());
        tide(|t, n| _ = of::<Hash>(t, n), remove)
    }),
];

fn add(set: &mut Set, member: impl ToString) {
    set.insert(member.to_string().as_bytes());
}

fn count(hash: &mut Hash, id: u32) {
    hash.insert(id.to_string().as_bytes(), b"1");
}

fn rank(zset: &mut ZSet, article: u32, score: f64) {
    zset.insert(format!("article:{article}").as_bytes(), score);
}

fn visit(bitmap: &mut Bitmap, users: u32) {
    bitmap.insert(random_offset(..u64::from(users)));
}

/// The collection under a key. The extra word stands for the keyspace's type tag.
fn of<T: Default>(table: &mut Table<(T, usize)>, key: u32) -> &mut T {
    &mut table.get_or_insert_with(format!("key:{key}").as_bytes(), Default::default).0
}

fn slowest(count: u32, mut change: impl FnMut(u32)) -> Duration {
    let (mut slowest, mut last) = (Duration::ZERO, Instant::now());
    for number in 0..count {
        change(number);
        let now = Instant::now();
        (slowest, last) = (slowest.max(now - last), now);
    }
    slowest
}

fn fill<T: Default>(inserts: u32, insert: impl Fn(&mut T, u32)) -> Outcome<String> {
    let (mut collection, before) = (T::default(), resident_bytes(std::process::id())?);
    let slowest = slowest(inserts, |number| insert(&mut collection, number));
    let bytes = resident_bytes(std::process::id())? - before;
    let (megabytes, each) = (bytes / 1e6, bytes / f64::from(inserts));
    Ok(format!("{megabytes:6.1} MB {each:6.2} B an insert, the slowest {slowest:.1?}"))
}

fn tide<T: Default>(insert: impl Fn(&mut T, u32), remove: impl Fn(&mut T, u32)) -> Outcome<String> {
    // As in the server, where another thread hands freed pages back to the system.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 3_600_000);
    let mut collection = T::default();
    let up = slowest(12 * M, |number| insert(&mut collection, number));
    let down = slowest(12 * M, |number| remove(&mut collection, number));
    Ok(format!("the slowest insert {up:.1?}, the slowest removal {down:.1?}"))
}

fn main() -> Outcome<()> {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    if let Some((name, measure)) = ROWS.iter().find(|(name, _)| *name == wanted) {
        println!("{name:34}{}", measure()?);
        return Ok(());
    }
    for (name, _) in ROWS {
        if !Command::new(std::env::current_exe()?).arg(name).status()?.success() {
            return Err(format!("measuring {name:?} failed").into());
        }
    }
    Ok(())
}
