//! Turns a log's bytes into text, blocks of whole lines, and lines.

use std::io::{self, Read};
use std::ops::Range;
use std::time::{Duration, Instant};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use memchr::{memchr2, memrchr, memrchr2};

use super::block::Block;
use super::format::Columns;

/// Blocks double up to some 20,000 lines: enough to share most lookups of pages, and a few
/// milliseconds under the lock.
const BLOCK_BYTES_MAX: usize = 4 << 20;
const BLOCK_BYTES_MIN: usize = 256 << 10;
/// The rest of a longer line is dropped.
const LINE_BYTES_MAX: usize = 16 << 20;
/// How long lines that trickle in are held back to fill a block.
const PATIENCE: Duration = Duration::from_millis(250);
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Decompresses gzip, and follows a byte order mark. Other bytes pass as they are.
pub(super) fn decode<'a>(mut log: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    log.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
    let is_gzip = start == GZIP_MAGIC;
    let log = io::Cursor::new(start).chain(log);
    let plain: Box<dyn Read> =
        if is_gzip { Box::new(MultiGzDecoder::new(log)) } else { Box::new(log) };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain)))
}

/// Cuts a log into blocks that end with a line end, all but the last.
pub(super) struct Blocks<'a> {
    text: Box<dyn Read + 'a>,
    /// What followed the last block's last line end.
    carried: Vec<u8>,
    block_bytes: usize,
    columns: Option<Columns>,
    /// How the text ended, once it has.
    end: Option<io::Result<()>>,
}

impl<'a> Blocks<'a> {
    pub fn open(log: impl Read + 'a) -> io::Result<Self> {
        let (text, block_bytes) = (decode(log)?, BLOCK_BYTES_MIN);
        Ok(Self { text, carried: Vec::new(), block_bytes, columns: None, end: None })
    }

    /// Puts the next lines in `block`, or says that there are none. The whole
    /// lines before a failure to read come before the failure.
    pub fn fill(&mut self, block: &mut Block) -> io::Result<bool> {
        if let Some(end) = self.end.take() {
            return end.map(|()| false);
        }
        let (buffer, started) = (&mut block.buffer, Instant::now());
        let mut len = self.carried.len();
        buffer.resize(len + self.block_bytes, 0);
        self.block_bytes = BLOCK_BYTES_MAX.min(2 * self.block_bytes);
        buffer[..len].copy_from_slice(&self.carried);
        let mut whole = 0;
        while whole == 0 || (len < buffer.len() && started.elapsed() < PATIENCE) {
            if len == buffer.len() {
                len = len.min(LINE_BYTES_MAX);
                buffer.resize(len + BLOCK_BYTES_MAX, 0);
            }
            match self.text.read(&mut buffer[len..]) {
                Ok(0) => (whole, self.end) = (len, Some(Ok(()))),
                Ok(count) => {
                    whole = last_line_end(&buffer[..len + count], len.saturating_sub(1))
                        .unwrap_or(whole);
                    len += count;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.end = Some(Err(error)),
            }
            if self.end.is_some() {
                break;
            }
        }
        self.carried.clear();
        self.carried.extend_from_slice(&buffer[whole..len]);
        block.len = whole;
        block.columns.clone_from(&self.columns);
        self.columns = Columns::last_in(block.text()).or(self.columns.take());
        Ok(true)
    }
}

/// Just past the last line end from `from` on. A final CR may yet be half of a CRLF.
fn last_line_end(text: &[u8], from: usize) -> Option<usize> {
    let text = &text[from..];
    let at = memrchr(b'\n', text).or_else(|| memrchr2(b'\n', b'\r', &text[..text.len() - 1]))?;
    Some(from + at + 1)
}

/// A line of a block.
pub(super) struct RawLine {
    /// Without its line end, surrounding blanks or byte order mark; empty for a blank line.
    pub span: Range<usize>,
    pub has_end: bool,
}

pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = RawLine> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let len = memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        let mut line = rest[..len].trim_ascii_end();
        let end = start + line.len();
        // Joined files have marks within them, and truncating an open log leaves zeros.
        while let [0xef, 0xbb, 0xbf, tail @ ..] | [0 | b' ' | b'\t', tail @ ..] = line {
            line = tail;
        }
        start += len + if rest[len..].starts_with(b"\r\n") { 2 } else { 1 };
        Some(RawLine { span: end - line.len()..end, has_end: len < rest.len() })
    })
}
