//! What the benchmarks share: made-up data, and the three jobs set up in this process.

pub mod data;
pub mod libraries;

use anyhow::{Context, Result};

/// The memory that a process has written to, summed from its page tables, since the kernel's
/// running total is approximate. It reads `/proc`, so it needs Linux.
pub fn resident_bytes(pid: u32) -> Result<f64> {
    let memory = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
    let mut words = memory.split_whitespace().skip_while(|&word| word != "Anonymous:");
    Ok(words.nth(1).context("no anonymous memory is listed")?.parse::<f64>()? * 1024.0)
}
