//! Turns a URL into the one spelling under which its page is counted.
//!
//! Invariants: a page is UTF-8 without control characters; it starts with `/`,
//! so no spreadsheet reads it as a formula; and normalising it again changes
//! nothing, so a path from a report can be used in a query.

use std::borrow::Cow;

use percent_encoding::{percent_decode, percent_encode_byte};

use crate::settings::{QueryRule, TrailingSlash};

/// The longest path, in bytes.
pub const PATH_LEN_MAX: usize = 2048;

/// Characters whose escaped form means something other than the plain one.
const RESERVED: &[u8] = b"%/?#&=+;";

#[rustfmt::skip]
const TRACKING_PREFIXES: &[&str] = &["utm_", "mtm_", "pk_", "hsa_", "_hs", "__hs", "_ga_", "gad_"];
#[rustfmt::skip]
const TRACKING_NAMES: &[&str] = &[
    "gclid", "gclsrc", "gbraid", "wbraid", "dclid", "srsltid", "_ga", "_gl", "fbclid", "igshid",
    "igsh", "msclkid", "twclid", "ttclid", "yclid", "ysclid", "li_fat_id", "mc_cid", "mc_eid",
    "mkt_tok", "epik", "spm", "_openstat", "vero_id", "rdt_cid", "irclickid",
];
/// These three lists are compared with a name's letters and digits, in lower case.
#[rustfmt::skip]
const SECRET_NAMES: &[&str] = &[
    "code", "key", "pass", "pw", "sig", "sid", "otp", "auth", "mail", "ticket", "nonce",
];
#[rustfmt::skip]
const SECRET_PREFIXES: &[&str] = &["password", "xamz", "xgoog", "saml", "oauth"];
#[rustfmt::skip]
const SECRET_SUFFIXES: &[&str] = &[
    "token", "tokenhash", "secret", "password", "passwd", "pwd", "passcode", "passphrase",
    "signature", "hmac", "jwt", "credential", "credentials", "authorization", "email",
    "emailaddress", "session", "sessionid", "sessid", "sessionkey", "sessionstate", "apikey",
    "accesskey", "accesskeyid", "secretkey", "privatekey", "authkey", "resetkey", "licensekey",
    "activationkey", "authcode", "accesscode", "resetcode", "oobcode", "logincode",
    "activationcode", "authorizationcode", "confirmationcode", "verificationcode",
];

/// The page that `url` names, or none if it is too long. Most URLs are already
/// in normal form, and are borrowed.
#[inline(always)]
pub(crate) fn normalize<'a>(
    url: &'a [u8],
    query: &QueryRule,
    trailing_slash: TrailingSlash,
) -> Option<Cow<'a, [u8]>> {
    let is_plain =
        |&byte: &u8| byte.is_ascii_graphic() && !matches!(byte, b'%' | b'?' | b'#' | b';');
    let page = if url.starts_with(b"/") && url.iter().fold(true, |all, byte| all & is_plain(byte)) {
        Cow::Borrowed(trim_slashes(url, trailing_slash))
    } else {
        Cow::Owned(rewrite(url, query, trailing_slash))
    };
    (url.len().min(page.len()) <= PATH_LEN_MAX).then_some(page)
}

/// A page or request target without its query or fragment.
pub(crate) fn path_of(url: &[u8]) -> &[u8] {
    &url[..memchr::memchr2(b'?', b'#', url).unwrap_or(url.len())]
}

/// Splits an absolute URL into its `scheme://host` and the rest.
pub(crate) fn split_origin(url: &[u8]) -> Option<(&[u8], &[u8])> {
    let scheme_len =
        url.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte))?;
    let rest = url[scheme_len..].strip_prefix(b"://")?;
    let host_len = memchr::memchr3(b'/', b'?', b'#', rest).unwrap_or(rest.len());
    Some(url.split_at(scheme_len + 3 + host_len))
}

fn rewrite(url: &[u8], rule: &QueryRule, trailing_slash: TrailingSlash) -> Vec<u8> {
    let url = url.trim_ascii();
    let url = split_origin(url).map_or(url, |(_, rest)| rest);
    let (url, _fragment) = split_at_byte(url, b'#');
    let (path, query) = split_at_byte(url, b'?');

    let mut page = Vec::with_capacity(url.len() + 1);
    if !path.starts_with(b"/") {
        page.push(b'/');
    }
    // Java servers put the session in the path: `/cart;jsessionid=…`.
    for (index, part) in path.split(|&byte| byte == b';').enumerate() {
        if index == 0 {
            push_canonical(&mut page, part);
        } else if !(part.contains(&b'=') && is_secret(split_at_byte(part, b'=').0)) {
            page.push(b';');
            push_canonical(&mut page, part);
        }
    }
    page.truncate(trim_slashes(&page, trailing_slash).len());

    let mut separator = b'?';
    for parameter in query.split(|&byte| byte == b'&') {
        if !parameter.is_empty() && keeps(rule, parameter) {
            page.push(std::mem::replace(&mut separator, b'&'));
            push_canonical(&mut page, parameter);
        }
    }
    page
}

