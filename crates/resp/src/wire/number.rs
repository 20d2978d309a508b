//! Integers and doubles, read and written as Redis does.

use std::io::Write;

use rustc_apfloat::{Float, ieee::Double};
use smallvec::SmallVec;

/// A canonical decimal: no plus sign, padding or negative zero.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'0'] => return Some(0),
        [b'-', b'1'..=b'9', ..] => (true, &text[1..]),
        [b'1'..=b'9', ..] => (false, text),
        _ => return None,
    };
    // No number of 19 digits overflows a `u64`.
    if digits.len() > 19 {
        return None;
    }
    let magnitude = digits.iter().try_fold(0, |sum: u64, digit| {
        digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'))
    })?;
    if negative { 0_i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// What C's `strtod` reads, but for NaN. Too large a number is infinite.
pub fn parse_double_loosely(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    let hexadecimal = || {
        let number = with_binary_exponent(text)?.parse::<Double>().ok()?;
        Some(f64::from_bits(number.to_bits() as u64))
    };
    text.parse().ok().or_else(hexadecimal).filter(|number: &f64| !number.is_nan())
}

/// A hexadecimal number with the exponent that C lets it leave out.
pub(super) fn with_binary_exponent(text: &str) -> Option<String> {
    let exponent = if text.contains(['p', 'P']) { "" } else { "p0" };
    text.contains(['x', 'X']).then(|| format!("{text}{exponent}"))
}

/// The same, refusing a number too large or too small to hold.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    if let Some(integer) = parse_integer(text) {
        return Some(integer as f64);
    }
    let number = parse_double_loosely(text)?;
    let mut mantissa = text.iter().take_while(|byte| !b"eEpP".contains(byte));
    let is_lost =
        (number.is_infinite() || number == 0.0) && mantissa.any(|byte| matches!(byte, b'1'..=b'9'));
    (!is_lost).then_some(number)
}

/// The shortest text that reads back as `number`, with an exponent where Redis has one.
#[inline]
pub fn format_double(number: f64) -> SmallVec<[u8; 32]> {
    const WHOLE_MAX: f64 = (i64::MAX / 2) as f64;
    if number.abs() <= WHOLE_MAX && number as i64 as f64 == number {
        return itoa::Buffer::new().format(number as i64).as_bytes().into();
    }
    let mut text = SmallVec::new();
    let _ = write!(text, "{number:e}");
    let Some(e) = text.iter().position(|byte| *byte == b'e') else { return text };
    let digits = text[..e].iter().filter(|byte| byte.is_ascii_digit()).count() as i64;
    let exponent = parse_integer(&text[e + 1..]).unwrap_or(0);
    let last_place = exponent - (digits - 1);
    if (-6..8).contains(&last_place) || (last_place < 0 && exponent.abs() < 4) {
        text.clear();
        let _ = write!(text, "{number}");
    } else if exponent > 0 {
        text.insert(e + 1, b'+');
    }
    text
}
