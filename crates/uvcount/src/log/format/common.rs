//! The common and combined formats of Apache and nginx:
//!
//! ```text
//! [vhost] client ident user [time] "request" status bytes ["referer" "agent" ["forwarded"] …]
//! ```

use super::time::{COMMON_LEN, Stamp, StampReader};
use super::{BAD_TIME, Entry, Field, Reason, UNCLOSED_QUOTE, find, status, word};
use crate::client::{address, hops};

#[inline(always)]
pub(super) fn parse<'a>(line: &'a [u8], stamps: &mut StampReader) -> Result<Entry<'a>, Reason> {
    let (before, stamp, rest) = around_time(line, stamps).ok_or(BAD_TIME)?;
    let (forwarded, peer) = client(before).ok_or("has no client address")?;
    let mut entry =
        Entry { peer: peer.into(), forwarded: forwarded.into(), stamp, ..Entry::default() };

    let (request, rest) = field(rest.trim_ascii_start())?;
    entry.set_request(request);
    let (code, rest) = word(rest);
    entry.status = status(code)?;
    let (size, mut rest) = word(rest);
    if size.is_empty() {
        return Err("ends before the size of the response");
    }
    if rest.starts_with(b"\"") {
        (_, rest) = field(rest)?;
        entry.extent = 1;
    }
    if rest.starts_with(b"\"") {
        let agent;
        (agent, rest) = field(rest)?;
        entry.agent = agent.unescape();
        entry.extent = 2;
    }
    if entry.extent == 2 && !rest.is_empty() {
        let (Field { text: next, .. }, after) = field(rest)?;
        if forwarded.is_empty() && (next == b"-" || hops(next).next_back().flatten().is_some()) {
            (entry.forwarded, rest) = (next.into(), after);
            entry.extent = 3;
        }
    }
    entry.rest = rest;
    let mut quotes = 0;
    while let Some(before) = Field::until_quote(rest) {
        (quotes, rest) = (quotes + 1, &rest[before.text.len() + 1..]);
    }
    if quotes % 2 == 0 { Ok(entry) } else { Err(UNCLOSED_QUOTE) }
}

/// The first bracketed time, with what precedes and follows it.
#[inline(always)]
fn around_time<'a>(
    line: &'a [u8],
    stamps: &mut StampReader,
) -> Option<(&'a [u8], Stamp, &'a [u8])> {
    let mut rest = line;
    loop {
        rest = &rest[find([b'['; 2], rest)? + 1..];
        let close = match rest.get(COMMON_LEN) {
            Some(b']') => Some(COMMON_LEN),
            _ => find([b']'; 2], &rest[..rest.len().min(2 * COMMON_LEN)]),
        };
        if let Some(close) = close
            && let Some(stamp) = stamps.read(&rest[..close])
        {
            return Some((&line[..line.len() - rest.len() - 1], stamp, &rest[close + 1..]));
        }
    }
}

/// The forwarded addresses, if they stand in front, and the peer.
#[inline(always)]
fn client(before_time: &[u8]) -> Option<(&[u8], &[u8])> {
    let is_word = |text: &&[u8]| text.iter().fold(!text.is_empty(), |is, byte| is & (*byte > b' '));
    if let Some(peer) = before_time.strip_suffix(b" - - ").filter(is_word) {
        return Some((b"", peer));
    }
    // The last two words are ident and user. A virtual host or a syslog header may come first.
    let blanks = before_time.split(u8::is_ascii_whitespace);
    let words: smallvec::SmallVec<[&[u8]; 8]> = blanks.filter(|word| !word.is_empty()).collect();
    let candidates = &words[..words.len().saturating_sub(2)];
    let at = candidates.iter().rposition(|word| address(word).is_some());
    let at = at.or_else(|| words.iter().skip(1).position(|word| *word == b"-")).unwrap_or(0);
    let peer = *words.get(at)?;
    let listed = words[..at].iter().rev().take_while(|word| word.ends_with(b",")).last();
    let offset = |word: &[u8]| word.as_ptr().addr() - before_time.as_ptr().addr();
    Some((listed.map_or(&[], |first| before_time[offset(first)..offset(peer)].trim_ascii()), peer))
}

/// Splits off one field, quoted or not.
#[inline(always)]
fn field(text: &[u8]) -> Result<(Field<'_>, &[u8]), Reason> {
    let Some(inside) = text.strip_prefix(b"\"") else {
        let (word, rest) = word(text);
        return Ok((Field::new(word), rest));
    };
    let field = Field::until_quote(inside).ok_or(UNCLOSED_QUOTE)?;
    match &inside[field.text.len() + 1..] {
        // The quote opens a field of another line, written over the end of this one.
        rest @ [next, ..] if !next.is_ascii_whitespace() && Field::until_quote(rest).is_some() => {
            Err(UNCLOSED_QUOTE)
        }
        rest => Ok((field, rest.trim_ascii_start())),
    }
}
