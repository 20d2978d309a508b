//! Redis's patterns: `*`, `?`, `[a-c]`, `[^a]` and `\`.
//!
//! Only the last `*` is ever gone back to, so no pattern takes exponential time.

/// As in Redis, a pattern with more runs of `*` before its end matches nothing.
const STARS_MAX: usize = 1000;

pub fn matches(mut pattern: &[u8], mut text: &[u8]) -> bool {
    let mut retry: Option<(&[u8], &[u8])> = None;
    let mut stars = 0;
    loop {
        if let [b'*', rest @ ..] = pattern {
            if rest.is_empty() {
                return true;
            }
            stars += usize::from(!rest.starts_with(b"*"));
            if stars > STARS_MAX {
                return false;
            }
            (pattern, retry) = (rest, Some((rest, text)));
            continue;
        }
        let Some((&byte, text_after)) = text.split_first() else { return pattern.is_empty() };
        (pattern, text) = match (match_one(pattern, byte), retry) {
            (Some(pattern_after), _) => (pattern_after, text_after),
            (None, Some((after_star, [_, skipped @ ..]))) => *retry.insert((after_star, skipped)),
            (None, _) => return false,
        };
    }
}

/// The rest of the pattern, if its first item accepts `byte`.
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    match pattern {
        [] => None,
        [b'?', rest @ ..] => Some(rest),
        [b'[', b'^', class @ ..] => match_class(class, byte, false),
        [b'[', class @ ..] => match_class(class, byte, true),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte).then_some(rest),
    }
}

fn match_class(mut class: &[u8], byte: u8, wanted: bool) -> Option<&[u8]> {
    let mut found = false;
    loop {
        let (from, to, rest) = match class {
            [b'\\', literal, rest @ ..] => (literal, literal, rest),
            [b']', rest @ ..] | rest @ [] => return (found == wanted).then_some(rest),
            [from, b'-', to, rest @ ..] => (from, to, rest),
            [literal, rest @ ..] => (literal, literal, rest),
        };
        found |= (from.min(to)..=from.max(to)).contains(&&byte);
        class = rest;
    }
}
