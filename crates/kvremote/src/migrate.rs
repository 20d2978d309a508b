//! Copies an embedded store to a remote one.
//!
//! Each partition is marked as moving, with a digest of its contents, before any is copied; it is
//! marked as moved, and so served, only once all of it has been read back. The digest lets a later
//! run tell its own work from other data.

use std::{hash::Hasher, sync::Arc, time::Instant};

use kvengine::{
    Engine, Partition, Read, StoreError, Writes,
    store::{DetachedJob, Effect},
};
use parking_lot::Mutex;
use siphasher::sip128::{Hasher128, SipHasher13};

use crate::{
    Error, Remote,
    batch::{Access, Committer, Waiting, ones_of, sketch_of},
    protocol::{Mark, registry},
};

/// What [`migrate`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Migrated {
    /// How many partitions this run copied and verified.
    pub partitions: u64,
    /// How many an earlier run had finished.
    pub already_moved: u64,
    /// How much this run copied, as the embedded store's files would hold it.
    pub bytes: u64,
    /// How many keys of the plain Redis keyspace were left behind, as they belong to no partition.
    pub plain_keys_left: u64,
}

/// Copies every partition of `engine` to `remote` and reads it back. Nothing may write to `engine`
/// meanwhile, and it is left as it was.
///
/// If the store holds other data under the name of any of the partitions, nothing is written. After
/// a failure, call it again: finished partitions are skipped, and the others are not served until
/// they are finished too. `progress` is told the partition at hand and the bytes copied so far.
pub fn migrate(
    engine: &Engine,
    remote: &Remote,
    progress: &mut dyn FnMut(&Partition, u64),
) -> Result<Migrated, Error> {
    let plain_keys = engine.plain().databases().iter().map(|keys| keys.values.len() as u64).sum();
    let mut migrated = Migrated { plain_keys_left: plain_keys, ..Migrated::default() };

    let partitions = engine.all_partitions();
    let heads = registry::heads(&remote.client, &partitions)?;
    let mut moves = Vec::new();
    for (partition, head) in partitions.into_iter().zip(heads) {
        let digest = digest(engine, &partition)?;
        if !head.holds_data || head.mark.is_moving() {
            moves.push((Move { engine, remote, partition, digest }, head.mark));
        } else if head.mark == Mark::moved(digest) {
            migrated.already_moved += 1;
        } else {
            return Err(Error::Occupied { partition });
        }
    }
    moves.iter().try_for_each(|(one, found)| one.claim(found))?;
    for (one, _) in moves {
        one.copy(|bytes| {
            migrated.bytes += bytes;
            progress(&one.partition, migrated.bytes);
        })?;
        migrated.partitions += 1;
    }
    Ok(migrated)
}

/// The move of one partition.
struct Move<'a> {
    engine: &'a Engine,
    remote: &'a Remote,
    partition: Partition,
    digest: u128,
}

impl Move<'_> {
    fn claim(&self, found: &Mark) -> Result<(), Error> {
        let mut writes = Writes::default();
        // Half a copy of other contents was never served, and its original still exists.
        if found.is_moving() && *found != Mark::moving(self.digest) {
            writes.clear_partition();
        }
        write(&mut self.committer(found.clone(), Mark::moving(self.digest)), writes)
    }

    /// Effects are idempotent, so whatever an earlier run wrote is simply written again.
    fn copy(&self, mut progress: impl FnMut(u64)) -> Result<(), Error> {
        let moving = Mark::moving(self.digest);
        let mut copier = self.committer(moving.clone(), moving.clone());
        for_each_piece(self.engine, &self.partition, |piece| {
            write(&mut copier, piece.clone())?;
            progress(piece.encoded().len() as u64);
            Ok(())
        })?;

        // A committer of its own, whose cache holds nothing that was written.
        let mut reader = self.committer(moving.clone(), moving.clone());
        let differs = || Error::Differs { partition: self.partition.clone() };
        for_each_piece(self.engine, &self.partition, |piece| {
            let piece = piece.clone();
            // Not `all`, which would stop at the first read that has yet to be fetched.
            let wrong = move |read: &dyn Read, _: &mut _| {
                piece
                    .effects()
                    .filter(|effect| !effect.as_ref().is_ok_and(|it| holds(read, it)))
                    .count()
            };
            if transact(&mut reader, wrong)? == 0 { Ok(()) } else { Err(differs()) }
        })?;
        if digest(self.engine, &self.partition)? != self.digest {
            return Err(differs());
        }

        while registry::tidy(&self.remote.client, &self.partition)? {}
        write(&mut self.committer(moving, Mark::moved(self.digest)), Writes::default())
    }

    fn committer(&self, from: Mark, to: Mark) -> Committer {
        let mut committer = Committer::new(Arc::clone(&self.remote.client), self.partition.clone());
        committer.access = Access::Move { from, to };
        committer
    }
}

