//! A set of byte strings that holds numeric ids as numbers.
//!
//! Invariant: only canonical decimals count as integers, so "7" and "007" stay
//! distinct. A mixed set turns back only by emptying, so a scan's cursor keeps
//! its meaning.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitXor, Deref, Sub};
use std::sync::LazyLock;

use super::storage::Quoted;
use super::storage::ints::Ints;
use super::storage::map::{Arrangement, Map, SMALL_LEN_MAX};
use super::{Bitmap, Probe};

const INTS_LEN_MAX: usize = 512;
/// Cursors below this are ids, and the others walk the text.
const TEXT_CURSOR: u64 = 1 << 32;
const DECIMAL_LEN_MAX: usize = 20;

/// A set of byte strings, in which numeric ids take a few bytes or less.
///
/// ```
/// use kvengine::types::Set;
///
/// let voters = Set::from_iter(["17", "4", "alice"]);
/// let authors = Set::from_iter(["4", "bob"]);
/// assert!(voters.contains(b"17"));
/// assert_eq!(&voters & &authors, Set::from_iter(["4"]));
/// ```
#[derive(Clone)]
pub struct Set(Encoding);

#[derive(Clone)]
enum Encoding {
    /// A few `i64`s, cast to `u64`, so the negative ones sort last.
    Ints(Ints),
    Mixed(Box<Mixed>),
}

#[derive(Clone, Default)]
struct Mixed {
    /// The members that are `u32`s.
    ids: Bitmap,
    text: Map<0>,
}

/// The value of a canonical decimal: no plus sign, padding or negative zero.
#[inline]
fn parse_int(member: &[u8]) -> Option<i64> {
    let digits = member.strip_prefix(b"-").unwrap_or(member);
    if !matches!(digits, [b'1'..=b'9', ..]) || digits.len() >= DECIMAL_LEN_MAX {
        return (member == b"0").then_some(0);
    }
    let magnitude = digits.iter().try_fold(0u64, |value, digit| {
        digit.is_ascii_digit().then(|| value * 10 + u64::from(digit - b'0'))
    })?;
    if digits.len() == member.len() {
        magnitude.try_into().ok()
    } else {
        0i64.checked_sub_unsigned(magnitude)
    }
}

#[inline]
fn parse_id(member: &[u8]) -> Option<u64> {
    u32::try_from(parse_int(member)?).ok().map(u64::from)
}

impl Set {
    /// An empty set.
    pub fn new() -> Self {
        Self(Encoding::Ints(Ints::default()))
    }

