//! The 80-bit arithmetic of `INCRBYFLOAT`, by which 0.1 plus 0.2 is 0.3 as it is in Redis on x86.

use rustc_apfloat::{Float, Round, Status, ieee::X87DoubleExtended};

use super::number::with_binary_exponent;

const TEXT_BYTES_MAX: usize = 5 * 1024 - 1;
const DECIMALS: usize = 17;
/// What to take from the stored exponent to get that of the significand's last bit.
const EXPONENT_BIAS: i32 = 16383 + 63;

#[derive(Clone, Copy)]
pub struct LongDouble(X87DoubleExtended);

impl LongDouble {
    pub const ZERO: Self = Self(X87DoubleExtended::ZERO);

    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok().filter(|text| text.len() <= TEXT_BYTES_MAX)?;
        // The standard library has C's grammar for decimals, which `rustc_apfloat` widens.
        let text = match text.parse::<f64>() {
            Ok(special) if !text.contains(|symbol: char| symbol.is_ascii_digit()) => {
                let infinity = X87DoubleExtended::INFINITY;
                let signed = if special < 0.0 { -infinity } else { infinity };
                return special.is_infinite().then_some(Self(signed));
            }
            Ok(_) => text.to_owned(),
            Err(_) => with_binary_exponent(text)?,
        };
        let parsed = X87DoubleExtended::from_str_r(&text, Round::NearestTiesToEven).ok()?;
        let is_lost = parsed.status.contains(Status::OVERFLOW)
            || (parsed.status.contains(Status::UNDERFLOW) && parsed.value.is_zero());
        (!is_lost && !parsed.value.is_nan()).then_some(Self(parsed.value))
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The sum to 17 decimals, less trailing zeros; `None` unless it is finite.
    pub fn sum_as_text(self, other: Self) -> Option<String> {
        let sum = Some((self.0 + other.0).value).filter(|sum| sum.is_finite())?;
        let bits = sum.to_bits();
        let (significand, exponent) = (bits as u64, (bits >> 64 & 0x7fff) as i32 - EXPONENT_BIAS);
        let digits = match u32::try_from(exponent) {
            Ok(doublings) => whole(significand, doublings),
            Err(_) => fraction(significand, exponent.unsigned_abs()),
        };
        Some(if sum.is_negative() && digits != "0" { format!("-{digits}") } else { digits })
    }
}

fn fraction(significand: u64, halvings: u32) -> String {
    let unit = 10_u128.pow(DECIMALS as u32);
    // This is below 2¹²¹, so more halvings would leave nothing either.
    let (exact, halvings) = (u128::from(significand) * unit, halvings.min(127));
    let to_even = (1 << (halvings - 1)) - 1 + (exact >> halvings & 1);
    let rounded = (exact + to_even) >> halvings;
    let text = format!("{}.{:0DECIMALS$}", rounded / unit, rounded % unit);
    text.trim_end_matches('0').trim_end_matches('.').into()
}

fn whole(significand: u64, mut doublings: u32) -> String {
    const BASE: u128 = 10_u128.pow(19);
    // Groups of 19 digits, lowest first.
    let mut groups = vec![u128::from(significand) % BASE, u128::from(significand) / BASE];
    while doublings > 0 {
        let (step, mut carry) = (doublings.min(60), 0);
        for group in &mut groups {
            let shifted = (*group << step) + carry;
            (*group, carry) = (shifted % BASE, shifted / BASE);
        }
        groups.extend((carry > 0).then_some(carry));
        doublings -= step;
    }
    let text: String = groups.iter().rev().map(|group| format!("{group:019}")).collect();
    text.trim_start_matches('0').into()
}
