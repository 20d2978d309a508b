//! The fields of effects, in `bincode`'s standard encoding.
//!
//! Every write encodes and decodes several short byte strings, which are slow to go through
//! `bincode`'s own calls. So those alone are read and written in place.

use bincode::{BorrowDecode, Encode, config::standard};

use super::{row::Appender, short::append};

/// The most that `bincode` writes as one byte.
const ONE_BYTE_MAX: u8 = 250;

pub(crate) trait Field<'a>: Encode + BorrowDecode<'a, ()> {
    #[inline(always)]
    fn put(self, out: &mut Vec<u8>) {
        put(self, out);
    }

    /// Takes one from the front of `bytes`.
    #[inline(always)]
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        take(bytes)
    }
}

#[inline]
fn put(value: impl Encode, out: &mut Vec<u8>) {
    bincode::encode_into_writer(value, Appender(out), standard()).expect("a Vec takes any amount");
}

/// Every field borrows, so a damaged length allocates nothing.
#[inline]
fn take<'a, T: BorrowDecode<'a, ()>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (value, len) = bincode::borrow_decode_from_slice(bytes, standard()).ok()?;
    *bytes = &bytes[len..];
    Some(value)
}

impl Field<'_> for bool {}
impl Field<'_> for u8 {}
impl Field<'_> for u16 {}
impl Field<'_> for u32 {}
impl Field<'_> for u64 {}
impl Field<'_> for f64 {}
impl Field<'_> for Option<i64> {}

impl<'a> Field<'a> for &'a [u8] {
    #[inline(always)]
    fn put(self, out: &mut Vec<u8>) {
        let Ok(len @ ..=ONE_BYTE_MAX) = u8::try_from(self.len()) else { return put(self, out) };
        out.push(len);
        append(out, self);
    }

    #[inline(always)]
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let [len @ ..=ONE_BYTE_MAX, rest @ ..] = *bytes else { return take(bytes) };
        let field;
        (field, *bytes) = rest.split_at_checked(usize::from(*len))?;
        Some(field)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_strings_are_as_bincode_has_them() {
        for len in (0..20).chain([250, 251, 255, 256, 70_000]) {
            let (field, mut encoded) = (Vec::from_iter((1..=255).cycle().take(len)), Vec::new());
            field.as_slice().put(&mut encoded);
            assert_eq!(encoded, bincode::encode_to_vec(&field, standard()).unwrap());
            assert_eq!(<&[u8]>::take(&mut &encoded[..]), Some(&field[..]));
            assert_eq!(<&[u8]>::take(&mut &encoded[..encoded.len() - 1]), None);
        }
    }
}
