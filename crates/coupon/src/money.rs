//! Amounts of money: exact decimals outside, whole numbers of the smallest unit inside.

use std::{fmt, str::FromStr};

use kvengine::Invalid;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The most of a currency's smallest unit that one amount may be. A basket's total fits a `u64`.
const MINOR_MAX: u64 = 999_999_999_999_999;
/// No currency has more than 4, but other systems pad with zeros, which are dropped.
const DECIMALS_MAX: usize = 4;

/// An exact amount in major units, written as decimal text such as `"68"` or `"68.00"`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Money {
    digits: u64,
    decimals: u8,
}

impl Money {
    fn scaled(self) -> u128 {
        u128::from(self.digits) * 10u128.pow(DECIMALS_MAX as u32 - u32::from(self.decimals))
    }
}

impl PartialEq for Money {
    fn eq(&self, other: &Self) -> bool {
        self.scaled() == other.scaled()
    }
}

impl Eq for Money {}

impl FromStr for Money {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let all_digits =
            |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        if !all_digits(whole) || !all_digits(fraction) {
            let sign = if text.starts_with('-') { "is negative" } else { "is not an amount" };
            return Err(Invalid::value(format!(
                "{sign}; give digits with at most one point, like \"68.00\""
            )));
        }
        let fraction = fraction.trim_end_matches('0');
        if fraction.len() > DECIMALS_MAX {
            return Err(Invalid::value("has a fraction of the currency's smallest unit; round it"));
        }
        let append = |sum: u64, digit: u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        let digits =
            whole.bytes().chain(fraction.bytes()).try_fold(0, append).ok_or_else(too_large)?;
        Ok(Self { digits, decimals: fraction.len() as u8 })
    }
}

fn too_large() -> Invalid {
    Invalid::value("is too large; an amount has at most 15 digits")
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = 10u64.pow(self.decimals.into());
        match usize::from(self.decimals) {
            0 => write!(f, "{}", self.digits),
            width => write!(f, "{}.{:0width$}", self.digits / unit, self.digits % unit),
        }
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Money {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Decimal;
        impl de::Visitor<'_> for Decimal {
            type Value = Money;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an amount in major units and in quotes, like \"68.00\" (a bare 6800 could be yuan or fen)")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Money, E> {
                text.parse().map_err(E::custom)
            }
        }
        from.deserialize_str(Decimal)
    }
}

/// A whole number of a currency's smallest unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Minor(pub u64);

/// An ISO 4217 currency, such as `CNY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Currency {
    code: [u8; 3],
    decimals: u8,
}

impl Currency {
    /// The amount in `field`, in this currency's smallest unit.
    #[inline]
    pub(crate) fn minor(self, amount: Money, field: &str) -> Result<Minor, Invalid> {
        let Some(shift) = self.decimals.checked_sub(amount.decimals) else {
            let problem = format!(
                "{amount} has a fraction of the smallest unit; {self} has {} decimals",
                self.decimals
            );
            return Err(Invalid::new(field, problem));
        };
        let minor =
            amount.digits.checked_mul(10u64.pow(shift.into())).filter(|minor| *minor <= MINOR_MAX);
        minor.map(Minor).ok_or_else(|| too_large().in_field(field))
    }

    /// The amount with this currency's own number of decimals.
    #[inline]
    pub(crate) fn money(self, minor: Minor) -> Money {
        Money { digits: minor.0, decimals: self.decimals }
    }

    /// Refuses a request that names another currency.
    #[inline]
    pub(crate) fn admit(self, given: Option<Self>) -> Result<(), Invalid> {
        match given {
            Some(given) if given.code != self.code => {
                Err(Invalid::new("currency", format!("is {given}, but must be {self}")))
            }
            _ => Ok(()),
        }
    }

    /// The three letters.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.code).unwrap_or_default()
    }
}

impl FromStr for Currency {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let known = || {
            let code = <[u8; 3]>::try_from(text.as_bytes())
                .ok()?
                .map(|letter| letter.to_ascii_uppercase());
            let decimals =
                iso_currency::Currency::from_code(str::from_utf8(&code).ok()?)?.exponent()?;
            Some(Self { code, decimals: decimals.min(DECIMALS_MAX as u16) as u8 })
        };
        known().ok_or_else(|| {
            Invalid::value("is not a currency; give an ISO 4217 code, like \"CNY\" or \"EUR\"")
        })
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

// Stored with its decimals, so that a later edition of the standard cannot rescale stored amounts.
impl Serialize for Currency {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            to.serialize_str(self.as_str())
        } else {
            (self.code, self.decimals).serialize(to)
        }
    }
}

impl<'de> Deserialize<'de> for Currency {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            return String::deserialize(from)?.parse().map_err(de::Error::custom);
        }
        let (code, decimals): (_, u8) = Deserialize::deserialize(from)?;
        Ok(Self { code, decimals: decimals.min(DECIMALS_MAX as u8) })
    }
}

kvengine::string_schema!(Money, "Decimal text in major units. A bare number is refused.", "68.00");
kvengine::string_schema!(Currency, "An ISO 4217 code.", "CNY");

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(amount: &str, currency: &str) -> Result<String, Invalid> {
        let currency: Currency = currency.parse()?;
        Ok(currency.money(currency.minor(amount.parse()?, "amount")?).to_string())
    }

    #[test]
    fn an_amount_is_shown_with_its_currencys_decimals() {
        assert_eq!(shown("68", "CNY").unwrap(), "68.00");
        assert_eq!(shown("68.000000", "jpy").unwrap(), "68");
        assert_eq!(shown("0.05", "KWD").unwrap(), "0.050");
    }

    #[test]
    fn what_is_not_a_whole_number_of_the_smallest_unit_is_refused() {
        for amount in [
            "67.999",
            "-1",
            "1e3",
            "1,000",
            "",
            ".",
            "1.",
            " 1",
            "10000000000000",
            "99999999999999999999",
        ] {
            assert!(shown(amount, "CNY").is_err(), "{amount}");
        }
        assert!(shown("0.5", "JPY").is_err());
        assert!(shown("1", "RMB").is_err());
        assert!(serde_json::from_str::<Money>("6800").unwrap_err().to_string().contains("quotes"));
    }
}
