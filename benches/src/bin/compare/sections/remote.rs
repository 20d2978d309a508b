//! One hot campaign, article or page, with the data on Valkey.

use anyhow::Result;
use tally_benches::data::{Ids, K};
use xtask::Program;

use crate::{
    Bench,
    contender::{Contender, Mode},
    job::{Job, Via, Work},
    race::race,
    report::{self, Table},
};

const COUNT: u64 = 16 * K;
const PROCESSES: [usize; 3] = [1, 2, 4];

pub fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let header =
        ["Synced", "Script", "One `tally`", "Ratio", "Two", "Four", "Four over one", "Least share"];
    let mut table = Table::new(&header);
    for job in Job::MAIN.into_iter().filter(|job| bench.wants(job.name())) {
        let work = Work { is_hot: true, ..job.with(Ids::Numeric) };
        let valkey = Contender::peer(Program::Valkey, Mode::Synced)?;
        let store = format!("redis://{}", valkey.address());
        let tallies = (0..4).map(|_| Contender::tally(bench, &["--store", &store]));
        let tallies = tallies.collect::<Result<Vec<_>>>()?;
        let addresses: Vec<_> = tallies.iter().map(Contender::address).collect();
        work.prepare(&valkey)?;
        work.prepare(&tallies[0])?;

        let (mut sent, mut least_share) = (0, 1.0_f64);
        let rates = race::<4>(bench, COUNT, |index, numbers| {
            let Some(processes) = index.checked_sub(1).map(|index| PROCESSES[index]) else {
                return work.send(&valkey, Via::Resp, numbers, 1);
            };
            sent += COUNT;
            let batches = work.for_tally(Via::Resp, sent - COUNT..sent, 1);
            let outcome = batches.send(&addresses[..processes])?;
            let least = outcome.shares.iter().min().copied().unwrap_or(0);
            least_share = least_share.min(least as f64 / COUNT as f64);
            Ok(outcome)
        })?;
        work.check(&valkey, COUNT * bench.repeats)?;
        work.check(&tallies[3], sent)?;
        let [script, one, two, four] = rates.map(|score| report::rate(score.rate));
        let ratio = |of: usize, to: usize| report::ratio(rates[of].rate / rates[to].rate);
        let share = format!("{:.0}%", 100.0 * least_share);
        table.row([job.name().into(), script, one, ratio(1, 0), two, four, ratio(3, 1), share]);
    }
    Ok(vec![table])
}
