//! Whether calls slow down as a shop, a board or a site grows. All in this process and in memory.

mod board;
mod shop;
mod site;

pub use board::measure as board;
pub use shop::measure as shop;
pub use site::measure as site;
