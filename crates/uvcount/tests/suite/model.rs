//! Every report of every method, against a plain list of the same visits.

use std::collections::BTreeSet;

use uvcount::*;

use crate::{day, site};

struct Model(Vec<(Day, String, String)>);

impl Model {
    fn visitors(&self, from: Day, to: Day, path: Option<&str>) -> (BTreeSet<&str>, u64) {
        let within = |(day, page, _): &&(Day, String, String)| {
            (from..=to).contains(day) && path.is_none_or(|path| path == page)
        };
        let visits = self.0.iter().filter(within);
        (visits.clone().map(|(_, _, visitor)| &**visitor).collect(), visits.count() as u64)
    }
}

/// Skewed visits over 40 days, by ids of every kind, so that cells of every size occur.
fn filled(method: &str) -> (Site, Model, Day) {
    let (site, first) = (site(&format!("method = '{method}'")), day("2024-01-24").unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    let mut skewed = |most: u32| (random.f64().powi(4) * f64::from(most)) as u32;
    let visits = (0..12_000).map(|_| {
        let number = skewed(6000);
        let visitor = match number % 5 {
            0 => format!("{}", number / 5),
            1 => format!("0{}", number / 5),
            2 => format!("{}", (1u64 << 32) - 600 + u64::from(number / 5)),
            3 => format!("user-{number}"),
            _ => format!("a-key-that-is-longer-than-sixteen-bytes-{number}"),
        };
        (first.plus(skewed(40) as i32), format!("/{}", skewed(60)), visitor)
    });
    let model = Model(visits.collect());
    let at = |day| format!("{day}T10:00:00Z").parse().unwrap();
    let results = site
        .visit_all(model.0.iter().map(|(day, path, id)| Visit::new(path, id).unwrap().at(at(day))));
    assert!(results.into_iter().all(|result| result.unwrap().counted));
    (site, model, first)
}

fn assert_counts(site: &Site, model: &Model, first: Day, tolerance: f64) {
    let check = |found: (u64, u64), from, to, path| {
        let (visitors, views) = model.visitors(from, to, path);
        let allowed = (visitors.len() as f64 * tolerance).ceil() as u64;
        assert!(
            found.0.abs_diff(visitors.len() as u64) <= allowed,
            "{from} {path:?}: {found:?}, {}",
            visitors.len()
        );
        assert_eq!(found.1, views);
    };
    let (from, to) = (first, first.plus(37));
    for path in [None, Some("/0"), Some("/33"), Some("/none")] {
        let count = site
            .count(CountQuery { from: Some(from), to: Some(to), path: path.map(Into::into) })
            .unwrap();
        assert_eq!(count.exact, tolerance == 0.0);
        check((count.visitors, count.views), from, to, path);
        for (by, start, len) in [
            (Period::Day, "2024-01-24", 38),
            (Period::Week, "2024-01-22", 6),
            (Period::Month, "2024-01-01", 3),
        ] {
            let query = SeriesQuery {
                from: Some(from),
                to: Some(to),
                path: path.map(Into::into),
                by: Some(by),
            };
            let points = site.series(query).unwrap().points;
            assert_eq!((Some(points[0].start), points.len()), (day(start), len));
            for (index, point) in points.iter().enumerate() {
                let end = points.get(index + 1).map_or(to, |next| next.start.plus(-1));
                check((point.visitors, point.views), point.start, end, path);
            }
        }
    }
    let top = |limit: u64| {
        site.pages(PagesQuery { from: Some(from), to: Some(to), limit: limit.try_into().ok() })
            .unwrap()
            .pages
    };
    let all = top(1000);
    assert_eq!(all.len(), 60);
    assert!(all.is_sorted_by(|a, b| a.visitors >= b.visitors));
    assert_eq!(top(20), all[..20]);
    for page in &all {
        check((page.visitors, page.views), from, to, Some(&page.path));
    }
}

fn assert_who_came(site: &Site, model: &Model, first: Day) {
    let (from, to) = (Some(first), Some(first.plus(39)));
    let on = |path| model.visitors(first, first.plus(39), Some(path)).0;
    let steps = site
        .overlap(OverlapQuery { from, to, path: ["/0", "/1", "/20"].map(Into::into).into() })
        .unwrap()
        .steps;
    let two = &on("/0") & &on("/1");
    let expected = [on("/0").len(), two.len(), (&two & &on("/20")).len()];
    assert_eq!(steps.iter().map(|step| step.visitors as usize).collect::<Vec<_>>(), expected);

    let cohorts =
        site.retention(RetentionQuery { from, to, by: Some(Period::Week) }).unwrap().cohorts;
    let weeks: Vec<_> = cohorts
        .iter()
        .map(|cohort| model.visitors(cohort.start, cohort.start.plus(6), None).0)
        .collect();
    let mut seen = BTreeSet::new();
    assert_eq!(cohorts.len(), 6);
    for (index, cohort) in cohorts.iter().enumerate() {
        let new = &weeks[index] - &seen;
        let returned: Vec<_> =
            weeks[index + 1..].iter().map(|week| (week & &new).len() as u64).collect();
        assert_eq!((cohort.visitors, &cohort.returned), (new.len() as u64, &returned));
        seen.extend(new);
    }

    let on_page = on("/3");
    for (_, _, visitor) in &model.0[..200] {
        let query =
            VisitedQuery { from, to, visitor: visitor.parse().unwrap(), path: Some("/3".into()) };
        assert_eq!(site.visited(query).unwrap().visited, on_page.contains(&**visitor), "{visitor}");
    }
}

#[test]
fn the_exact_methods_match_the_model() {
    for method in ["bitmap", "hash"] {
        let (site, model, first) = filled(method);
        assert_counts(&site, &model, first, 0.0);
        assert_who_came(&site, &model, first);
    }
}

#[test]
fn sketches_match_the_model_within_three_standard_errors() {
    let (site, model, first) = filled("hll");
    assert_counts(&site, &model, first, 3.0 * 0.0081);
}

#[test]
fn a_forgotten_visitor_is_in_no_report_and_may_come_anew() {
    for method in ["bitmap", "hash"] {
        let (site, mut model, first) = filled(method);
        for visitor in ["0", "user-3", "a-key-that-is-longer-than-sixteen-bytes-4"] {
            let days: BTreeSet<_> =
                model.0.iter().filter(|visit| visit.2 == visitor).map(|visit| visit.0).collect();
            assert_eq!(site.forget(&visitor.parse().unwrap()).unwrap().days, days.len() as u64);
            assert_eq!(site.forget(&visitor.parse().unwrap()).unwrap().days, 0);
            model.0.retain(|visit| visit.2 != visitor);
        }
        site.visit(Visit::new("/3", "user-3").unwrap().at("2024-01-24T00:00:00Z".parse().unwrap()))
            .unwrap();
        model.0.push((first, "/3".into(), "user-3".into()));
        assert_who_came(&site, &model, first);
        for page in site
            .pages(PagesQuery { from: Some(first), to: Some(first.plus(39)), limit: None })
            .unwrap()
            .pages
        {
            assert_eq!(
                page.visitors,
                model.visitors(first, first.plus(39), Some(&page.path)).0.len() as u64
            );
        }
    }
}

#[test]
fn a_union_that_takes_many_steps_counts_each_view_once() {
    let site = site("method = 'hash'");
    let yesterday = "2024-06-29T00:00:00Z".parse().unwrap();
    for number in 0..20_000 {
        let visit = Visit::new("/", &number.to_string()).unwrap();
        site.visit(if number % 4 == 0 { visit.at(yesterday) } else { visit }).unwrap();
    }
    assert_eq!(crate::pages(&site), ["/ 20000/20000"]);
}
