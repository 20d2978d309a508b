//! The name of a unit of transactions.

use std::fmt;

use compact_str::CompactString;

use crate::values::Name;

/// A group of keys that one transaction can span, written `kind/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition(CompactString);

impl Partition {
    /// The partition `name` among those of `kind`, a short word such as `board`.
    #[inline]
    pub fn new(kind: &str, name: &Name) -> Self {
        let mut text = CompactString::new(kind);
        text.push('/');
        text.push_str(name);
        Self(text)
    }

    /// Reads `kind/name`.
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, name) = text.rsplit_once('/')?;
        Some(Self::new(kind, &Name::new(name).ok()?))
    }

    /// The name, if this partition is of `kind`.
    pub fn name_in(&self, kind: &str) -> Option<Name> {
        Name::new(self.0.strip_prefix(kind)?.strip_prefix('/')?).ok()
    }

    /// `kind/name`.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
