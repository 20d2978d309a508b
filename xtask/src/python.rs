//! Python packages for a task, installed under `target/`.

use std::{path::PathBuf, process::Command};

use anyhow::Result;
use xtask::{run, workspace};

/// A virtual environment.
pub struct Python(PathBuf);

impl Python {
    /// Makes or updates the environment `name`, with these packages, each like `redis==8.2.1`.
    pub fn install(name: &str, packages: &[&str]) -> Result<Self> {
        let python = Self(workspace().join("target/python").join(name));
        run(Command::new("python3").args(["-m", "venv"]).arg(&python.0))?;
        let install = ["install", "--quiet", "--disable-pip-version-check"];
        run(python.program("pip").args(install).args(packages))?;
        Ok(python)
    }

    /// One of its programs. It runs in the environment's folder, so that its caches stay there.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.0.join("bin").join(name));
        command.current_dir(&self.0);
        command
    }
}
