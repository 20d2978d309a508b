//! Redis's string form of a HyperLogLog.
//!
//! The header is `HYLL`, an encoding byte, three unused bytes, and a cached
//! count whose top bit marks it as stale. A dense body is the registers at six bits
//! each, lowest bits first. A sparse body is a sequence of runs that covers every
//! register:
//!
//! | Bits | Run |
//! | --- | --- |
//! | `00nnnnnn` | n + 1 zeros |
//! | `01nnnnnn nnnnnnnn` | n + 1 zeros |
//! | `1rrrrrnn` | n + 1 registers of rank r + 1 |

use super::dense::Dense;
use super::{Encoding, Hll, RANK_MAX, REGISTERS};

const HEADER_LEN: usize = 16;
const DENSE_LEN: usize = REGISTERS * 6 / 8;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
/// Redis's default for `hll-sparse-max-bytes`.
const SPARSE_BYTES_MAX: usize = 3000;
const SPARSE_RANK_MAX: u8 = 32;

/// Why bytes could not be read as a HyperLogLog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidHll {
    /// The header or the length is wrong; Redis answers `WRONGTYPE`.
    #[error("the value is not a HyperLogLog")]
    NotHll,
    /// The header is right but the registers are not; Redis answers `INVALIDOBJ`.
    #[error("the HyperLogLog's registers are corrupt; restore it from a backup")]
    Corrupt,
}

fn header(encoding: u8) -> Vec<u8> {
    [*b"HYLL", [encoding, 0, 0, 0], [0; 4], [0, 0, 0, 0x80]].concat()
}

#[inline]
fn pack([a, b, c, d]: [u8; 4]) -> [u8; 3] {
    [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2]
}

#[inline]
fn unpack(&[a, b, c]: &[u8; 3]) -> [u8; 4] {
    [a & 63, (a >> 6 | b << 2) & 63, (b >> 4 | c << 4) & 63, c >> 2]
}

fn push_zeros(bytes: &mut Vec<u8>, run: usize) {
    match run {
        0 => {}
        1..=64 => bytes.push(run as u8 - 1),
        _ => bytes.extend((0x4000 | (run as u16 - 1)).to_be_bytes()),
    }
}

impl Hll {
    /// The string that Redis would hold, with its cached count marked stale.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.to_sparse_bytes().unwrap_or_else(|| {
            let body: Vec<_> = self.clone().dense_mut().fours().map(pack).collect();
            [&header(DENSE), body.as_flattened()].concat()
        })
    }

    fn to_sparse_bytes(&self) -> Option<Vec<u8>> {
        let (mut bytes, mut covered) = (header(SPARSE), 0);
        for (index, rank) in self.registers() {
            if rank > SPARSE_RANK_MAX || bytes.len() > SPARSE_BYTES_MAX {
                return None;
            }
            let (zeros, run) = (usize::from(index) - covered, 0x80 | (rank - 1) << 2);
            push_zeros(&mut bytes, zeros);
            match bytes.last_mut() {
                Some(last) if zeros == 0 && covered > 0 && (run..run + 3).contains(last) => {
                    *last += 1;
                }
                _ => bytes.push(run),
            }
            covered = usize::from(index) + 1;
        }
        push_zeros(&mut bytes, REGISTERS - covered);
        (bytes.len() <= SPARSE_BYTES_MAX).then_some(bytes)
    }

    /// Reads Redis's string, in either encoding. Its cached count is not trusted.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, InvalidHll> {
        match bytes.split_first_chunk::<HEADER_LEN>() {
            Some(([b'H', b'Y', b'L', b'L', SPARSE, ..], body)) => {
                Self::from_runs(body).ok_or(InvalidHll::Corrupt)
            }
            Some(([b'H', b'Y', b'L', b'L', DENSE, ..], body)) => {
                let body: &[u8; DENSE_LEN] = body.try_into().or(Err(InvalidHll::NotHll))?;
                let fours = body.as_chunks().0.iter().map(unpack);
                if fours.clone().flatten().fold(0, u8::max) > RANK_MAX {
                    return Err(InvalidHll::Corrupt);
                }
                Ok(Self(Encoding::Dense(Box::new(Dense::from_fours(fours)))))
            }
            _ => Err(InvalidHll::NotHll),
        }
    }

    fn from_runs(body: &[u8]) -> Option<Self> {
        let (mut hll, mut covered, mut bytes) = (Self::new(), 0, body.iter());
        while let Some(&byte) = bytes.next() {
            let (rank, run) = match byte >> 6 {
                0 => (0, usize::from(byte)),
                1 => (0, usize::from(byte & 63) << 8 | usize::from(*bytes.next()?)),
                _ => ((byte >> 2 & 31) + 1, usize::from(byte & 3)),
            };
            let end = Some(covered + run + 1).filter(|&end| end <= REGISTERS)?;
            if rank > 0 {
                (covered..end).for_each(|index| _ = hll.raise(index as u16, rank));
            }
            covered = end;
        }
        (covered == REGISTERS).then_some(hll)
    }
}