fn split_at_byte(text: &[u8], byte: u8) -> (&[u8], &[u8]) {
    memchr::memchr(byte, text).map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

fn trim_slashes(mut path: &[u8], rule: TrailingSlash) -> &[u8] {
    while rule == TrailingSlash::Drop && path.len() > 1 && path.ends_with(b"/") {
        path = &path[..path.len() - 1];
    }
    path
}

/// Appends `text` with every escape undone that can be without changing its meaning.
pub(crate) fn push_canonical(page: &mut Vec<u8>, text: &[u8]) {
    let start = page.len();
    let escape = |page: &mut Vec<u8>, byte| page.extend(percent_encode_byte(byte).bytes());
    let mut rest = text;
    while let [first, tail @ ..] = rest {
        let escaped = if *first == b'%' { hex_byte(tail) } else { None };
        let byte = escaped.unwrap_or(*first);
        rest = &tail[if escaped.is_some() { 2 } else { 0 }..];
        if byte <= b' ' || byte == 0x7f || (*first == b'%' && RESERVED.contains(&byte)) {
            escape(page, byte);
        } else {
            page.push(byte);
        }
    }
    if !page[start..].is_ascii() {
        for chunk in page.split_off(start).utf8_chunks() {
            for character in chunk.valid().chars() {
                let mut buffer = [0; 4];
                let bytes = character.encode_utf8(&mut buffer).as_bytes();
                if character.is_control() {
                    bytes.iter().for_each(|&byte| escape(page, byte));
                } else {
                    page.extend_from_slice(bytes);
                }
            }
            chunk.invalid().iter().for_each(|&byte| escape(page, byte));
        }
    }
}

/// The byte spelled by the two hexadecimal digits at the start of `text`.
pub(crate) fn hex_byte(text: &[u8]) -> Option<u8> {
    let digit = |at: usize| char::from(*text.get(at)?).to_digit(16);
    Some((digit(0)? * 16 + digit(1)?) as u8)
}

fn keeps(rule: &QueryRule, parameter: &[u8]) -> bool {
    let name = Cow::from(percent_decode(split_at_byte(parameter, b'=').0));
    match rule {
        QueryRule::Drop => false,
        QueryRule::Only(names) => names.iter().any(|kept| kept.as_bytes() == &*name),
        QueryRule::Keep => !is_tracking(&name) && !is_secret(&name) && !wraps_secret(parameter),
    }
}

fn is_tracking(name: &[u8]) -> bool {
    let starts_with = |prefix: &&str| {
        name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
    };
    TRACKING_PREFIXES.iter().any(starts_with)
        || TRACKING_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
}

fn is_secret(name: &[u8]) -> bool {
    let letters = name.iter().filter(|byte| byte.is_ascii_alphanumeric());
    let name: smallvec::SmallVec<[u8; 32]> = letters.map(u8::to_ascii_lowercase).collect();
    SECRET_NAMES.iter().any(|known| *name == *known.as_bytes())
        || SECRET_PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
        || SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix.as_bytes()))
}

/// Whether the value is a link with a secret of its own: `next=/reset%3Ftoken%3Dabc`.
fn wraps_secret(parameter: &[u8]) -> bool {
    let once = Cow::from(percent_decode(parameter));
    let twice = Cow::from(percent_decode(&once));
    let mut inner = twice.split(|byte| b"?&;#".contains(byte)).skip(1);
    inner.any(|inner| inner.contains(&b'=') && is_secret(split_at_byte(inner, b'=').0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page_with(url: &[u8], query: &QueryRule, slash: TrailingSlash) -> String {
        String::from_utf8(normalize(url, query, slash).unwrap().into_owned()).unwrap()
    }

    #[test]
    fn spellings_of_one_page_agree_and_different_pages_stay_apart() {
        for (url, page) in [
            ("https://ann:pw@shop.example:8443/item?id=1#top", "/item?id=1"),
            ("http://shop.example", "/"),
            ("http://shop.example?a=1", "/?a=1"),
            ("/%E4%b8%AD?q=%E4%B8%AD", "/中?q=中"),
            ("/%7Eann/a b", "/~ann/a%20b"),
            ("/a%2fb?x=1%262", "/a%2Fb?x=1%262"),
            ("/caf%e9/100%", "/caf%E9/100%25"),
            ("/go?to=http://other.example/", "/go?to=http://other.example/"),
            ("/a?", "/a"),
            ("=1+1", "/=1+1"),
        ] {
            assert_eq!(page_with(url.as_bytes(), &QueryRule::Keep, TrailingSlash::Keep), page);
        }
    }

    #[test]
    fn tracking_and_secret_parameters_are_dropped_but_their_lookalikes_kept() {
        for (url, page) in [
            ("/?UTM_Source=a&gclid=b&id=1&fbclid=c", "/?id=1"),
            ("/?reset_token=a&apiKey=b&user%5Bemail%5D=c&%74oken=d&code=e", "/"),
            ("/login?next=%2Freset%3Ftoken%3Dabc&lang=en", "/login?lang=en"),
            ("/cart;jsessionid=12AB?step=2", "/cart?step=2"),
            ("/?zip_code=1&keyword=token&author=b", "/?zip_code=1&keyword=token&author=b"),
        ] {
            assert_eq!(page_with(url.as_bytes(), &QueryRule::Keep, TrailingSlash::Keep), page);
        }
    }

    #[test]
    fn settings_choose_the_parameters_and_the_trailing_slash() {
        let only = QueryRule::Only(vec!["code".into()]);
        assert_eq!(page_with(b"/a/?x=1&code=2", &only, TrailingSlash::Drop), "/a?code=2");
        assert_eq!(page_with(b"/a/?x=1", &QueryRule::Drop, TrailingSlash::Keep), "/a/");
        assert_eq!(page_with(b"/", &QueryRule::Drop, TrailingSlash::Drop), "/");
    }

    proptest::proptest! {
        #[test]
        fn a_page_is_its_own_normal_form(url in "([/?#&=;%+ a2E5\\x01é]|%2[035F]|%C2|%85|token){0,16}") {
            for slash in [TrailingSlash::Keep, TrailingSlash::Drop] {
                let page = page_with(url.as_bytes(), &QueryRule::Keep, slash);
                assert!(page.starts_with('/') && !page.contains(char::is_control));
                assert_eq!(page_with(page.as_bytes(), &QueryRule::Keep, slash), page);
            }
        }
    }
}