fn for_each_piece(
    engine: &Engine,
    partition: &Partition,
    mut visit: impl FnMut(&Writes) -> Result<(), Error>,
) -> Result<(), Error> {
    let (mut dump, mut piece) = (engine.dump(partition), Writes::default());
    while dump.next_into(&mut piece) {
        visit(&piece)?;
    }
    Ok(())
}

/// A sum over the elements, since the order of a dump, and how it divides a bitmap, vary by process.
fn digest(engine: &Engine, partition: &Partition) -> Result<u128, Error> {
    let (mut sum, mut encoded) = (0u128, Writes::default());
    let mut add = |effect: Effect| {
        encoded.reset();
        encoded.push(effect);
        let mut hasher = SipHasher13::new();
        hasher.write(encoded.encoded());
        sum = sum.wrapping_add(hasher.finish128().as_u128());
    };
    for_each_piece(engine, partition, |piece| {
        piece.effects().try_for_each(|effect| {
            match effect? {
                Effect::BitBlock { key, block } => {
                    ones_of(block)?.iter().for_each(|offset| add(Effect::BitSet { key, offset }));
                }
                Effect::PutHll { key, bytes } => (sketch_of(bytes)?.registers())
                    .for_each(|(index, rank)| add(Effect::HllRaise { key, index, rank })),
                Effect::Arrange { .. } => {}
                other => add(other),
            }
            Ok(())
        })
    })?;
    Ok(sum)
}

/// Whether the store shows an effect of a dump.
fn holds(read: &dyn Read, effect: &Effect) -> bool {
    let has_range = |key, offset: u32, bytes| {
        let rest = read.string(key).and_then(|string| string.get(offset as usize..));
        rest.is_some_and(|rest| rest.starts_with(bytes))
    };
    match *effect {
        Effect::PutString { key, bytes } => has_range(key, 0, bytes),
        Effect::WriteRange { key, offset, bytes } => has_range(key, offset, bytes),
        Effect::PutDocument { key, bytes } => {
            read.document(key).is_some_and(|it| it.bytes() == bytes)
        }
        Effect::HashPut { key, field, value } => read.hash_get(key, field) == Some(value),
        Effect::SetAdd { key, member } => read.set_contains(key, member),
        Effect::ZsetPut { key, member, score } => read.zset_score(key, member) == Some(score),
        Effect::BitBlock { key, block } => ones_of(block)
            .is_ok_and(|ones| ones.iter().filter(|&offset| !read.bit(key, offset)).count() == 0),
        Effect::PutHll { key, bytes } => sketch_of(bytes)
            .is_ok_and(|sketch| *read.hll(key).unwrap_or(&Default::default()) == sketch),
        Effect::Arrange { .. } => true,
        _ => false,
    }
}

fn write(committer: &mut Committer, piece: Writes) -> Result<(), Error> {
    transact(committer, move |_, writes| writes.clone_from(&piece))
}

/// Runs one operation on this thread.
fn transact<T: Send + 'static>(
    committer: &mut Committer,
    run: impl Fn(&dyn Read, &mut Writes) -> T + Send + 'static,
) -> Result<T, Error> {
    let outcome = Arc::default();
    let job = Box::new(Step { run, result: None, outcome: Arc::clone(&outcome) });
    committer.commit(&mut vec![Waiting { job, since: Instant::now() }], |_| {})?;
    let outcome = outcome.lock().take();
    Ok(outcome.expect("a batch answers its first operation, after running it")?)
}

struct Step<F, T> {
    run: F,
    result: Option<T>,
    outcome: Arc<Mutex<Option<Result<T, StoreError>>>>,
}

impl<F: Fn(&dyn Read, &mut Writes) -> T + Send, T: Send> DetachedJob for Step<F, T> {
    fn run(&mut self, read: &dyn Read, writes: &mut Writes) {
        writes.reset();
        self.result = Some((self.run)(read, writes));
    }

    fn finish(self: Box<Self>, committed: Result<(), StoreError>) {
        let Self { result, outcome, .. } = *self;
        *outcome.lock() = committed.map(|()| result).transpose();
    }
}
