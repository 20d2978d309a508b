//! Settings, refusals, expiry, threads and the disk.

use std::{thread, time::Duration};

use kvengine::{Clock, Partition};
use uvcount::*;

use crate::{NOW, code, configure, day, pages, site, site_and_clock, totals, visit};

#[test]
fn a_site_must_be_created_and_is_gone_once_deleted() {
    let sites = Sites::new(xtask::test_db());
    let shop = sites.site("shop".parse().unwrap());
    assert_eq!(code(shop.visit(visit("/", "a"))), "not_found");
    assert!(shop.create(Settings::default()).unwrap());
    assert!(!shop.create(Settings { mixed: true, ..Settings::default() }).unwrap());
    shop.visit(visit("/", "a")).unwrap();
    let listed = serde_json::to_value(sites.list().unwrap()).unwrap();
    assert_eq!((&listed[0]["mixed"], &listed[0]["stats"]["views"]), (&false.into(), &1.into()));
    shop.delete().unwrap();
    assert_eq!(sites.list().unwrap(), []);
    assert_eq!(shop.configure(Settings::default()).unwrap().stats.views, 0);
}

#[test]
fn method_and_zone_are_fixed_by_the_first_visit() {
    let site = site("");
    configure(&site, "timezone = 'Asia/Shanghai'").unwrap();
    site.visit(visit("/", "a").at("2024-03-01T16:00:00Z".parse().unwrap())).unwrap();
    assert_eq!(site.describe().unwrap().stats.first_day, day("2024-03-02"));
    assert_eq!(code(configure(&site, "")), "immutable");
    assert_eq!(code(configure(&site, "timezone = 'Asia/Shanghai'\nmethod = 'hll'")), "immutable");
    configure(&site, "timezone = 'asia/shanghai'\nquery = ['id']\nkeep_days = 'forever'").unwrap();
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    for bad in [
        "origins = ['shop.example']",
        "exclude = ['admin']",
        "trusted_proxies = ['10/8']",
        "keep_days = 0",
    ] {
        let error = configure(&site(""), bad).unwrap_err().to_string();
        assert!(error.starts_with(bad.split(' ').next().unwrap()), "{error}");
    }
}

#[test]
fn bad_visits_and_questions_are_refused() {
    let site = site("");
    assert_eq!(code(site.visit(visit("", "a"))), "invalid");
    assert_eq!(
        code(site.visit(visit("/", "a").at("2024-06-30T13:00:01Z".parse().unwrap()))),
        "invalid"
    );
    assert_eq!(
        code(site.count(CountQuery { from: day("2024-07-01"), ..CountQuery::default() })),
        "invalid"
    );
    assert_eq!(code(site.overlap(OverlapQuery::default())), "invalid");
    let series = |days: i32| {
        let from = day("1990-01-01");
        site.series(SeriesQuery {
            from,
            to: from.map(|from| from.plus(days - 1)),
            ..SeriesQuery::default()
        })
    };
    assert_eq!(series(10_000).unwrap().points.len(), 10_000);
    assert_eq!(code(series(10_001)), "invalid");
    let last = SeriesQuery {
        from: day("9999-12-01"),
        to: day("9999-12-31"),
        by: Some(Period::Month),
        path: None,
    };
    assert_eq!(site.series(last).unwrap().points.len(), 1);
    assert_eq!(totals(&site), (0, 0));
}

#[test]
fn a_sketch_does_not_guess_who_came() {
    let (site, visitor) = (site("method = 'hll'"), Id::from(7));
    assert_eq!(code(site.forget(&visitor)), "invalid");
    assert_eq!(
        code(site.visited(VisitedQuery { from: None, to: None, visitor, path: None })),
        "invalid"
    );
    assert_eq!(code(site.retention(RetentionQuery::default())), "invalid");
    assert_eq!(
        code(site.overlap(OverlapQuery { path: vec!["/".into()], ..OverlapQuery::default() })),
        "invalid"
    );
}

#[test]
fn an_excluded_path_is_not_counted() {
    let site = site("exclude = ['/admin']");
    assert!(!site.visit(visit("/%61dmin/users", "a")).unwrap().counted);
    assert_eq!(totals(&site), (0, 0));
}

