//! Who may do what, by the same rule on every port.

use std::fmt;

use constant_time_eq::constant_time_eq;

/// What a caller may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Look, as a dashboard does.
    Reader,
    /// Anything.
    Writer,
}

/// The tokens that a server accepts. The default has none, and lets everyone do anything.
#[derive(Clone, Default)]
pub struct Tokens(Vec<(String, Role)>);

impl Tokens {
    /// A token for everything, and perhaps one for reading only.
    pub fn new(token: String, read_only: Option<String>) -> Self {
        Self(
            read_only
                .map(|token| (token, Role::Reader))
                .into_iter()
                .chain([(token, Role::Writer)])
                .collect(),
        )
    }

    /// The role of a caller who shows no token.
    pub fn anonymous(&self) -> Option<Role> {
        self.0.is_empty().then_some(Role::Writer)
    }

    /// The role of a caller who shows `offered`. The time taken tells nothing of how near it is.
    pub fn role_of(&self, offered: &[u8]) -> Option<Role> {
        let matching =
            self.0.iter().filter(|(token, _)| constant_time_eq(token.as_bytes(), offered));
        matching.map(|(_, role)| *role).min().or(self.anonymous())
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}
