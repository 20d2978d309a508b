//! One module for each command, or for a few that belong together.

pub mod demo;
pub mod files;
pub mod import_log;
pub mod import_redis;
pub mod migrate;
pub mod serve;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar of bytes on standard error, which shows only on a terminal.
pub fn byte_progress(total: Option<u64>) -> ProgressBar {
    let template = if total.is_some() {
        "{msg} {wide_bar} {bytes}/{total_bytes} {eta}"
    } else {
        "{spinner} {msg} {bytes}"
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    total
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}
