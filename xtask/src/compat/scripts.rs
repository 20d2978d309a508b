//! The clients in other languages. Each has a script in `clients/`, which is linted and then run.

use std::{fs, path::PathBuf, process::Command};

use anyhow::Result;
use xtask::{Tally, run, workspace};

use super::url;
use crate::python::Python;

const PYTHON_PACKAGES: &[&str] = &["redis==8.2.1", "mypy==2.5.0", "ruff==0.17.8"];
const NODE_PACKAGES: &[&str] = &["redis@6.4.0", "typescript@7.1.2", "@types/node@20", "oxlint@1"];

fn script(name: &str) -> PathBuf {
    workspace().join("xtask/src/compat/clients").join(name)
}

pub fn redis_py(tally: &Tally) -> Result<()> {
    let (python, script) = (Python::install("compat", PYTHON_PACKAGES)?, script("redis_py.py"));
    for check in [&["check"][..], &["format", "--check"]] {
        run(python
            .program("ruff")
            .args(check)
            .args(["--line-length=100", "--no-cache"])
            .arg(&script))?;
    }
    // The library leaves some of its own functions untyped.
    run(python.program("mypy").args(["--strict", "--allow-untyped-calls"]).arg(&script))?;
    run(python.program("python").arg(&script).arg(url(tally)))
}

pub fn node_redis(tally: &Tally) -> Result<()> {
    // Node looks for packages beside a script.
    let dir = workspace().join("target/node/compat");
    fs::create_dir_all(&dir)?;
    fs::copy(script("node_redis.mts"), dir.join("node_redis.mts"))?;
    let in_dir = |line: &str, more: &[&str]| {
        let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
        run(Command::new(program).args(arguments.split(' ')).args(more).current_dir(&dir))
    };
    in_dir("npm install --prefix=. --no-audit --no-fund", NODE_PACKAGES)?;
    in_dir("npx --no -- oxlint --deny-warnings --no-ignore node_redis.mts", &[])?;
    in_dir(
        "npx --no -- tsc --strict --skipLibCheck --module nodenext --types node node_redis.mts",
        &[],
    )?;
    in_dir("node node_redis.mjs", &[&url(tally)])
}
