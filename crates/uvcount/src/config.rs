//! A site's stored document, and its settings checked and made ready for use.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use kvengine::{Name, Read, StoreError, Time, Writes};
use serde::{Deserialize, Serialize};

use crate::calendar::Calendar;
use crate::client::{Host, Secret, address};
use crate::{Day, Error, Method, Settings, keys, page};

/// Covers the document and the layout of all the site's keys and rows.
const LAYOUT_VERSION: u8 = 2;
const LIST_LEN_MAX: usize = 1000;
const KEEP_DAYS_MAX: u32 = 100_000;

/// Where visits come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Live,
    Log,
}

/// What is stored about a site, as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    version: u8,
    pub settings: Settings,
    pub secret: Secret,
    pub has_live: bool,
    pub has_logs: bool,
}

impl Stored {
    pub fn new(settings: Settings, secret: Secret) -> Self {
        Self { version: LAYOUT_VERSION, settings, secret, has_live: false, has_logs: false }
    }

    pub fn write(&self, writes: &mut Writes) {
        writes
            .put_document(keys::SITE, &serde_json::to_vec(self).expect("settings are plain data"));
    }
}

/// A site's rules. The store decodes them once for each change.
pub(crate) struct Config {
    pub stored: Stored,
    pub calendar: Calendar,
    pub trusted_proxies: Vec<IpNet>,
    pub excluded_addresses: Vec<IpNet>,
    excluded_paths: Vec<Vec<u8>>,
    origins: Vec<String>,
}

impl Config {
    /// Checks the settings.
    pub fn new(stored: Stored) -> Result<Self, Error> {
        let settings = &stored.settings;
        if settings.keep_days.is_some_and(|days| !(1..=KEEP_DAYS_MAX).contains(&days)) {
            return Err(Error::invalid(
                "keep_days",
                "give 1 to 100,000, or leave it out to keep every day",
            ));
        }
        let (paths, addresses): (Vec<_>, Vec<_>) =
            settings.exclude.iter().partition(|entry| entry.starts_with(['/', '*']));
        let range = "an address, or a range like 10.0.0.0/8";
        let path = "a path that starts with /, an address, or a range like 10.0.0.0/8";
        Ok(Self {
            calendar: Calendar::new(&settings.timezone),
            trusted_proxies: list("trusted_proxies", &settings.trusted_proxies, range, network)?,
            excluded_addresses: list("exclude", &addresses, path, network)?,
            excluded_paths: list("exclude", &paths, "a path of up to 2,048 bytes", pattern)?,
            origins: list(
                "origins",
                &settings.origins,
                "an origin like https://shop.example",
                origin,
            )?,
            stored,
        })
    }

    /// The rules of the site `name`, which must exist.
    #[inline]
    pub fn read<'r>(read: &'r dyn Read, name: &Name) -> Result<&'r Arc<Self>, Error> {
        let document =
            read.document(keys::SITE).ok_or_else(|| Error::NotFound { site: name.clone() })?;
        Ok(document.decoded(|bytes| {
            let stored: Stored =
                serde_json::from_slice(bytes).map_err(StoreError::damaged::<Stored>)?;
            if stored.version != LAYOUT_VERSION {
                return Err(StoreError::damaged::<Stored>(format_args!(
                    "its version is {}",
                    stored.version
                )));
            }
            Self::new(stored).map(Arc::new).map_err(StoreError::damaged::<Stored>)
        })?)
    }

    pub fn settings(&self) -> &Settings {
        &self.stored.settings
    }

    /// Refuses a call that needs to know who came, if the site does not.
    pub fn require_exact(&self) -> Result<(), Error> {
        if self.settings().method == Method::Hll { Err(Error::NotExact) } else { Ok(()) }
    }

    /// Refuses visits of one kind where the site has the other.
    #[inline]
    pub fn admit(&self, source: Source) -> Result<(), Error> {
        match source {
            _ if self.settings().mixed => Ok(()),
            Source::Live if self.stored.has_logs => {
                Err(Error::MixedSources { has: "visits from logs" })
            }
            Source::Log if self.stored.has_live => Err(Error::MixedSources { has: "live visits" }),
            _ => Ok(()),
        }
    }

    /// Notes that the site now has visits from `source`.
    #[inline]
    pub fn note(&self, source: Source, writes: &mut Writes) {
        match source {
            Source::Live if !self.stored.has_live => {
                Stored { has_live: true, ..self.stored.clone() }.write(writes)
            }
            Source::Log if !self.stored.has_logs => {
                Stored { has_logs: true, ..self.stored.clone() }.write(writes)
            }
            _ => {}
        }
    }

    /// The earliest day that `keep_days` lets stay.
    #[inline]
    pub fn first_kept(&self, now: Time) -> Day {
        self.settings()
            .keep_days
            .map_or(Day::MIN, |days| self.calendar.day(now).plus(-(days as i32)))
    }

    /// The page under which `url` counts.
    #[inline(always)]
    pub fn page<'a>(&self, url: &'a [u8]) -> Result<Cow<'a, [u8]>, Error> {
        if url.trim_ascii().is_empty() {
            return Err(Error::invalid(
                "path",
                "is empty; give a path like /docs, or / for the home page",
            ));
        }
        page::normalize(url, &self.settings().query, self.settings().trailing_slash).ok_or_else(
            || Error::invalid("path", "is too long; shorten it to 2,048 bytes or fewer"),
        )
    }

    #[inline]
    pub fn excludes(&self, page: &[u8]) -> bool {
        self.excluded_paths.iter().any(|pattern| covers(pattern, page))
    }

    /// The client behind `peer`, if that is a trusted proxy and names one.
    #[inline(always)]
    pub fn forwarded_client(&self, peer: Host, forwarded: &[u8]) -> Option<IpAddr> {
        (forwarded.len() > 1).then(|| peer.forwarded_client(forwarded, &self.trusted_proxies))?
    }

    pub fn allows_origin(&self, given: &str) -> bool {
        let given = origin(given);
        self.origins.iter().any(|allowed| allowed == "*" || Some(allowed) == given.as_ref())
    }
}