    /// The number of members.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Encoding::Ints(ints) => ints.len(),
            Encoding::Mixed(mixed) => mixed.ids.len() as usize + mixed.text.len(),
        }
    }

    /// Whether there are no members.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it is still a short array of integers, which iterates in order.
    pub fn is_compact(&self) -> bool {
        matches!(self.0, Encoding::Ints(_))
    }

    /// Whether the member is present.
    #[inline]
    pub fn contains(&self, member: &[u8]) -> bool {
        match &self.0 {
            Encoding::Ints(ints) => {
                parse_int(member).is_some_and(|int| ints.search(int as u64).is_ok())
            }
            Encoding::Mixed(mixed) => match parse_id(member) {
                Some(id) => mixed.ids.contains(id),
                None => mixed.text.get(member).is_some(),
            },
        }
    }

    /// Adds a member, and tells whether it is new.
    #[inline]
    pub fn insert(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Encoding::Ints(_) => self.insert_compact(member),
            Encoding::Mixed(mixed) => mixed.insert(member),
        }
    }

    fn insert_compact(&mut self, member: &[u8]) -> bool {
        let Encoding::Ints(ints) = &mut self.0 else { unreachable!("the set is compact") };
        match parse_int(member).map(|int| (int as u64, ints.search(int as u64))) {
            Some((_, Ok(_))) => return false,
            Some((int, Err(index))) if ints.len() < INTS_LEN_MAX => ints.insert(index, int),
            _ => {
                let mut mixed = Box::<Mixed>::default();
                for member in self.iter().chain([Member::text(member)]) {
                    mixed.insert(&member);
                }
                self.0 = Encoding::Mixed(mixed);
            }
        }
        true
    }

    /// Removes a member, and tells whether it was there.
    #[inline]
    pub fn remove(&mut self, member: &[u8]) -> bool {
        let removed = match &mut self.0 {
            Encoding::Ints(ints) => parse_int(member).is_some_and(|int| ints.remove(int as u64)),
            Encoding::Mixed(mixed) => match parse_id(member) {
                Some(id) => mixed.ids.remove(id),
                None => mixed.text.remove(member),
            },
        };
        if removed && self.is_empty() {
            *self = Self::new();
        }
        removed
    }

    /// Starts loading a member into the cache, ahead of its use.
    #[inline]
    pub fn prefetch(&self, member: &[u8]) -> Option<Probe<'_>> {
        match &self.0 {
            Encoding::Ints(ints) => ints.prefetch(),
            Encoding::Mixed(mixed) => match parse_id(member) {
                Some(id) => mixed.ids.prefetch(id),
                None => return Some(Probe::bucket(mixed.text.locate(member))),
            },
        }
        None
    }

    /// The members; in numeric order while [compact](Self::is_compact).
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Member<'_>> {
        static NO_TEXT: LazyLock<Map<0>> = LazyLock::new(Map::default);
        let (ints, mut ids, text) = match &self.0 {
            Encoding::Ints(ints) => (Some(ints), None, &*NO_TEXT),
            Encoding::Mixed(mixed) => (None, Some(mixed.ids.iter()), &mixed.text),
        };
        let (len, negatives) = ints.map_or((0, 0), |ints| (ints.len(), ints.rank(1 << 63)));
        let mut indexes = (negatives..len).chain(0..negatives);
        let numbers = std::iter::from_fn(move || match &mut ids {
            Some(ids) => ids.next(),
            None => ints?.get(indexes.next()?),
        });
        numbers.map(Member::int).chain(text.iter().map(|(member, _)| Member::text(member)))
    }

    /// One step of a [scan](super#scanning). No member comes twice, unless it
    /// was removed and added again.
    pub fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8])) -> u64 {
        let Encoding::Mixed(mixed) = &self.0 else {
            self.iter().for_each(|member| visit(&member));
            return 0;
        };
        let mut count = if self.len() <= SMALL_LEN_MAX { usize::MAX } else { count.max(1) };
        for id in mixed.ids.iter_from(cursor) {
            if count == 0 {
                return id;
            }
            visit(&Member::int(id));
            count -= 1;
        }
        match mixed.text.scan(cursor.saturating_sub(TEXT_CURSOR), count, |text, _| visit(text)) {
            0 => 0,
            next => TEXT_CURSOR + next,
        }
    }

    /// A member chosen at random.
    pub fn random(&self) -> Option<Member<'_>> {
        let index = fastrand::choice(0..self.len())?;
        match &self.0 {
            Encoding::Ints(ints) => ints.get(index).map(Member::int),
            Encoding::Mixed(mixed) if index < mixed.text.len() => {
                mixed.text.random().map(|(member, _)| Member::text(member))
            }
            Encoding::Mixed(mixed) => {
                mixed.ids.select((index - mixed.text.len()) as u64).map(Member::int)
            }
        }
    }

    /// That of the members that are not ids, if a scan at `cursor` has come to those.
    pub(crate) fn arrangement(&self, cursor: u64) -> Option<Arrangement> {
        let Encoding::Mixed(mixed) = &self.0 else { return None };
        mixed.text.arrangement().filter(|_| cursor >= TEXT_CURSOR)
    }

    pub(crate) fn arrange(&mut self, arrangement: Arrangement) {
        if let Encoding::Mixed(mixed) = &mut self.0 {
            mixed.text.arrange(arrangement);
        }
    }

    /// The members that are in both sets.
    pub fn intersection<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Member<'a>> {
        let (few, many) = if self.len() <= other.len() { (self, other) } else { (other, self) };
        few.iter().filter(|member| many.contains(member))
    }

    /// The members that are not in `other`.
    pub fn difference<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Member<'a>> {
        self.iter().filter(|member| !other.contains(member))
    }

    /// The members that are in either set, once each.
    pub fn union<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Member<'a>> {
        self.iter().chain(other.difference(self))
    }

    /// The members that are in just one of the sets.
    pub fn symmetric_difference<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Member<'a>> {
        self.difference(other).chain(other.difference(self))
    }

    /// Whether every member is in `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.len() <= other.len() && self.difference(other).next().is_none()
    }
}

impl Mixed {
    #[inline]
    fn insert(&mut self, member: &[u8]) -> bool {
        match parse_id(member) {
            Some(id) => self.ids.insert(id),
            None => self.text.insert(member, &[]),
        }
    }
}

/// A member of a [`Set`], which dereferences to its bytes.
#[derive(Clone, Copy)]
pub struct Member<'a>(Spelling<'a>);

#[derive(Clone, Copy)]
enum Spelling<'a> {
    Borrowed(&'a [u8]),
    Digits(u8, [u8; DECIMAL_LEN_MAX]),
}

impl<'a> Member<'a> {
    #[inline]
    fn text(member: &'a [u8]) -> Self {
        Self(Spelling::Borrowed(member))
    }

    fn int(int: u64) -> Self {
        let (mut buffer, mut digits) = (itoa::Buffer::new(), [0; DECIMAL_LEN_MAX]);
        let text = buffer.format(int as i64).as_bytes();
        digits[..text.len()].copy_from_slice(text);
        Self(Spelling::Digits(text.len() as u8, digits))
    }
}

impl Deref for Member<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Spelling::Borrowed(bytes) => bytes,
            Spelling::Digits(len, digits) => &digits[..usize::from(*len)],
        }
    }
}

impl AsRef<[u8]> for Member<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Member<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Quoted(self).fmt(f)
    }
}

impl Default for Set {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Set {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl PartialEq for Set {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.is_subset(other)
    }
}

impl Eq for Set {}

impl<M: AsRef<[u8]>> Extend<M> for Set {
    fn extend<I: IntoIterator<Item = M>>(&mut self, members: I) {
        for member in members {
            self.insert(member.as_ref());
        }
    }
}

impl<M: AsRef<[u8]>> FromIterator<M> for Set {
    fn from_iter<I: IntoIterator<Item = M>>(members: I) -> Self {
        let mut set = Self::new();
        set.extend(members);
        set
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident => $members:ident),*) => {$(
        impl $operator for &Set {
            type Output = Set;

            fn $method(self, other: Self) -> Set {
                self.$members(other).collect()
            }
        }
    )*};
}

operators! {
    BitAnd::bitand => intersection,
    BitOr::bitor => union,
    BitXor::bitxor => symmetric_difference,
    Sub::sub => difference
}
