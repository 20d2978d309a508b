//! Finds the client behind proxies, and makes a visitor of it.
//!
//! Invariant: an address or user agent leaves this module only as a keyed hash.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ipnet::IpNet;
use siphasher::sip128::SipHasher13;

/// One end of a connection.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Host<'a> {
    Address(IpAddr),
    /// As a log gives it: an address, a resolved host name, or whatever an anonymiser left. Most
    /// lines never need to know which.
    Logged(&'a [u8]),
}

impl Host<'_> {
    pub fn address(self) -> Option<IpAddr> {
        match self {
            Self::Address(address) => Some(address),
            // How nginx and Apache name a proxy on the same machine.
            Self::Logged(b"unix:" | b"localhost") => Some(Ipv4Addr::LOCALHOST.into()),
            Self::Logged(text) => address(text),
        }
    }

    #[inline(always)]
    pub fn is_in(self, networks: &[IpNet]) -> bool {
        let is_listed = |address| networks.iter().any(|net| net.contains(&address));
        !networks.is_empty() && self.address().is_some_and(is_listed)
    }

    /// The last forwarded address outside `trusted`, if this host is trusted to
    /// give it. Where every hop is trusted, as on an intranet, the first.
    pub fn forwarded_client(self, forwarded: &[u8], trusted: &[IpNet]) -> Option<IpAddr> {
        let (mut hops, mut client) = (hops(forwarded).rev(), None);
        while let Some(Some(hop)) = hops.next()
            && client.map_or(self, Host::Address).is_in(trusted)
        {
            client = Some(hop);
        }
        client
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
    #[inline(always)]
    pub fn visitor(self, host: Host) -> ClientHash {
        let key = Secret(self.0);
        // IPv4 is hashed as text, of which each address has one made of digits and dots alone.
        let is_plain = |text: &[u8]| {
            text.iter().fold(true, |all, byte| all & matches!(byte, b'.' | b'0'..=b'9'))
        };
        let [hash @ .., _, _, _, _] = match host {
            Host::Logged(text) if is_plain(text) => key.hash(text),
            _ => match (host.address(), host) {
                (Some(IpAddr::V6(address)), _) => key.hash(&address.octets()),
                (Some(address), _) | (None, Host::Address(address)) => {
                    key.hash(address.to_string().as_bytes())
                }
                (None, Host::Logged(name)) => key.hash(&key.hash(name)),
            },
        };
        hash
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_address_is_one_visitor() {
        let agent = Secret([7; 16]).agent(b"Firefox");
        let visitor = |text: &str| agent.visitor(Host::Logged(text.as_bytes()));
        for spelling in ["127.0.0.1", "127.0.0.1:5100", "::ffff:127.0.0.1", "localhost"] {
            assert_eq!(visitor(spelling), agent.visitor(Host::Address([127, 0, 0, 1].into())));
        }
        assert_eq!(visitor("[2001:DB8::1]:443"), visitor("2001:db8:0::1"));
        assert_ne!(visitor("127.0.0.1"), visitor("127.0.0.10"));
    }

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
            let host = Host::Logged(peer.as_bytes());
            let found = host.forwarded_client(forwarded.as_bytes(), &trusted).or(host.address());
            assert_eq!(found, client.parse().ok(), "{peer} {forwarded}");
        }
    }
}
