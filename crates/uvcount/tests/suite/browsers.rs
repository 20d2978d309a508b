//! What browsers report, which anyone can forge.

use uvcount::{Beacon, Browser};

use crate::{code, pages, site, totals};

const ORIGINS: &str = "origins = ['https://Shop.example:443/']\n";

fn browser(peer: &str, forwarded_for: &str) -> Browser {
    Browser {
        peer: peer.parse().unwrap(),
        origin: "https://shop.example".into(),
        forwarded_for: forwarded_for.into(),
        user_agent: "Mozilla/5.0 Firefox/123.0".into(),
    }
}

fn beacon(path: &str) -> Beacon {
    Beacon { path: path.into(), visitor: None }
}

#[test]
fn only_people_on_the_sites_own_pages_count() {
    let site = site(&format!("{ORIGINS}exclude = ['192.0.2.128/25', '/admin']"));
    let person = browser("192.0.2.1", "");
    for origin in ["", "null", "http://shop.example", "https://shop.example.evil.example"] {
        assert_eq!(
            code(site.collect(beacon("/"), Browser { origin: origin.into(), ..person.clone() })),
            "forbidden"
        );
    }
    let counted = |path, browser| site.collect(beacon(path), browser).unwrap().counted;
    assert!(!counted("/", Browser { user_agent: "Googlebot/2.1".into(), ..person.clone() }));
    assert!(!counted("/", browser("10.0.0.1", "192.0.2.200")));
    assert!(!counted("/admin", person.clone()));
    assert!(counted("/", person));
    assert_eq!(totals(&site), (1, 1));
}

#[test]
fn a_browser_that_keeps_nothing_is_known_by_its_address_behind_trusted_proxies() {
    let site = site(ORIGINS);
    for (peer, forwarded) in [
        ("192.0.2.1", ""),
        ("127.0.0.1", "192.0.2.1"),
        ("192.0.2.1", "192.0.2.9"),
        ("::1", "192.0.2.2"),
    ] {
        site.collect(beacon("/"), browser(peer, forwarded)).unwrap();
    }
    assert_eq!(totals(&site), (2, 4));
    site.collect(Beacon { visitor: Some(7.into()), ..beacon("/") }, browser("192.0.2.1", ""))
        .unwrap();
    assert_eq!(totals(&site), (3, 5));
    assert_eq!(
        site.client_address(browser("::1", "192.0.2.2")).wait().unwrap().to_string(),
        "192.0.2.2"
    );
}

#[test]
fn pages_past_the_days_limit_count_together() {
    let site = site(&format!("{ORIGINS}new_pages_per_day = 2"));
    for path in ["/a", "/b", "/c", "/d", "/e", "/a"] {
        site.collect(beacon(path), browser("192.0.2.1", "")).unwrap();
    }
    assert_eq!(pages(&site), ["/(other) 1/3", "/a 1/2", "/b 1/1"]);
}