#[test]
fn a_retention_table_is_a_rectangle() {
    let site = site("");
    site.visit(visit("/", "a").at("2024-06-29T00:00:00Z".parse().unwrap())).unwrap();
    site.visit(visit("/", "a")).unwrap();
    let table = site
        .retention(RetentionQuery { from: day("2024-06-29"), ..RetentionQuery::default() })
        .unwrap()
        .table();
    assert_eq!(
        table,
        [["start", "visitors", "returned_1"], ["2024-06-29", "1", "1"], ["2024-06-30", "0", ""]]
    );
}

#[test]
fn days_past_keep_days_leave_the_reports_at_once_and_do_not_come_back() {
    let (site, clock) = site_and_clock("keep_days = 2");
    for page in 0..3000 {
        site.visit(visit(&format!("/old/{}", page.min(2900)), &format!("v{page}"))).unwrap();
    }
    clock.advance(Duration::from_secs(2 * 86_400));
    site.visit(visit("/new", "v1")).unwrap();
    assert_eq!(totals(&site), (3000, 3001));
    clock.advance(Duration::from_secs(86_400));
    assert_eq!(totals(&site), (1, 1));
    assert!(!site.visit(visit("/late", "v2").at(NOW.parse().unwrap())).unwrap().counted);

    configure(&site, "").unwrap();
    site.visit(visit("/new", "v1")).unwrap();
    site.visit(visit("/old/2900", "v2").at(NOW.parse().unwrap())).unwrap();
    assert_eq!(pages(&site), ["/new 1/2", "/old/2900 1/1"]);
    site.visit(visit("/back", "v1").at(NOW.parse().unwrap())).unwrap();
    let first = day(&NOW[..10]);
    let count = site.count(uvcount::CountQuery { from: first, to: first, path: None }).unwrap();
    assert_eq!((count.visitors, count.views), (2, 2));
}

#[test]
fn maintenance_removes_the_ids_of_those_whose_days_have_all_expired() {
    let clock = Clock::stopped_at(NOW.parse().unwrap());
    let db = xtask::test_db_with(clock.clone());
    let sites = Sites::new(db.clone());
    let site = sites.site("s".parse().unwrap());
    configure(&site, "keep_days = 1").unwrap();
    site.visit_all([visit("/", "gone"), visit("/", "stays")]);
    clock.advance(Duration::from_secs(2 * 86_400));
    site.visit(visit("/", "stays")).unwrap();
    sites.maintain().unwrap();
    let held = || {
        let held = db.transact(&Partition::new("site", site.name()), |read, _| {
            Ok::<_, Error>(["gone", "stays"].map(|id| read.hash_get(b"i", id.as_bytes()).is_some()))
        });
        held.wait().unwrap()
    };
    assert_eq!(held(), [false, true]);
    clock.advance(Duration::from_secs(2 * 86_400));
    sites.maintain().unwrap();
    assert_eq!(held(), [false, false]);
}

#[test]
fn visits_from_many_threads_are_all_there_after_reopening() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Sites::open(dir.path()).unwrap().site("s".parse().unwrap());
    let (site, at) = (open(), NOW.parse().unwrap());
    configure(&site, "").unwrap();
    thread::scope(|scope| {
        for page in 0..8 {
            let visits =
                (0..500).map(move |id| visit(&format!("/{}", page % 2), &format!("v{id}")).at(at));
            scope.spawn(|| assert!(site.visit_all(visits).iter().all(Result::is_ok)));
        }
    });
    drop(site);
    let site = open();
    site.visit_all([visit("/0", "v1").at(at), visit("/0", "new").at(at)]);
    assert_eq!(pages(&site), ["/0 501/2002", "/1 500/2000"]);
    assert_eq!(totals(&site), (501, 4002));
}

#[test]
fn queries_read_from_a_url() {
    let overlap: OverlapQuery =
        serde_html_form::from_str("from=2024-03-01&path=/&path=/docs/").unwrap();
    assert_eq!(
        overlap,
        OverlapQuery { from: day("2024-03-01"), to: None, path: vec!["/".into(), "/docs/".into()] }
    );
    let visited: VisitedQuery = serde_html_form::from_str("visitor=007").unwrap();
    assert_eq!(visited.visitor, "007");
    assert_eq!(serde_html_form::from_str::<SeriesQuery>("by=week").unwrap().by, Some(Period::Week));
    assert_eq!(
        serde_html_form::from_str::<PagesQuery>("limit=5").unwrap().limit,
        5.try_into().ok()
    );
    assert!(serde_html_form::from_str::<ImportOptions>("all=true").unwrap().all);
    assert!(serde_html_form::from_str::<CountQuery>("form=2024-03-01").is_err());
}
