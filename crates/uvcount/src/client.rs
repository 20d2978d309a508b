//! Finds the client behind proxies, and makes a visitor of it.
//!
//! Invariant: an address or user agent leaves this module only as a keyed hash.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ipnet::IpNet;
use siphasher::sip128::SipHasher13;

/// One end of a connection, as a log or header gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Host<'a> {
    Address(IpAddr),
    /// A resolved host name, or whatever an anonymiser left.
    Name(&'a [u8]),
}

impl<'a> Host<'a> {
    pub fn parse(text: &'a [u8]) -> Self {
        match address(text) {
            Some(address) => Self::Address(address),
            // How nginx and Apache name a proxy on the same machine.
            None if text == b"unix:" || text == b"localhost" => {
                Self::Address(Ipv4Addr::LOCALHOST.into())
            }
            None => Self::Name(text),
        }
    }

    pub fn is_in(self, networks: &[IpNet]) -> bool {
        matches!(self, Self::Address(address) if networks.iter().any(|net| net.contains(&address)))
    }

    /// The last forwarded address outside `trusted`, if this host is trusted to
    /// give it. Where every hop is trusted, as on an intranet, the first.
    pub fn client(mut self, forwarded: &[u8], trusted: &[IpNet]) -> Self {
        let mut hops = hops(forwarded).rev();
        while let Some(Some(hop)) = hops.next()
            && self.is_in(trusted)
        {
            self = Self::Address(hop);
        }
        self
    }
}

/// The entries of an `X-Forwarded-For` or `Forwarded` header; none for one that is no address.
pub(crate) fn hops(forwarded: &[u8]) -> impl DoubleEndedIterator<Item = Option<IpAddr>> {
    let entries = forwarded.split(|&byte| byte == b',').filter(|entry| !entry.is_empty());
    entries.map(|entry| {
        entry.split(|&byte| byte == b';').find_map(|part| {
            let part = part.trim_ascii();
            match part.split_at_checked(4) {
                Some((name, value)) if name.eq_ignore_ascii_case(b"for=") => {
                    address(value.split(|&byte| byte == b'"').find(|text| !text.is_empty())?)
                }
                _ => address(part),
            }
        })
    })
}

/// Reads an address with or without a port. IPv4 within IPv6 is IPv4.
pub(crate) fn address(text: &[u8]) -> Option<IpAddr> {
    if text.len() < 2 {
        return None;
    }
    let text = str::from_utf8(text).ok()?;
    let address = text.parse().ok().or_else(|| {
        let with_port = text.parse().ok().map(|socket: SocketAddr| socket.ip());
        with_port.or_else(|| text.trim_matches(['[', ']']).split('%').next()?.parse().ok())
    });
    address.map(|address: IpAddr| address.to_canonical())
}

/// A site's secret key for hashing.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Secret(pub [u8; 16]);

/// What stands for a user agent of any length.
#[derive(Clone, Copy)]
pub(crate) struct AgentHash([u8; 16]);

/// What stands for an address and user agent: 96 bits, so that among a billion
/// visitors the chance that any two share one is below one in 10¹¹.
pub(crate) type ClientHash = [u8; 12];

impl Secret {
    pub fn hash(&self, bytes: &[u8]) -> [u8; 16] {
        SipHasher13::new_with_key(&self.0).hash(bytes).as_bytes()
    }

    pub fn agent(&self, agent: &[u8]) -> AgentHash {
        AgentHash(self.hash(if agent == b"-" { b"" } else { agent }))
    }
}

impl AgentHash {
    /// The agent's hash, which is secret too, is the key under which the host is hashed.
    pub fn visitor(self, host: Host) -> ClientHash {
        let key = Secret(self.0);
        let [hash @ .., _, _, _, _] = match host {
            Host::Address(IpAddr::V4(address)) => key.hash(&address.octets()),
            Host::Address(IpAddr::V6(address)) => key.hash(&address.octets()),
            Host::Name(name) => key.hash(&key.hash(name)),
        };
        hash
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_proxy_is_believed() {
        let trusted = ["10.0.0.0/8".parse().unwrap()];
        for (peer, forwarded, client) in [
            ("10.0.0.1", "203.0.113.5, 192.0.2.2, 10.0.0.7", "192.0.2.2"),
            ("192.0.2.1", "203.0.113.5", "192.0.2.1"),
            ("10.0.0.1", "-", "10.0.0.1"),
            ("10.0.0.1", "10.1.1.1,10.0.0.7", "10.1.1.1"),
            ("10.0.0.1", "192.0.2.2, unknown", "10.0.0.1"),
            ("::ffff:10.0.0.1", "192.0.2.2:5100", "192.0.2.2"),
            ("10.0.0.1", "proto=https;For=\"[2001:DB8::1]:443\"", "2001:db8::1"),
        ] {
            let found = Host::parse(peer.as_bytes()).client(forwarded.as_bytes(), &trusted);
            assert_eq!(found, Host::Address(client.parse().unwrap()), "{peer} {forwarded}");
        }
    }
}
