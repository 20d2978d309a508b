//! Sites: their settings, visits, logs and reports.

use std::slice;

use axum::{extract::State, http::Method};
use kvengine::{Cursor, ListQuery};
use serde::Serialize;
use uvcount::{
    Count, CountQuery, Description, Error, Forgotten, ImportOptions, Overlap, OverlapQuery, Pages,
    PagesQuery, Recorded, Retention, RetentionQuery, Series, SeriesQuery, Summary, Visit, Visited,
    VisitedQuery,
};

use super::Shared;
use crate::{
    body,
    extract::{AtSite, AtVisitor, Confirm, OneOrMany, Query, Settings, Upload, WantsCsv},
    openapi::Api,
    reply::{Answer, CSV, Done, Reply, answer, done, off_thread, page_of, typed},
    spreadsheet::{self, report},
};

#[rustfmt::skip]
pub fn add(api: &mut Api) {
    api.tag = "Visitors";
    api.route(Method::GET, "/v1/sites", list, "List the sites");
    api.route(Method::PUT, "/v1/sites/{site}", configure, "Create a site or replace its settings");
    api.route(Method::GET, "/v1/sites/{site}", describe, "A site's settings and size");
    api.route(Method::DELETE, "/v1/sites/{site}", delete, "Remove a site with its data");
    api.route(Method::POST, "/v1/sites/{site}/visits", visit, "Count a visit");
    api.route(Method::POST, "/v1/sites/{site}/logs", import_log, "Import an access log");
    api.route(Method::GET, "/v1/sites/{site}/count", count, "Visitors and views over a range of days");
    api.route(Method::GET, "/v1/sites/{site}/series", series, "Visitors by day, week or month");
    api.route(Method::GET, "/v1/sites/{site}/pages", pages, "The pages with the most visitors");
    api.route(Method::GET, "/v1/sites/{site}/visited", visited, "Whether one visitor came");
    api.route(Method::GET, "/v1/sites/{site}/overlap", overlap, "Who saw each page and all before it");
    api.route(Method::GET, "/v1/sites/{site}/retention", retention, "Who came back");
    api.route(Method::DELETE, "/v1/sites/{site}/visitors/{visitor}", forget, "Forget a visitor");
}

/// A page of sites, by name.
#[derive(Serialize, utoipa::ToSchema)]
struct Sites {
    sites: Vec<Description>,
    next: Option<Cursor>,
}

async fn list(State(app): Shared, Query(query): Query<ListQuery>) -> Reply<Sites> {
    let page =
        move || page_of("sites", app.sites.names()?, query, |name| app.sites.site(name).describe());
    answer(|| page().map(|(sites, next)| Sites { sites, next })).await
}

async fn configure(
    AtSite(site): AtSite,
    settings: Settings<uvcount::Settings>,
) -> Reply<Description> {
    settings.apply(move |settings| site.configure(settings)).await
}

async fn describe(AtSite(site): AtSite) -> Reply<Description> {
    answer(move || site.describe()).await
}

async fn delete(AtSite(site): AtSite, Query(confirm): Query<Confirm>) -> Reply<Done> {
    confirm.check(site.name())?;
    done(move || site.delete()).await
}

async fn visit(AtSite(site): AtSite, visits: OneOrMany<Visit>) -> Reply<Recorded> {
    visits
        .submit(
            |run| site.prefetch_visits(run.map(|visit| [&*visit.path, &visit.visitor])),
            |visit| site.submit_visit(visit),
            |error| matches!(error, Error::NotFound { .. }),
        )
        .await
}

async fn import_log(
    AtSite(site): AtSite,
    Query(options): Query<ImportOptions>,
    Upload(log): Upload,
) -> Reply<Summary> {
    let log = body::reader(log);
    answer(move || site.import_log(log, &options)).await
}

async fn count(
    AtSite(site): AtSite,
    Query(query): Query<CountQuery>,
    WantsCsv(csv): WantsCsv,
) -> Reply<Count> {
    let count = off_thread(move || site.count(query)).await?;
    Ok(report(csv, count, &["visitors", "views", "exact"], slice::from_ref))
}

async fn series(
    AtSite(site): AtSite,
    Query(query): Query<SeriesQuery>,
    WantsCsv(csv): WantsCsv,
) -> Reply<Series> {
    let series = off_thread(move || site.series(query)).await?;
    Ok(report(csv, series, &["start", "visitors", "views"], |series| &series.points))
}

async fn pages(
    AtSite(site): AtSite,
    Query(query): Query<PagesQuery>,
    WantsCsv(csv): WantsCsv,
) -> Reply<Pages> {
    let pages = off_thread(move || site.pages(query)).await?;
    Ok(report(csv, pages, &["path", "visitors", "views"], |pages| &pages.pages))
}

async fn visited(AtSite(site): AtSite, Query(query): Query<VisitedQuery>) -> Reply<Visited> {
    answer(move || site.visited(query)).await
}

async fn overlap(
    AtSite(site): AtSite,
    Query(query): Query<OverlapQuery>,
    WantsCsv(csv): WantsCsv,
) -> Reply<Overlap> {
    let overlap = off_thread(move || site.overlap(query)).await?;
    Ok(report(csv, overlap, &["path", "visitors"], |overlap| &overlap.steps))
}

async fn retention(
    AtSite(site): AtSite,
    Query(query): Query<RetentionQuery>,
    WantsCsv(csv): WantsCsv,
) -> Reply<Retention> {
    let retention = off_thread(move || site.retention(query)).await?;
    Ok(if csv {
        Answer::Other(typed(CSV, spreadsheet::table(retention.table())))
    } else {
        Answer::Json(retention)
    })
}

async fn forget(AtSite(site): AtSite, AtVisitor(visitor): AtVisitor) -> Reply<Forgotten> {
    answer(move || site.forget(&visitor)).await
}
