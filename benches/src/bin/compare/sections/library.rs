//! The libraries in this process and in memory, on one thread and on two.

use std::{sync::Barrier, thread};

use anyhow::Result;
use kvengine::Db;
use tally_benches::{
    data::M,
    libraries::{board, campaign, order, site, visit, vote},
};

use super::seconds;
use crate::{
    Bench,
    load::on_cpu,
    report::{self, Table, median},
};

const COUNT: u64 = M;

/// Gives the seconds that a job takes on so many threads.
type Timer<'a> = &'a dyn Fn(usize) -> Result<f64>;

/// The seconds that the slowest of `threads` takes, each with a partition of its own.
fn on_threads<P, R, T, E>(
    threads: usize,
    partition: &(impl Fn(&Db, &str) -> Result<P> + Sync),
    make: fn(u64) -> R,
    call: fn(&P, R) -> Result<T, E>,
) -> Result<f64>
where
    anyhow::Error: From<E>,
{
    let (db, start) = (Db::in_memory(), Barrier::new(threads));
    let work = |cpu: usize| {
        let partition = partition(&db, &cpu.to_string())?;
        let requests: Vec<_> = (0..COUNT).map(make).collect();
        start.wait();
        seconds(|| Ok(requests.into_iter().try_for_each(|it| call(&partition, it).map(drop))?))
    };
    thread::scope(|scope| {
        let work = &work;
        let running = (0..threads).map(|cpu| scope.spawn(move || on_cpu(cpu, || work(cpu))));
        running.collect::<Vec<_>>().into_iter().try_fold(0.0, |slowest, thread| {
            Ok(thread.join().expect("it does not panic")?.max(slowest))
        })
    })
}

pub fn measure(bench: &Bench) -> Result<Vec<Table>> {
    // A store has one shop, so each thread's is in a store of its own.
    let shop = |_: &Db, name: &str| campaign(&Db::in_memory(), name);
    let site = |db: &Db, name: &str| site(db, name, "bitmap");
    let rows: [(&str, Timer); 3] = [
        ("Order", &|threads| on_threads(threads, &shop, order, coupon::Campaign::order)),
        ("Vote", &|threads| on_threads(threads, &board, vote, voting::Board::vote)),
        ("Exact visit", &|threads| on_threads(threads, &site, visit, uvcount::Site::visit)),
    ];
    let mut table = Table::new(&["1M calls", "Time of one", "Rate on two threads"]);
    for (name, run) in rows.into_iter().filter(|(name, _)| bench.wants(name)) {
        let both = (0..bench.repeats).map(|_| Ok((run(1)?, run(2)?)));
        let (one, two): (Vec<_>, Vec<_>) = both.collect::<Result<_>>()?;
        let (one, two) = (median(one), median(two));
        table.row([name.into(), report::time(one / COUNT as f64), report::ratio(2.0 * one / two)]);
    }
    Ok(vec![table])
}