fn list<T>(
    field: &str,
    entries: &[impl AsRef<str>],
    expected: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<Vec<T>, Error> {
    if entries.len() > LIST_LEN_MAX {
        return Err(Error::invalid(
            field,
            "has over 1,000 entries; join some into ranges or patterns",
        ));
    }
    let parse = |entry: &str| {
        parse(entry.trim())
            .ok_or_else(|| Error::invalid(field, format!("{entry:?} is not {expected}")))
    };
    entries.iter().map(|entry| parse(entry.as_ref())).collect()
}

fn network(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| address(text.as_bytes()).map(IpNet::from))
}

fn pattern(text: &str) -> Option<Vec<u8>> {
    let mut pattern = Vec::new();
    page::push_canonical(&mut pattern, text.as_bytes());
    (text.len() <= page::PATH_LEN_MAX).then_some(pattern)
}

/// An origin as browsers send it: in lower case, without a default port.
fn origin(text: &str) -> Option<String> {
    let text = text.strip_suffix('/').unwrap_or(text).to_ascii_lowercase();
    if text == "*" {
        return Some(text);
    }
    let (_, rest) = page::split_origin(text.as_bytes())?;
    let default_port = if text.starts_with("https:") { ":443" } else { ":80" };
    (rest.is_empty() && !text.contains(['*', ' ', '@']))
        .then(|| text.strip_suffix(default_port).unwrap_or(&text).to_owned())
}

/// Whether `page` is what `pattern` names or lies below it. `*` stands for any text.
fn covers(pattern: &[u8], page: &[u8]) -> bool {
    // `/` names the home page rather than the whole site.
    let is_home = pattern == b"/";
    let pattern = if is_home { pattern } else { pattern.strip_suffix(b"/").unwrap_or(pattern) };
    let ends_well = |rest: &[u8]| match rest.first() {
        None | Some(b'?' | b'&') => true,
        Some(next) => *next == b'/' && !is_home,
    };
    let mut pieces = pattern.split(|&byte| byte == b'*');
    let Some(mut rest) = pieces.next().and_then(|first| page.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else { return ends_well(rest) };
    for piece in pieces {
        let Some(at) = memchr::memmem::find(rest, piece) else { return false };
        rest = &rest[at + piece.len()..];
    }
    memchr::memmem::find_iter(rest, last).any(|at| ends_well(&rest[at + last.len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excluded_path_covers_what_lies_below_it_and_no_lookalike() {
        for (pattern, page, covered) in [
            ("/admin", "/admin", true),
            ("/admin", "/admin/users?page=2", true),
            ("/admin/", "/admin?x=1", true),
            ("/admin", "/administrator", false),
            ("/", "/?a=1", true),
            ("/", "/docs", false),
            ("/admin*", "/administrator", true),
            ("/*/draft", "/blog/draft/7", true),
            ("*.php", "/a.phpx", false),
        ] {
            assert_eq!(covers(pattern.as_bytes(), page.as_bytes()), covered, "{pattern} {page}");
        }
    }
}
