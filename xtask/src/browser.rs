//! `cargo xtask browser`: checks the scripts, and runs the tests in `xtask/browser` in Chromium.

use std::{env, fs, path::Path, process::Command};

use anyhow::Result;
use xtask::{build_tally, cargo, run, workspace};

const SOURCES: &str = "xtask/browser";
/// The tests run from a copy, beside the tools that they import. It is as deep in the checkout as
/// the original, so relative paths hold for both.
const COPY: &str = "target/browser";

/// Type-checks and lints the scripts, and tests the console, /docs and the tracker in Chromium.
///
/// Chromium is $CHROMIUM, or else `chromium` on PATH. Screenshots go to target/browser/screenshots.
#[derive(clap::Args)]
pub struct Browser {
    /// First format the scripts and styles, and apply the linter's safe fixes
    #[arg(long)]
    fix: bool,
    /// In place of the tests, time the console's pages on a release build
    #[arg(long)]
    time: bool,
}

impl Browser {
    pub fn run(self) -> Result<()> {
        let copy = workspace().join(COPY);
        copy_afresh(&workspace().join(SOURCES), &copy)?;
        run(Command::new("npm")
            .args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"])
            .current_dir(&copy))?;
        let tool = |name| Command::new(copy.join("node_modules/.bin").join(name));

        run(tool("biome")
            .args(["check", "--error-on-warnings"])
            .args(self.fix.then_some("--write"))
            .args([".", "../../crates/web/assets"])
            .current_dir(workspace().join(SOURCES)))?;
        for project in ["tsconfig.json", "tsconfig.tracker.json"] {
            run(tool("tsc").args(["--project", project]).current_dir(&copy))?;
        }

        let mut node = Command::new("node");
        node.args(["--test", "--test-reporter=spec"]).current_dir(&copy);
        if self.time {
            return run(node.arg("timing.js").env("TALLY", build_tally()?));
        }
        run(&mut cargo(&["build", "--workspace", "--bins"]))?;
        run(node.env("TALLY", env::current_exe()?.with_file_name("tally")))
    }
}

fn copy_afresh(from: &Path, to: &Path) -> Result<()> {
    if to.exists() {
        fs::remove_dir_all(to)?;
    }
    fs::create_dir_all(to)?;
    for file in fs::read_dir(from)? {
        let file = file?;
        fs::copy(file.path(), to.join(file.file_name()))?;
    }
    Ok(())
}
