//! The manual's commands run, and print what it says they do.

use std::{env, fs, path::Path, process::Command};

use xtask::{Launch, Program, workspace};

use crate::{TALLY, in_folder};

/// Whether `line` is `pattern`, in which `…` stands for any text.
fn matches(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == line };
    line.strip_prefix(start).is_some_and(|line| {
        (0..=line.len()).filter_map(|at| line.get(at..)).any(|end| matches(rest, end))
    })
}

fn follow(page: &str) {
    follow_edited(page, |script| script);
}

/// Runs a page's `sh` blocks as one script, beside a new server.
fn follow_edited(page: &str, edit: impl FnOnce(String) -> String) {
    let (text, dir) =
        (fs::read_to_string(workspace().join(page)).unwrap(), tempfile::tempdir().unwrap());
    let tally = in_folder(&dir.path().join("served"));
    let blocks = text.split("```sh\n").skip(1).filter_map(|block| block.split("```").next());
    let script = edit(blocks.collect())
        .replace("localhost:8380", &tally.http)
        .replace("-p 6380", &format!("-u redis://{}", tally.resp));
    let path =
        format!("{}:{}", Path::new(TALLY).parent().unwrap().display(), env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", &script]).env("PATH", path).env("no_proxy", "*");
    let ran = bash.current_dir(dir.path()).output().unwrap();
    let printed = String::from_utf8_lossy(&ran.stdout);
    assert!(ran.status.success(), "{printed}\n{}", String::from_utf8_lossy(&ran.stderr));

    let mut promised = script.lines().filter_map(|line| line.strip_prefix("# → ")).peekable();
    assert!(promised.peek().is_some(), "{page} promises no output");
    for line in printed.lines() {
        let is_promised = promised.next_if(|pattern| matches(pattern, line)).is_some();
        assert!(is_promised || !line.contains(r#""detail":"#), "a call failed: {line}");
    }
    assert_eq!(promised.next(), None, "this is not among:\n{printed}");
}

#[test]
fn the_readme_runs() {
    follow("README.md");
}

#[test]
fn the_guide_to_the_api_runs() {
    follow("docs/api.md");
}

#[test]
fn the_guide_to_coupons_runs() {
    follow("docs/coupons.md");
}

#[test]
fn the_guide_to_voting_runs() {
    follow("docs/voting.md");
}

#[test]
fn the_guide_to_visitors_runs() {
    follow("docs/visitors.md");
}

#[test]
fn the_guide_to_operations_runs() {
    follow("docs/operations.md");
}

#[test]
#[ignore = "needs Redis: run `cargo xtask compat`"]
fn the_guide_to_moving_from_redis_runs() {
    let redis = Launch::new(Program::Redis).start().unwrap();
    follow_edited("docs/redis.md", |script| script.replace("6379", &redis.port().to_string()));
}
