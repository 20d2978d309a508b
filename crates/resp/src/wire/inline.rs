//! Requests typed as one line, with the quoting that `redis-cli` has.

pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Whether the line opens an HTTP request, as any web page can make a browser send.
pub fn is_http(line: &[u8]) -> bool {
    let mut words = words(line);
    let first = words.next().unwrap_or_default();
    let is_target =
        |word: &[u8]| word.starts_with(b"/") || word.starts_with(b"http") || word == b"*";
    first.eq_ignore_ascii_case(b"POST")
        || first.eq_ignore_ascii_case(b"Host:")
        || (words.next().is_some_and(is_target)
            && words.next().is_some_and(|word| word.starts_with(b"HTTP/"))
            && words.next().is_none())
}

/// The line's words, or `None` if a quote is left open or runs into the next word.
pub fn unquote(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (mut words, mut rest) = (Vec::new(), line.trim_ascii_start());
    while !rest.is_empty() {
        let ends_bare = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b'"' | b'\'');
        let bare = rest.iter().position(ends_bare).unwrap_or(rest.len());
        let mut word = rest[..bare].to_vec();
        rest = &rest[bare..];
        if let [quote @ (b'"' | b'\''), inside @ ..] = rest {
            rest = read_quoted(*quote, inside, &mut word)?;
            if rest.first().is_some_and(|byte| !byte.is_ascii_whitespace()) {
                return None;
            }
        }
        words.push(word);
        rest = rest.trim_ascii_start();
    }
    Some(words)
}

/// Reads up to the closing quote, and gives what follows it.
fn read_quoted<'a>(quote: u8, mut rest: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    let hex = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    loop {
        let (byte, len) = match (quote, rest) {
            (_, []) => return None,
            (b'"', &[b'\\', b'x', high, low, ..]) if hex(high).and(hex(low)).is_some() => {
                (hex(high)? << 4 | hex(low)?, 4)
            }
            (b'"', [b'\\', b'n', ..]) => (b'\n', 2),
            (b'"', [b'\\', b'r', ..]) => (b'\r', 2),
            (b'"', [b'\\', b't', ..]) => (b'\t', 2),
            (b'"', [b'\\', b'b', ..]) => (8, 2),
            (b'"', [b'\\', b'a', ..]) => (7, 2),
            (b'"', &[b'\\', escaped, ..]) | (b'\'', &[b'\\', escaped @ b'\'', ..]) => (escaped, 2),
            (_, [byte, after @ ..]) if *byte == quote => return Some(after),
            (_, &[byte, ..]) => (byte, 1),
        };
        word.push(byte);
        rest = &rest[len..];
    }
}
