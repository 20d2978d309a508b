//! Live visits: those that a trusted program reports, and those that browsers do.

use std::net::IpAddr;

use kvengine::{Id, Invalid, Name, Op, Pending, Read, Text, Time, Writes};
use serde::{Deserialize, Serialize};

use crate::cell::Cell;
use crate::client::Host;
use crate::config::{Config, Source};
use crate::record::{client_id, record_one};
use crate::{Error, Site, filter, keys};

/// Where browsers' views of further pages count once a day has `new_pages_per_day` of them.
pub const OVERFLOW_PAGE: &str = "/(other)";

/// One view of a page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Visit {
    /// A path or a whole URL.
    pub path: Text,
    /// Whatever the caller knows a person by.
    pub visitor: Id,
    /// Now, if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
}

impl Visit {
    /// A visit that is happening now.
    #[inline]
    pub fn new(path: &str, visitor: &str) -> Result<Self, Invalid> {
        let path = Text::new(path).map_err(|error| error.in_field("path"))?;
        Ok(Self {
            path,
            visitor: Id::new(visitor).map_err(|error| error.in_field("visitor"))?,
            at: None,
        })
    }

    /// The same visit at another time.
    #[inline]
    pub fn at(self, time: Time) -> Self {
        Self { at: Some(time), ..self }
    }
}

/// What became of a visit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Recorded {
    /// False for a robot, for what the site excludes, and for a day past `keep_days`.
    pub counted: bool,
}

/// What a page reports. Anyone can send one, so it has no time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Beacon {
    /// A path or a whole URL. Only the page that it names has to fit in 2,048 bytes.
    pub path: String,
    /// A user's id or a key kept in the browser. Without one, the visitor is a
    /// keyed hash of the address and user agent.
    pub visitor: Option<Id>,
}

/// The request that carried a [`Beacon`]. A missing header is empty.
#[derive(Clone, Debug)]
pub struct Browser {
    /// The other end of the connection.
    pub peer: IpAddr,
    /// The `Origin` header.
    pub origin: String,
    /// Every `X-Forwarded-For` header, joined with commas.
    pub forwarded_for: String,
    /// The `User-Agent` header.
    pub user_agent: String,
}

impl Browser {
    fn client(&self, config: &Config) -> IpAddr {
        let peer = self.peer.to_canonical();
        config.forwarded_client(Host::Address(peer), self.forwarded_for.as_bytes()).unwrap_or(peer)
    }
}

impl Site {
    /// Counts a visit.
    pub fn visit(&self, visit: Visit) -> Result<Recorded, Error> {
        self.submit_visit(visit).wait()
    }

    /// Counts many visits with one sync, and gives the result of each.
    pub fn visit_all(
        &self,
        visits: impl IntoIterator<Item = Visit>,
    ) -> Vec<Result<Recorded, Error>> {
        let submitted: Vec<_> = visits.into_iter().map(|visit| self.submit_visit(visit)).collect();
        submitted.into_iter().map(Pending::wait).collect()
    }

    /// Starts [`visit`](Self::visit) without waiting for the disk.
    #[inline]
    pub fn submit_visit(&self, visit: Visit) -> Pending<Recorded, Error> {
        self.db.submit(
            &self.partition,
            RecordVisit { site: self.name.clone(), visit, now: self.db.now() },
        )
    }

    /// Counts what a browser reports, if it comes from one of the site's `origins`.
    pub fn collect(&self, beacon: Beacon, browser: Browser) -> Result<Recorded, Error> {
        self.submit_collect(beacon, browser).wait()
    }

    /// Starts [`collect`](Self::collect) without waiting for the disk.
    pub fn submit_collect(&self, beacon: Beacon, browser: Browser) -> Pending<Recorded, Error> {
        let (now, is_robot) = (self.db.now(), filter::is_robot(browser.user_agent.as_bytes()));
        self.transact(move |config, read, writes| {
            if !config.allows_origin(&browser.origin) {
                return Err(Error::ForeignOrigin { origin: browser.origin.clone() });
            }
            config.admit(Source::Live)?;
            let (page, client) =
                (config.page(beacon.path.as_bytes())?, Host::Address(browser.client(config)));
            if is_robot || client.is_in(&config.excluded_addresses) || config.excludes(&page) {
                return Ok(Recorded { counted: false });
            }
            let (settings, day) = (config.settings(), config.calendar.day(now));
            let is_full = read.hash_len(&keys::pages(day)) >= settings.new_pages_per_day.into();
            let is_new = Cell::new(settings.method, day, &page).row(read).views == 0;
            let page = if is_full && is_new { OVERFLOW_PAGE.as_bytes() } else { &page };
            let anonymous = client_id(
                config.stored.secret.agent(browser.user_agent.as_bytes()).visitor(client),
            );
            let visitor = beacon.visitor.as_ref().map_or(&anonymous[..], |id| id.as_bytes());
            record_one(read, writes, config, (day, page, visitor));
            Ok(Recorded { counted: true })
        })
    }

    /// The address of a browser behind the site's trusted proxies, by which to limit its rate.
    pub fn client_address(&self, browser: Browser) -> Pending<IpAddr, Error> {
        self.transact(move |config, _, _| Ok(browser.client(config)))
    }
}

struct RecordVisit {
    site: Name,
    visit: Visit,
    now: Time,
}

impl Op for RecordVisit {
    type Out = Recorded;
    type Error = Error;

    #[inline]
    fn run(&self, read: &dyn Read, writes: &mut Writes) -> Result<Recorded, Error> {
        let config = Config::read(read, &self.site)?;
        let day = config.calendar.day(Time::of_event(self.visit.at, self.now, "at")?);
        let page = config.page(self.visit.path.as_bytes())?;
        config.admit(Source::Live)?;
        if config.excludes(&page) || day < config.first_kept(self.now) {
            return Ok(Recorded { counted: false });
        }
        record_one(read, writes, config, (day, &page, self.visit.visitor.as_bytes()));
        Ok(Recorded { counted: true })
    }
}
