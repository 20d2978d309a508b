//! Where a value is kept, and the form in which commands on it go to the script.

use kvengine::Key;
use redis::{Cmd, ToRedisArgs};

/// Lua can pass only some thousands of arguments to a command. Even, so that pairs stay together.
const ARGUMENTS_PER_STEP: usize = 1000;

/// A value's type. Its letter is part of the stored key's name, so reading a key as another type
/// finds nothing, as it does in the embedded store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    String = b't',
    Document = b'd',
    Hash = b'h',
    Set = b's',
    ZSet = b'z',
    /// A hash of [blocks](super::blocks).
    Bitmap = b'b',
    /// A hash of [blocks](super::blocks).
    Hll = b'l',
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::String, Self::Document, Self::Hash, Self::Set, Self::ZSet, Self::Bitmap, Self::Hll];

    /// Of three things, the one for a collection that is stored as a hash, a set or a sorted set.
    pub fn pick<T>(self, hash: T, set: T, zset: T) -> T {
        match self {
            Self::Set => set,
            Self::ZSet => zset,
            _ => hash,
        }
    }
}

/// A key as a value of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub kind: Kind,
    pub key: Key,
}

impl Place {
    pub fn new(kind: Kind, key: &[u8]) -> Self {
        Self { kind, key: Key::default().bytes(key) }
    }
}

/// Appends steps to a call of the script: each a verb, a name, a count and that many arguments.
pub struct Steps<'a>(pub &'a mut Cmd);

impl Steps<'_> {
    /// One step. `arguments` is a value, a tuple or a slice.
    pub fn push(&mut self, verb: &str, place: &Place, arguments: impl ToRedisArgs) {
        let name = Key::new(place.kind as u8).bytes(&place.key);
        self.0.arg(verb).arg(&*name).arg(arguments.num_of_args()).arg(arguments);
    }

    /// One step without arguments.
    pub fn push_bare(&mut self, verb: &str, place: &Place) {
        self.push(verb, place, None::<&str>);
    }

    /// As many steps as `arguments` need, which is none for none.
    pub fn push_many(&mut self, verb: &str, place: &Place, arguments: &[&[u8]]) {
        Self::split(arguments).for_each(|some| self.push(verb, place, some));
    }

    /// The arguments of each of those steps.
    pub fn split<T>(arguments: &[T]) -> impl Iterator<Item = &[T]> {
        arguments.chunks(ARGUMENTS_PER_STEP)
    }
}
