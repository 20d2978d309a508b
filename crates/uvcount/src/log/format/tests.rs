//! One request, as each server writes it.

use super::*;

/// The last line's client, forwarded address, time, target, status and agent.
fn read(format: &str, log: &str) -> Result<String, Reason> {
    let format = format.parse().unwrap();
    let mut parser = Parser::new(&format, None);
    let entry = log.lines().try_fold(None, |_, line| parser.parse(line.as_bytes()))?.unwrap();
    assert!(entry.is_get);
    let [peer, forwarded, target, agent] =
        [&entry.peer, &entry.forwarded, &entry.target, &entry.agent]
            .map(|bytes| String::from_utf8_lossy(bytes));
    Ok(format!("{peer}|{forwarded}|{}|{target}|{}|{agent}", entry.stamp.unix_seconds, entry.status))
}

const TAIL: &str = r#"[02/Jan/2020:05:00:00 +0200] "GET /a?b=1 HTTP/1.1" 200 5 "-" "Fox 1""#;
const DIRECT: &str = "192.0.2.1||1577934000|/a?b=1|200|Fox 1";
const PROXIED: &str = "10.0.0.1|192.0.2.1, 10.0.0.2|1577934000|/a?b=1|200|Fox 1";

#[test]
fn the_client_is_found_whatever_surrounds_it() {
    for front in [
        "192.0.2.1 - -",
        "192.0.2.1 - ann [lee] jr",
        "192.0.2.1 ident ann",
        "shop.example:443 192.0.2.1 - -",
        "198.51.100.7:80 192.0.2.1 - ann lee",
        "Jan  2 05:00:00 web nginx[7]: 192.0.2.1 - -",
    ] {
        assert_eq!(read("auto", &format!("{front} {TAIL}")).unwrap(), DIRECT, "{front}");
    }
    let named = read("auto", &format!("shop.example dsl.example - - {TAIL}")).unwrap();
    assert!(named.starts_with("dsl.example||"));
}

#[test]
fn every_format_gives_the_same_entry() {
    let combined = format!(r#"10.0.0.1 - - {TAIL} "192.0.2.1, 10.0.0.2" rt=0.1"#);
    let pasted = r#"log_format main '$remote_addr - $remote_user [$time_local] "$request" '
        '$status $body_bytes_sent "$http_referer" "$http_user_agent" "$http_x_forwarded_for"';"#;
    for (format, log) in [
        ("auto", &*combined),
        (pasted, &combined),
        (
            "$http_x_forwarded_for $remote_addr $time_local $request ${status} $http_user_agent",
            "192.0.2.1, 10.0.0.2 10.0.0.1 02/Jan/2020:03:00:00 +0000 GET /a?b=1 HTTP/2.0 200 Fox 1",
        ),
        (
            r#"{"t":"$time_iso8601","a":"$remote_addr","f":"$http_x_real_ip","u":"$host$uri","q":"$args","b":"$http_user_agent"}"#,
            r#"{"t":"2020-01-02T04:00:00+01:00","a":"10.0.0.1","f":"192.0.2.1, 10.0.0.2","u":"h.example/a","q":"b=1","b":"Fox 1"}"#,
        ),
        (
            "auto",
            r#"{"ts":1577934000.52,"request":{"remote_ip":"10.0.0.1","client_ip":"10.0.0.1","method":"GET","uri":"/a?b=1","headers":{"User-Agent":["Fox 1"],"X-Forwarded-For":["192.0.2.1, 10.0.0.2"]}},"status":200}"#,
        ),
        (
            "iis",
            "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status X-Forwarded-For\n\
             2020-01-02 03:00:00 10.9.9.9 GET /a b=1 10.0.0.1 Fox+1 200 192.0.2.1,+10.0.0.2",
        ),
        (
            "auto",
            "#Fields: date time x-edge-location c-ip cs-method cs-uri-stem sc-status cs(User-Agent) cs-uri-query x-forwarded-for\n\
             2020-01-02\t03:00:00\tLAX1\t10.0.0.1\tGET\t/a\t200\tFox%201\tb=1\t192.0.2.1,%2010.0.0.2",
        ),
    ] {
        assert_eq!(read(format, log).as_deref(), Ok(PROXIED), "{log}");
    }
}

#[test]
fn escapes_are_undone() {
    let line = r#"192.0.2.1 - - [02/Jan/2020:03:00:00 +0000] "GET /\xE4\xB8\xAD HTTP/1.1" 200 5 "-" "a \"b\x22 \\""#;
    assert_eq!(read("auto", line).unwrap(), r#"192.0.2.1||1577934000|/中|200|a "b" \"#);
}

#[test]
fn a_malformed_line_has_its_reason() {
    let line = format!("192.0.2.1 - - {TAIL}");
    assert_eq!(read("auto", &line[..line.len() - 1]), Err(UNCLOSED_QUOTE));
    assert_eq!(read("auto", &format!("{line} \"-\" 1 \"cut")), Err(UNCLOSED_QUOTE));
    assert_eq!(read("auto", &format!("{}{line}", &line[..line.len() - 3])), Err(UNCLOSED_QUOTE));
    assert_eq!(read("auto", &line.replace("02/Jan", "30/Feb")), Err(BAD_TIME));
    assert_eq!(read("auto", &line.replace(" 200 ", " OK ")), Err(BAD_STATUS));
}

#[test]
fn a_format_that_cannot_work_says_what_it_lacks() {
    let error = "$remote_addr $request".parse::<LogFormat>().unwrap_err();
    assert!(error.to_string().contains("$time_local"), "{error}");
}

proptest::proptest! {
    #[test]
    fn no_damage_to_a_line_makes_a_parser_panic(at in 0..90usize, len in 0..40usize, junk in "[\\[\\]\" \\\\,x-]{0,4}") {
        let mut line = format!(r#"10.0.0.1 - - {TAIL} "192.0.2.1, 10.0.0.2""#);
        line.replace_range(at..(at + len).min(line.len()), &junk);
        for format in ["auto", "$http_x_real_ip $a$b $time_local $request $host$uri"] {
            let format = format.parse().unwrap();
            let columns = Columns::last_in(b"#Fields: date time c-ip a b c cs-uri");
            let _ = Parser::new(&format, columns).parse(line.as_bytes());
        }
    }
}
