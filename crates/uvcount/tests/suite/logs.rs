//! Importing logs: what counts, and that nothing counts twice.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::{fs, thread};

use flate2::{Compression, write::GzEncoder};
use uvcount::{ImportOptions, Site, Sites, Summary, log_timezone};

use crate::{code, configure, pages, site, totals, visit};

fn line(client: &str, request: &str, status: u16, agent: &str) -> String {
    format!(
        "{client} - - [01/Mar/2024:23:30:00 -0500] \"{request} HTTP/1.1\" {status} 512 \"-\" \"{agent}\"\n"
    )
}

/// One page view by a different visitor for each number.
fn log(numbers: Range<u32>) -> String {
    numbers
        .map(|n| line("192.0.2.1", &format!("GET /{}", n % 7), 200, &format!("Fox/{n}")))
        .collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn summary(site: &Site, log: impl AsRef<[u8]>) -> Summary {
    let summary = site.import_log(log.as_ref(), &ImportOptions::default()).unwrap();
    assert_eq!(
        summary.lines,
        summary.counted + summary.filtered + summary.malformed + summary.already_imported
    );
    summary
}

/// Counted, filtered, malformed and already imported.
fn import(site: &Site, log: impl AsRef<[u8]>) -> [u64; 4] {
    let Summary { counted, filtered, malformed, already_imported, .. } = summary(site, log);
    [counted, filtered, malformed, already_imported]
}

#[test]
fn only_page_views_by_people_count_unless_all_are_asked_for() {
    let text = [
        line("192.0.2.1", "GET /?utm_source=a", 200, "Fox"),
        line("192.0.2.1", "GET /", 304, "Fox"),
        line("192.0.2.1", "GET http://h.example/", 200, &"long ".repeat(300_000)),
        line("192.0.2.2", "GET /a.css?v=1", 200, "Fox"),
        line("192.0.2.2", "GET /", 200, "bingbot"),
        line("192.0.2.2", "GET /", 302, "Fox"),
        line("192.0.2.2", "POST /", 200, "Fox"),
        line("192.0.2.2", "OPTIONS *", 200, "Fox"),
        line("192.0.2.9", "GET /", 200, "Fox"),
        "\nnot a \x1b[31mrequest\n".into(),
    ]
    .concat();
    let views = site("exclude = ['192.0.2.9']");
    let found = summary(&views, &text);
    assert_eq!((found.counted, found.filtered, found.first_day), (3, 6, crate::day("2024-03-02")));
    assert_eq!((found.bad_lines[0].line, &*found.bad_lines[0].text), (11, "not a  [31mrequest"));
    assert_eq!(pages(&views), ["/ 2/3"]);
    let all = site("")
        .import_log(text.as_bytes(), &ImportOptions { all: true, ..ImportOptions::default() })
        .unwrap();
    assert_eq!((all.counted, all.filtered), (8, 1));
}

#[test]
fn a_file_is_known_however_it_is_saved() {
    let (site, text) = (site(""), log(0..20) + &log(19..20));
    assert_eq!(import(&site, &text), [21, 0, 0, 0]);
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        text.replace('\n', " \r\r").into_bytes(),
        text.trim_end().into(),
        [gzip(&text.as_bytes()[..500]), gzip(&text.as_bytes()[500..])].concat(),
        utf16,
    ] {
        assert_eq!(import(&site, saved), [0, 0, 0, 21]);
    }
    assert_eq!(totals(&site), (20, 21));
}

#[test]
fn a_grown_a_shorter_and_a_diverging_copy_count_only_their_new_lines() {
    let site = site("");
    assert_eq!(import(&site, log(0..15_000)), [15_000, 0, 0, 0]);
    assert_eq!(import(&site, log(0..25_000)), [10_000, 0, 0, 15_000]);
    assert_eq!(import(&site, log(0..12_345)), [0, 0, 0, 12_345]);
    let fork = log(0..700) + &log(30_000..30_002);
    assert_eq!(import(&site, &fork), [2, 0, 0, 700]);
    assert_eq!(import(&site, &fork), [0, 0, 0, 702]);
    assert_eq!(totals(&site), (25_002, 25_002));
}

#[test]
fn a_file_imported_at_every_length_counts_each_line_once() {
    let common = log(0..3)
        .lines()
        .map(|line| format!("{}\n", &line[..line.find(" \"-\"").unwrap()]))
        .collect();
    for text in [log(0..3), log(0..3).replace('\n', " \"-\" 0.004\n"), common] {
        let site = site("");
        let first = text.find('\n').unwrap() + 1;
        for len in (first..=text.len()).chain((first..text.len()).rev()) {
            summary(&site, &text[..len]);
        }
        assert_eq!(pages(&site), ["/0 1/1", "/1 1/1", "/2 1/1"], "{text}");
    }
}

#[test]
fn a_last_line_cut_before_its_user_agent_waits() {
    let (site, text) = (site(""), log(0..1).repeat(2));
    let cut = summary(&site, &text[..text.rfind("2 \"-\"").unwrap()]);
    assert_eq!((cut.counted, cut.malformed, cut.unfinished), (1, 1, true));
    assert_eq!(import(&site, &text), [1, 0, 0, 1]);
    assert_eq!(totals(&site), (1, 2));
}

