//! A store's URL. The credentials go into the client's settings, and are never shown.

use std::fmt;

use percent_encoding::percent_decode_str;
use redis::{ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, io::tcp::TcpSettings};

use crate::Error;

/// Where one server listens.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    fn parse(text: &str) -> Option<Self> {
        let info = format!("redis://{text}").into_connection_info().ok()?;
        let ConnectionAddr::Tcp(host, port) = info.addr().clone() else { return None };
        (!text.contains(['?', '#'])).then_some(Self { host, port })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// All that a URL says.
pub struct Address {
    /// Never empty.
    pub seeds: Vec<Endpoint>,
    pub is_cluster: bool,
    uses_tls: bool,
    login: RedisConnectionInfo,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let bad = |problem| Error::Url { problem };
        let (scheme, rest) = url.trim().split_once("://").ok_or(bad("has no scheme"))?;
        let (uses_tls, is_cluster) = match scheme.to_ascii_lowercase().as_str() {
            "redis" => (false, false),
            "rediss" => (true, false),
            "redis+cluster" => (false, true),
            "rediss+cluster" => (true, true),
            _ => return Err(bad("has an unknown scheme")),
        };
        // Split at the last `@`, so that a password may hold `@`, `/` or `#` as typed.
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or((":", rest));
        let (user, password) =
            credentials.split_once(':').ok_or(bad("has no colon before its password"))?;
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));

        let seeds = hosts.split(',').map(|host| Endpoint::parse(host.trim()));
        let seeds: Vec<_> = seeds.collect::<Option<_>>().ok_or(bad("has a bad host or port"))?;
        if seeds.len() > 1 && !is_cluster {
            return Err(bad("names several hosts but no cluster"));
        }

        let decoded = |text| {
            percent_decode_str(text).decode_utf8().map_err(|_| bad("has a `%` not written `%25`"))
        };
        let mut login = RedisConnectionInfo::default().set_skip_set_lib_name();
        if !user.is_empty() {
            login = login.set_username(decoded(user)?);
        }
        if !user.is_empty() || !password.is_empty() {
            login = login.set_password(decoded(password)?);
        }
        if !database.is_empty() {
            let number = database.parse::<u16>().map_err(|_| bad("has a bad database number"))?;
            login = login.set_db(number.into());
        }
        Ok(Self { seeds, is_cluster, uses_tls, login })
    }

    /// What opens connections to one of the store's servers.
    pub fn client(
        &self,
        endpoint: &Endpoint,
        root_certificates: Option<&[u8]>,
    ) -> redis::RedisResult<redis::Client> {
        let info = format!("{}://{endpoint}", self.plain_scheme())
            .into_connection_info()?
            .set_redis_settings(self.login.clone())
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        match root_certificates.filter(|_| self.uses_tls) {
            None => redis::Client::open(info),
            Some(pem) => {
                let roots =
                    redis::TlsCertificates { client_tls: None, root_cert: Some(pem.into()) };
                redis::Client::build_with_tls(info, roots)
            }
        }
    }

    fn plain_scheme(&self) -> &'static str {
        if self.uses_tls { "rediss" } else { "redis" }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seeds: Vec<_> = self.seeds.iter().map(Endpoint::to_string).collect();
        let mode = if self.is_cluster { "+cluster" } else { "" };
        write!(f, "{}{mode}://{}", self.plain_scheme(), seeds.join(","))?;
        match self.login.db() {
            0 => Ok(()),
            database => write!(f, "/{database}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_its_credentials() {
        for (url, shown, user, password) in [
            ("redis://db", "redis://db:6379", None, None),
            (" REDIS://db:1/\n", "redis://db:1", None, None),
            ("rediss://:p%40ss@[::1]:7/3", "rediss://[::1]:7/3", None, Some("p@ss")),
            ("redis://ann:a/b#c@d:e@db", "redis://db:6379", Some("ann"), Some("a/b#c@d:e")),
            ("redis+cluster://u:p@a:1, b:2", "redis+cluster://a:1,b:2", Some("u"), Some("p")),
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!(address.to_string(), shown);
            assert_eq!((address.login.username(), address.login.password()), (user, password));
        }
    }

    #[test]
    fn a_bad_url_is_refused_by_cause_and_never_repeated() {
        for (url, cause) in [
            (":secret@db:6379", "no scheme"),
            ("http://:secret@db", "unknown scheme"),
            ("redis://secret@db", "no colon"),
            ("redis://ann:secret", "bad host or port"),
            ("redis://:secret@", "bad host or port"),
            ("redis://db?password=secret", "bad host or port"),
            ("redis://:secret@a:1,b:2", "several hosts"),
            ("redis://db/secret", "database number"),
            ("redis://:secret%ff@db", "%25"),
        ] {
            let error = Address::parse(url).err().unwrap();
            assert!(error.to_string().contains(cause), "{url}: {error}");
            assert!(!format!("{error} {error:?}").contains("secret"));
        }
    }
}
