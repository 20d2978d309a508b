//! A folder of each format version must open whole. Once a version is released, its folder in
//! `tests/formats` never changes; `cargo xtask fixture` writes the one for a new version.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use kvengine::{
    Engine,
    disk::{FORMAT_VERSION, OsFolder},
};
use serde_json::Value;

use crate::sample;

const PARTS: [&str; 2] = ["snapshot", "log"];

fn fixture(version: u16) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/{version}"))
}

fn open(dir: &Path) -> Engine {
    Engine::open_with(Arc::new(OsFolder::create(dir).unwrap()), sample::options()).unwrap()
}

fn observe_copy(dir: &Path) -> Vec<Value> {
    let copy = tempfile::tempdir().unwrap();
    for file in fs::read_dir(dir).unwrap().flatten() {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let engine = open(copy.path());
    PARTS.into_iter().flat_map(|part| sample::observe(&engine, part)).collect()
}

#[test]
fn a_folder_of_every_format_version_opens_whole() {
    for version in 1..=FORMAT_VERSION {
        let expected = fs::read_to_string(fixture(version).join("expected.ndjson")).unwrap();
        let found = observe_copy(&fixture(version).join("data"));
        assert_eq!(found.len(), expected.lines().count());
        for (found, expected) in found.into_iter().zip(expected.lines()) {
            assert_eq!(found.to_string(), expected, "in version {version}");
        }
    }
}

#[test]
#[ignore = "it writes into the checkout; `cargo xtask fixture` runs it"]
fn write_the_folder_of_this_version() {
    let dir = fixture(FORMAT_VERSION);
    fs::create_dir(&dir).expect("this version has no folder yet");
    let engine = open(&dir.join("data"));
    sample::fill(&engine, PARTS[0]);
    engine.begin_snapshot().unwrap().finish().unwrap();
    sample::fill(&engine, PARTS[1]);
    drop(engine);
    let seen = observe_copy(&dir.join("data"));
    assert!(seen.iter().all(|reply| reply.get("error").is_none()), "{seen:?}");
    let lines: String = seen.iter().map(|reply| format!("{reply}\n")).collect();
    fs::write(dir.join("expected.ndjson"), lines).unwrap();
}
