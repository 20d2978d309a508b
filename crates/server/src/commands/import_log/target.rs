//! The site that a log goes into, in this process or on a server.

use std::io::Read;

use anyhow::Result;
use kvengine::Name;
use serde_json::{Value, json};
use ureq::SendBody;
use uvcount::{Day, ImportOptions, SeriesQuery, Settings, Site, Summary, Timezone};

use crate::client::{Client, Refusal};

pub enum Target {
    Here(Site),
    Served(Client, Name),
}

fn route(site: &Name, rest: &str) -> String {
    format!("/v1/sites/{site}{rest}")
}

impl Target {
    /// The site's time zone, if the site exists.
    pub fn timezone(&self) -> Result<Option<Timezone>> {
        match self {
            Self::Here(site) => match site.describe() {
                Err(uvcount::Error::NotFound { .. }) => Ok(None),
                described => Ok(Some(described?.settings.timezone)),
            },
            Self::Served(client, site) => match client.json::<Value>("GET", &route(site, ""), ()) {
                Err(error)
                    if error
                        .downcast_ref::<Refusal>()
                        .is_some_and(|refusal| refusal.code == "not_found") =>
                {
                    Ok(None)
                }
                described => Ok(Some(serde_json::from_value(described?["timezone"].take())?)),
            },
        }
    }

    pub fn create(&self, timezone: Timezone) -> Result<()> {
        match self {
            Self::Here(site) => _ = site.create(Settings { timezone, ..Settings::default() })?,
            Self::Served(client, site) => {
                _ = client.send(
                    "PUT",
                    &route(site, ""),
                    json!({"timezone": timezone}).to_string(),
                )?
            }
        }
        Ok(())
    }

    pub fn import(&self, mut log: impl Read, options: &ImportOptions) -> Result<Summary> {
        match self {
            Self::Here(site) => Ok(site.import_log(log, options)?),
            Self::Served(client, site) => {
                let path = route(site, &format!("/logs?{}", serde_html_form::to_string(options)?));
                client.json("POST", &path, SendBody::from_reader(&mut log))
            }
        }
    }

    /// Each day's visitors and views, as the API gives them.
    pub fn days(&self, from: Day, to: Day) -> Result<Value> {
        match self {
            Self::Here(site) => Ok(json!(site.series(SeriesQuery {
                from: Some(from),
                to: Some(to),
                path: None,
                by: None
            })?)),
            Self::Served(client, site) => {
                client.json("GET", &route(site, &format!("/series?from={from}&to={to}")), ())
            }
        }
    }
}
