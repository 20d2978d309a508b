//! The names and bytes of the files, as `docs/format.md` gives them.

use std::path::Path;

use bincode::{
    Decode, Encode,
    config::{legacy as fixed_width, standard},
};

use super::OpenError;
use crate::store::field::Field;

/// The newest version of the file format that this build reads, and the one it writes.
pub const FORMAT_VERSION: u16 = 1;

/// Ends the name of a file that is still being written, and so counts for nothing.
pub const UNFINISHED: &str = ".unfinished";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Log,
    /// A backup is a snapshot too.
    Snapshot,
}

impl Kind {
    fn magic(self) -> [u8; 8] {
        match self {
            Self::Log => *b"TALLYLOG",
            Self::Snapshot => *b"TALLYSNP",
        }
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Log => "log-",
            Self::Snapshot => "snapshot-",
        }
    }

    pub fn file_name(self, sequence: u64) -> String {
        format!("{}{sequence:010}", self.prefix())
    }

    pub fn sequence_of(self, name: &str) -> Option<u64> {
        let sequence = name.strip_prefix(self.prefix())?.parse().ok()?;
        (self.file_name(sequence) == name).then_some(sequence)
    }
}

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct FileHeader {
    magic: [u8; 8],
    version: u16,
    pub sequence: u64,
    /// In a segment, where the one before it ends. In a snapshot, how far the segment of the same
    /// number must reach.
    pub log_offset: u64,
    /// Random, and part of each frame's checksum, so that users' bytes cannot pass for a frame.
    salt: u64,
}

impl FileHeader {
    pub const LEN: usize = 38;

    pub fn new(kind: Kind, sequence: u64, log_offset: u64) -> Self {
        let salt = ahash::RandomState::new().hash_one(sequence);
        Self { magic: kind.magic(), version: FORMAT_VERSION, sequence, log_offset, salt }
    }

    pub fn to_bytes(self) -> [u8; Self::LEN] {
        sealed(self, 0)
    }

    pub fn parse(bytes: &[u8; Self::LEN], kind: Kind, path: &Path) -> Result<Self, OpenError> {
        let found = u16::from_le_bytes([bytes[8], bytes[9]]);
        let is_ours = bytes.starts_with(&kind.magic());
        if is_ours && found > FORMAT_VERSION {
            return Err(OpenError::NewerFormat { path: path.into(), found });
        }
        unsealed(bytes, 0)
            .filter(|_| is_ours)
            .ok_or_else(|| OpenError::Foreign { path: path.into() })
    }

    fn frame_seed(&self, offset: u64) -> u32 {
        crc32fast::hash(&(u128::from(self.salt) << 64 | u128::from(offset)).to_le_bytes())
    }
}

/// Stands before a run of whole records.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct FrameHeader {
    pub payload_len: u64,
    /// How much of the file was known to be synced when this frame was written.
    pub synced: u64,
    payload_checksum: u32,
}

impl FrameHeader {
    pub const LEN: usize = 24;

    /// Starts a frame: room for the header, to which records are appended.
    pub fn blank() -> Vec<u8> {
        vec![0; Self::LEN]
    }

    /// Fills in the header of a `frame` that is to stand at `offset`.
    pub fn seal(frame: &mut [u8], file: &FileHeader, offset: u64, synced: u64) {
        let (room, payload) = frame.split_at_mut(Self::LEN);
        let payload_checksum = crc32fast::hash(payload);
        let header = Self { payload_len: payload.len() as u64, synced, payload_checksum };
        room.copy_from_slice(&sealed::<{ Self::LEN }>(header, file.frame_seed(offset)));
    }

    #[inline]
    pub fn parse(bytes: &[u8; Self::LEN], file: &FileHeader, offset: u64) -> Option<Self> {
        // Spares the checksum on nearly every byte of a search for the next frame.
        let synced = crate::row::decode_number(&bytes[8..16]);
        if !(FileHeader::LEN as u64..=offset).contains(&synced) {
            return None;
        }
        unsealed(bytes, file.frame_seed(offset))
    }

    pub fn matches(&self, payload: &[u8]) -> bool {
        crc32fast::hash(payload) == self.payload_checksum
    }
}

/// One transaction.
#[derive(Clone, Copy, Debug, bincode::BorrowDecode)]
pub struct Record<'a> {
    pub partition: &'a str,
    pub effects: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn append_to(self, frame: &mut Vec<u8>) {
        self.partition.as_bytes().put(frame);
        self.effects.put(frame);
    }

    /// The first record of a frame's payload, and the rest.
    pub fn split(payload: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (record, len) = bincode::borrow_decode_from_slice(payload, standard()).ok()?;
        Some((record, &payload[len..]))
    }
}

fn checksum(fields: &[u8], seed: u32) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(seed);
    hasher.update(fields);
    hasher.finalize().to_le_bytes()
}

/// A header's fields followed by their checksum.
fn sealed<const LEN: usize>(header: impl Encode, seed: u32) -> [u8; LEN] {
    let mut bytes = [0; LEN];
    let (fields, sum) = bytes.split_at_mut(LEN - 4);
    bincode::encode_into_slice(header, fields, fixed_width()).expect("LEN fits the header");
    sum.copy_from_slice(&checksum(fields, seed));
    bytes
}

fn unsealed<T: Decode<()>>(bytes: &[u8], seed: u32) -> Option<T> {
    let (fields, _) =
        bytes.split_last_chunk().filter(|(fields, sum)| checksum(fields, seed) == **sum)?;
    Some(bincode::decode_from_slice(fields, fixed_width()).ok()?.0)
}
