//! Stored records: a version byte, then the fields as `bincode` writes them.
//!
//! The bytes have no field names, so any change to a row's fields needs a new version.

use serde::{Deserialize, Serialize};

use super::StoreError;

/// The most that decoding one row may allocate.
const DECODED_BYTES_MAX: usize = 16 << 20;

/// A type that is stored.
pub trait Row: Serialize {
    /// Which layout of the fields this is.
    const VERSION: u8;
}

/// Appends the bytes of `row` to `out`.
#[inline]
pub fn encode_into<T: Row>(row: &T, out: &mut Vec<u8>) {
    out.push(T::VERSION);
    bincode::serde::encode_into_writer(row, Appender(out), bincode::config::standard())
        .expect("a row is plain data, and a Vec takes any amount");
}

/// The bytes of `row`.
pub fn encode<T: Row>(row: &T) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(row, &mut bytes);
    bytes
}

/// Reads a row, which may borrow text from `bytes`.
#[inline]
pub fn decode<'a, T: Row + Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, StoreError> {
    Ok(split(bytes)?.0)
}

/// Reads the first of several rows, and gives the rest of the bytes.
#[inline]
pub fn split<'a, T: Row + Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8]), StoreError> {
    let Some(fields) = bytes.strip_prefix(&[T::VERSION]) else {
        return Err(StoreError::damaged::<T>(format_args!("its version is not {}", T::VERSION)));
    };
    let config = bincode::config::standard().with_limit::<DECODED_BYTES_MAX>();
    let (row, len) = bincode::serde::borrow_decode_from_slice(fields, config)
        .map_err(StoreError::damaged::<T>)?;
    Ok((row, &fields[len..]))
}

/// Reads a number stored as its little-endian bytes without the high zeros.
#[inline]
pub fn decode_number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |high, low| high << 8 | u64::from(*low))
}

/// Lets `bincode` append to a buffer that is reused.
pub(crate) struct Appender<'a>(pub &'a mut Vec<u8>);

impl bincode::enc::write::Writer for Appender<'_> {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> Result<(), bincode::error::EncodeError> {
        super::short::append(self.0, bytes);
        Ok(())
    }
}
