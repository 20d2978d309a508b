//! The engine on real files: reopening, damage, backups and disk use.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, sync::Arc};

use kvengine::{
    Db, Engine, OpenError, Partition, StoreError,
    disk::{self, OsFolder},
    engine::Options,
};
use tempfile::tempdir;

const LOG: &str = "log-0000000001";

fn partition() -> Partition {
    Partition::parse("test/main").unwrap()
}

fn count_up(db: &Db) -> u64 {
    let counted = db.transact(&partition(), |read, writes| {
        let count = read.number(b"h", b"count").unwrap_or(0) + 1;
        writes.put_number(b"h", b"count", count);
        Ok::<_, StoreError>(count)
    });
    counted.wait().unwrap()
}

/// A closed store that has counted to `count`, one frame at a time.
fn counted_to(count: u64) -> tempfile::TempDir {
    let dir = tempdir().unwrap();
    let db = Db::open(dir.path()).unwrap();
    (0..count).for_each(|_| _ = count_up(&db));
    dir
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_refused_or_panicking_operation_changes_nothing() {
    let db = Db::in_memory();
    for panics in [false, true] {
        let failed = db.transact(&partition(), move |_, writes| {
            writes.put_number(b"h", b"count", 99);
            assert!(!panics);
            Err::<(), _>(StoreError::MemoryFull)
        });
        assert_eq!(failed.wait() == Err(StoreError::Panicked), panics);
    }
    assert!(db.partitions("test").unwrap().is_empty());
    assert_eq!(count_up(&db), 1);
}

#[test]
fn a_batch_syncs_once() {
    let dir = tempdir().unwrap();
    let options = Options { background: false, ..Options::default() };
    let engine =
        Engine::open_with(Arc::new(OsFolder::create(dir.path()).unwrap()), options).unwrap();
    let db = Db::new(engine.clone());
    let add = |n: u8| {
        db.transact(&partition(), move |_, writes| {
            writes.set_add(b"s", &[n]);
            Ok::<_, StoreError>(())
        })
    };
    let batch: Vec<_> = (0..100).map(add).collect();
    assert_eq!(engine.stats().syncs, 0);
    batch.into_iter().for_each(|pending| pending.wait().unwrap());
    assert_eq!(engine.stats().syncs, 1);
}

#[test]
fn large_collections_that_change_during_a_snapshot_come_back_whole() {
    const LEN: u32 = 40_000;
    let member = |number: u32| {
        if number.is_multiple_of(4) { number.to_string() } else { format!("m{number}") }
    };
    let contents = move |db: &Db| {
        let read = db.transact(&partition(), move |read, _| {
            let of = |it: String| {
                let it = it.as_bytes();
                (read.number(b"h", it), read.set_contains(b"s", it), read.zset_score(b"z", it))
            };
            let lens = [read.hash_len(b"h"), read.set_len(b"s"), read.zset_len(b"z")];
            Ok::<_, StoreError>((lens, Vec::from_iter((0..2 * LEN).map(member).map(of))))
        });
        read.wait().unwrap()
    };
    let change = move |db: &Db, seed: u64, count: u32| {
        let changed = db.transact(&partition(), move |_, writes| {
            let mut rng = fastrand::Rng::with_seed(seed);
            for _ in 0..count {
                let (it, value) = (member(rng.u32(..2 * LEN)).into_bytes(), rng.u16(..500));
                if value < 100 {
                    writes.hash_remove(b"h", &it);
                    writes.set_remove(b"s", &it);
                    writes.zset_remove(b"z", &it);
                } else {
                    writes.put_number(b"h", &it, value.into());
                    writes.set_add(b"s", &it);
                    writes.zset_put(b"z", &it, value.into());
                }
            }
            Ok::<_, StoreError>(())
        });
        changed.wait().unwrap();
    };
    let dir = tempdir().unwrap();
    let engine = Engine::open(dir.path()).unwrap();
    let db = Db::new(engine.clone());
    change(&db, 0, 2 * LEN);
    let (mut snapshot, mut steps) = (engine.begin_snapshot().unwrap(), 0);
    while snapshot.step().unwrap() {
        steps += 1;
        change(&db, steps, 2000);
    }
    snapshot.finish().unwrap();
    let before = contents(&db);
    assert!(steps > 8 && before.0.iter().all(|len| *len > 30_000));
    drop((db, engine));
    assert!(contents(&Db::open(dir.path()).unwrap()) == before);
}

#[test]
fn full_memory_refuses_growth_but_not_reads_or_deletion() {
    let engine = Engine::in_memory();
    let db = Db::new(engine.clone());
    count_up(&db);
    engine.set_memory_full(true);
    let run = |change: fn(&mut kvengine::Writes)| {
        let done = db.transact(&partition(), move |read, writes| {
            change(writes);
            Ok::<_, StoreError>(read.number(b"h", b"count"))
        });
        done.wait()
    };
    assert_eq!(run(|writes| writes.set_add(b"s", b"x")), Err(StoreError::MemoryFull));
    assert_eq!(run(|_| {}), Ok(Some(1)));
    assert_eq!(run(|writes| writes.clear_partition()), Ok(Some(1)));
    assert_eq!(run(|_| {}), Ok(None));
}

#[test]
fn a_folder_is_private_and_takes_one_process_at_a_time() {
    let dir = tempdir().unwrap();
    let data = dir.path().join("a/b");
    let _db = Db::open(&data).unwrap();
    assert!(matches!(Db::open(&data), Err(OpenError::Locked { .. })));
    for path in [data.join(LOG), data] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn any_changed_byte_of_a_synced_frame_is_refused_with_its_place() {
    let dir = counted_to(3);
    let log = dir.path().join(LOG);
    let closing_frame = fs::metadata(&log).unwrap().len() as usize - 24;
    for at in 38..closing_frame {
        edit(&log, |bytes| bytes[at] ^= 1);
        let error = Db::open(dir.path()).unwrap_err();
        assert!(
            matches!(&error, OpenError::Damaged { path, offset } if *path == log && *offset <= at as u64),
            "{error}"
        );
        edit(&log, |bytes| bytes[at] ^= 1);
    }
    assert_eq!(count_up(&Db::open(dir.path()).unwrap()), 4);
}

#[test]
fn a_torn_end_is_dropped_and_the_log_goes_on() {
    let dir = counted_to(3);
    edit(&dir.path().join(LOG), |bytes| bytes.truncate(bytes.len() - 24 - 5));
    assert_eq!(disk::check(&OsFolder::existing(dir.path()).unwrap()).unwrap().records, 2);
    assert_eq!(count_up(&Db::open(dir.path()).unwrap()), 3);
    assert_eq!(count_up(&Db::open(dir.path()).unwrap()), 4);
}

#[test]
fn salvage_keeps_what_precedes_the_damage_and_a_copy_of_the_rest() {
    let dir = counted_to(10);
    edit(&dir.path().join(LOG), |bytes| *bytes.iter_mut().nth_back(24 + 1).unwrap() ^= 1);
    assert_eq!(disk::salvage(&OsFolder::existing(dir.path()).unwrap()).unwrap().records, 9);
    assert_eq!(count_up(&Db::open(dir.path()).unwrap()), 10);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
}

#[test]
fn a_newer_format_and_a_missing_segment_are_refused_by_name() {
    let dir = counted_to(1);
    edit(&dir.path().join(LOG), |bytes| bytes[8] = 2);
    assert!(matches!(Db::open(dir.path()), Err(OpenError::NewerFormat { found: 2, .. })));

    let dir = counted_to(1);
    Engine::open(dir.path()).unwrap().begin_snapshot().unwrap().finish().unwrap();
    fs::remove_file(dir.path().join("snapshot-0000000002")).unwrap();
    assert!(
        matches!(Db::open(dir.path()), Err(OpenError::Missing { path }) if path.ends_with(LOG))
    );
}

#[test]
fn a_backup_of_a_running_store_restores_whole_and_never_over_data() {
    let (dir, elsewhere) = (counted_to(2), tempdir().unwrap());
    let engine = Engine::open(dir.path()).unwrap();
    let db = Db::new(engine.clone());
    engine.begin_snapshot().unwrap().finish().unwrap();
    count_up(&db);
    let backup = engine.backup().unwrap();
    // Neither a later write nor the removal of the files disturbs it.
    count_up(&db);
    engine.begin_snapshot().unwrap().finish().unwrap();
    let (file, restored) = (elsewhere.path().join("backup"), elsewhere.path().join("restored"));
    fs::write(&file, backup.flat_map(Result::unwrap).collect::<Vec<_>>()).unwrap();

    disk::restore(&file, &restored).unwrap();
    assert_eq!(count_up(&Db::open(&restored).unwrap()), 4);
    assert!(matches!(disk::restore(&file, &restored), Err(OpenError::NotEmpty { .. })));

    edit(&file, |bytes| bytes.truncate(bytes.len() - 24));
    let cut_short = elsewhere.path().join("cut short");
    assert!(matches!(disk::restore(&file, &cut_short), Err(OpenError::Damaged { .. })));
    assert_eq!(fs::read_dir(cut_short).unwrap().count(), 0);
}

#[test]
fn rewriting_the_same_data_does_not_fill_the_disk() {
    let dir = tempdir().unwrap();
    let options = Options { log_allowance_bytes: 100_000, background: false, ..Options::default() };
    let engine =
        Engine::open_with(Arc::new(OsFolder::create(dir.path()).unwrap()), options).unwrap();
    let db = Db::new(engine.clone());
    for round in 0..50 {
        let rewritten = db.transact(&partition(), move |_, writes| {
            writes.put_string(b"s", &[round; 200_000]);
            Ok::<_, StoreError>(())
        });
        rewritten.wait().unwrap();
        engine.maintain();
        let used: u64 = fs::read_dir(dir.path())
            .unwrap()
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum();
        assert!(used < 3 * 200_000 + 100_000, "{used} bytes after round {round}");
    }
}