#[test]
fn files_that_share_a_header_are_two_files() {
    let site = site("");
    let file = |client, lines| {
        let row = format!("2024-03-01 10:00:00 {client} GET /a 200\n");
        format!(
            "#Version: 1.0\n#Fields: date time c-ip cs-method cs-uri-stem sc-status\n{}",
            row.repeat(lines)
        )
    };
    assert_eq!(import(&site, file("192.0.2.1", 0)), [0, 2, 0, 0]);
    assert_eq!(import(&site, file("192.0.2.1", 30_000)), [30_000, 2, 0, 0]);
    assert_eq!(import(&site, file("192.0.2.2", 1)), [1, 2, 0, 0]);
    assert_eq!(import(&site, file("192.0.2.2", 1)), [0, 0, 0, 3]);
}

#[test]
fn an_interrupted_import_resumes_after_reopening_and_stores_no_address() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::ConnectionReset.into())
        }
    }
    let dir = tempfile::tempdir().unwrap();
    let open = || Sites::open(dir.path()).unwrap().site("s".parse().unwrap());
    let (site, text) = (open(), log(0..300));
    configure(&site, "").unwrap();
    let upload = text.as_bytes()[..log(0..100).len() + 60].chain(Broken);
    assert_eq!(code(site.import_log(upload, &ImportOptions::default())), "malformed");
    drop(site);
    assert_eq!(import(&open(), &text), [200, 0, 0, 100]);
    assert_eq!(totals(&open()), (300, 300));
    for file in fs::read_dir(dir.path()).unwrap() {
        let bytes = fs::read(file.unwrap().path()).unwrap();
        for private in [&b"192.0.2.1"[..], b"Fox/", &[192, 0, 2, 1]] {
            assert_eq!(memchr::memmem::find(&bytes, private), None);
        }
    }
}

#[test]
fn imports_at_once_share_the_lines_among_them() {
    let (site, text) = (site(""), log(0..24_000));
    let copies = [text.clone(), text.replace('\n', "\r\n"), log(0..17_000)];
    let counted = thread::scope(|scope| {
        copies
            .each_ref()
            .map(|copy| scope.spawn(|| summary(&site, copy.as_str()).counted))
            .map(|import| import.join().unwrap())
    });
    assert_eq!(counted.iter().sum::<u64>(), 24_000);
    assert_eq!(totals(&site), (24_000, 24_000));
}

#[test]
fn a_dry_run_or_a_file_in_no_known_format_leaves_no_trace() {
    let (site, text) = (site(""), "192.0.2.1|1709287200|/a\n");
    let error = site.import_log(text.as_bytes(), &ImportOptions::default()).unwrap_err();
    assert!(error.to_string().contains("combined"), "{error}");
    let format = Some("$remote_addr|$msec|$request_uri".into());
    for dry_run in [true, false] {
        assert_eq!(totals(&site), (0, 0));
        let options = ImportOptions { format: format.clone(), dry_run, all: false };
        assert_eq!(site.import_log(text.as_bytes(), &options).unwrap().counted, 1);
    }
    assert_eq!(import(&site, ""), [0; 4]);
}

#[test]
fn the_summary_says_when_a_forwarded_address_went_unused() {
    let behind = |proxy, fields: &str| line(proxy, "GET /", 200, "Fox").replace('\n', fields);
    let through_cdn =
        behind("198.51.100.1", " \"192.0.2.1\"\n") + &behind("198.51.100.1", " \"192.0.2.2\"\n");
    for (settings, unused, visitors) in
        [("", 2, 1), ("trusted_proxies = ['198.51.100.0/24']", 0, 2)]
    {
        let site = site(settings);
        assert_eq!(
            (summary(&site, &through_cdn).forwarded_unused, totals(&site).0),
            (unused, visitors)
        );
    }
    assert_eq!(
        summary(&site(""), behind("10.0.0.1", " 0.1 xff=\"192.0.2.1\"\n")).forwarded_unused,
        1
    );
}

#[test]
fn logs_and_live_visits_mix_only_when_allowed() {
    let (logged, live) = (site(""), site(""));
    import(&logged, log(0..1));
    live.visit(visit("/", "a")).unwrap();
    assert_eq!(code(logged.visit(visit("/", "a"))), "mixed_sources");
    assert_eq!(
        code(live.import_log(log(0..1).as_bytes(), &ImportOptions::default())),
        "mixed_sources"
    );
    configure(&live, "mixed = true").unwrap();
    assert_eq!(import(&live, log(0..1)), [1, 0, 0, 0]);
}

#[test]
fn a_logs_own_offset_is_found_without_consuming_it() {
    let compressed = gzip(log(0..5000).as_bytes());
    let (timezone, mut whole) = log_timezone(&compressed[..], &ImportOptions::default()).unwrap();
    assert_eq!(timezone.unwrap().to_string(), "-05:00");
    let mut bytes = Vec::new();
    whole.read_to_end(&mut bytes).unwrap();
    assert_eq!(bytes, compressed);
}
