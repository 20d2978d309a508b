//! Random work, snapshots, faults and crashes on a simulated disk, from a seed.
//!
//! After each restart the data must be what some run of the actions from the first gives, and that
//! run must include every action that was acknowledged. `cargo xtask simulate` runs many seeds.

mod disk;
mod model;
mod product;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use kvengine::{Durability, Engine, Ticket, engine::Options};

use self::{
    disk::Disk,
    model::{Action, Model},
    product::Product,
};
use crate::{rounds, sample};

const LIVES: usize = 8;

struct Simulation {
    rng: Rng,
    disk: Disk,
    durability: Durability,
    /// What a restart may find, from the oldest. The last is what the process holds.
    possible: Vec<Model>,
    /// The oldest of those that it may find if only the process died.
    acknowledged: usize,
}

impl Simulation {
    fn run(seed: u64, unsynced: Option<&'static str>) -> Result<()> {
        let mut rng = Rng::with_seed(seed);
        let durability = if seed % 4 == 3 { Durability::EverySecond } else { Durability::Always };
        let (disk, possible) = (Disk::new(rng.fork(), unsynced), vec![Model::default()]);
        let mut simulation = Self { rng, disk, durability, possible, acknowledged: 0 };
        Product::on(&simulation.open()?).set_up()?;
        (0..LIVES).try_for_each(|life| simulation.live().with_context(|| format!("in life {life}")))
    }

    fn open(&self) -> Result<Engine> {
        let options = Options { durability: self.durability, ..sample::options() };
        Ok(Engine::open_with(Arc::new(self.disk.clone()), options)?)
    }

    /// One process, from its start to its end.
    fn live(&mut self) -> Result<()> {
        let reach = self.rng.choice([6, 30, 100, 300]).unwrap();
        self.disk.fail_after(self.rng.u32(..reach), self.rng.bool());
        match self.open() {
            Ok(engine) => {
                self.check(&engine)?;
                self.work(&engine)?;
                if self.rng.u8(..8) > 0 {
                    self.disk.kill_process();
                }
            }
            Err(error) if !self.disk.has_failed() => return Err(error),
            Err(_) => {}
        }
        let power_cut = self.rng.bool();
        self.acknowledged *= usize::from(!power_cut);
        self.disk.restart(power_cut);
        Ok(())
    }

    fn check(&mut self, engine: &Engine) -> Result<()> {
        let (found, possible) =
            (Product::on(engine).observe()?, &self.possible[self.acknowledged..]);
        ensure!(possible.contains(&found), "found {found:?}\nafter {:?}", possible[0]);
        (self.possible, self.acknowledged) = (vec![found], 0);
        Ok(())
    }

    /// Works until the log fails or the time is up.
    fn work(&mut self, engine: &Engine) -> Result<()> {
        let (mut product, mut snapshot) = (Product::on(engine), None);
        let mut unanswered = Ticket::default();
        for _ in 0..self.rng.usize(..150) {
            let outcome = match self.rng.u8(..20) {
                0 if snapshot.is_none() => {
                    snapshot = engine.begin_snapshot().ok();
                    Ok(())
                }
                1..6 => {
                    let walked = snapshot.take_if(|snapshot| !matches!(snapshot.step(), Ok(true)));
                    // A snapshot that failed is abandoned, and the process carries on.
                    _ = walked.filter(|_| !self.disk.has_failed()).map(|walked| walked.finish());
                    Ok(())
                }
                6 => engine
                    .sync()
                    .map(|()| self.forget_until(self.possible.len() - 1))
                    .map_err(Into::into),
                _ => self.act(&mut product, &mut unanswered),
            };
            if let Err(error) = outcome {
                ensure!(self.disk.has_failed(), error);
                drop(snapshot);
                return self.check_reads_go_on(engine);
            }
        }
        // Or dropping the snapshot would tidy up.
        snapshot.inspect(|_| self.disk.kill_process());
        Ok(())
    }

    fn act(&mut self, product: &mut Product, unanswered: &mut Ticket) -> Result<()> {
        let action = Action::random(&mut self.rng);
        self.possible.push(self.possible[self.possible.len() - 1].after(&action));
        unanswered.merge(product.act(&action)?);
        if self.rng.u8(..3) == 0 {
            std::mem::take(unanswered).wait()?;
            self.acknowledged = self.possible.len() - 1;
            if self.durability == Durability::Always {
                self.forget_until(self.acknowledged);
            }
        }
        Ok(())
    }

    fn forget_until(&mut self, durable: usize) {
        self.possible.drain(..durable);
        self.acknowledged = 0;
    }

    fn check_reads_go_on(&self, engine: &Engine) -> Result<()> {
        if !self.disk.is_dead() {
            engine.maintain();
            let found = Product::on(engine).observe()?;
            ensure!(
                self.possible[self.acknowledged..].contains(&found),
                "a failed log shows {found:?}"
            );
        }
        Ok(())
    }
}

#[test]
fn nothing_acknowledged_is_lost_and_nothing_is_half_applied() {
    for seed in 0..rounds("TALLY_SEEDS", 100) {
        Simulation::run(seed, None).with_context(|| format!("with seed {seed}")).unwrap();
    }
}

#[test]
fn a_removed_sync_is_caught() {
    for unsynced in ["log-", "snapshot-", "/"] {
        let is_caught = (0..100).any(|seed| Simulation::run(seed, Some(unsynced)).is_err());
        assert!(is_caught, "nothing was lost with no sync of {unsynced}");
    }
}
