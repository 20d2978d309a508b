//! Campaigns: their settings, orders, claims, refunds and records.

use axum::{extract::State, http::Method};
use coupon::{
    Campaigns, Claim, Description, Error, Events, Explanation, Grants, HandGrant, Hours, Order,
    OrderRecord, Receipt, RecordsQuery, Redemptions, Refund, Share, UserStatus, Voided,
};
use kvengine::{Cursor, Id, Limit, ListQuery};
use serde::{Deserialize, Serialize};

use super::Shared;
use crate::{
    extract::{AtCampaign, AtOrder, AtUser, Confirm, Json, OneOrMany, Query, Settings, WantsCsv},
    openapi::Api,
    reply::{Answer, CSV, Done, Reply, answer, done, streamed},
    spreadsheet,
};

#[rustfmt::skip]
pub fn add(api: &mut Api) {
    api.tag = "Campaigns";
    api.route(Method::GET, "/v1/campaigns", list, "List the campaigns");
    api.route(Method::PUT, "/v1/campaigns/{campaign}", configure, "Create a campaign or replace its settings");
    api.route(Method::GET, "/v1/campaigns/{campaign}", describe, "A campaign's settings and figures");
    api.route(Method::DELETE, "/v1/campaigns/{campaign}", delete, "Remove a campaign with its data");
    api.route(Method::POST, "/v1/campaigns/{campaign}/orders", order, "Report a paid order");
    api.route(Method::GET, "/v1/campaigns/{campaign}/orders/{order}", order_record, "An order and its outcome");
    api.route(Method::POST, "/v1/campaigns/{campaign}/claims", claim, "Claim a pack");
    api.route(Method::GET, "/v1/campaigns/{campaign}/users/{user}", status, "What to show a user");
    api.route(Method::GET, "/v1/campaigns/{campaign}/users/{user}/why", explain, "Why a user has or has not got a pack");
    api.route(Method::POST, "/v1/campaigns/{campaign}/shares", share, "Count a share click");
    api.route(Method::POST, "/v1/campaigns/{campaign}/refunds", refund, "Report a refund");
    api.route(Method::POST, "/v1/campaigns/{campaign}/grants", grant_by_hand, "Grant a pack by hand");
    api.route(Method::GET, "/v1/campaigns/{campaign}/grants", grants, "The packs granted");
    api.route(Method::GET, "/v1/campaigns/{campaign}/redemptions", redemptions, "The coupons spent");
    api.route(Method::GET, "/v1/campaigns/{campaign}/hours", hours, "Grants by hour");
    api.route(Method::GET, "/v1/campaigns/{campaign}/events", events, "Grants, voids and redemptions, in order");
}

async fn list(State(app): Shared, Query(query): Query<ListQuery>) -> Reply<Campaigns> {
    answer(move || app.shop.list(query)).await
}

async fn configure(
    AtCampaign(campaign): AtCampaign,
    settings: Settings<coupon::Settings>,
) -> Reply<Description> {
    settings.apply(move |settings| campaign.configure(settings)).await
}

async fn describe(AtCampaign(campaign): AtCampaign) -> Reply<Description> {
    answer(move || campaign.describe()).await
}

async fn delete(AtCampaign(campaign): AtCampaign, Query(confirm): Query<Confirm>) -> Reply<Done> {
    confirm.check(campaign.name())?;
    done(move || campaign.delete()).await
}

async fn order(AtCampaign(campaign): AtCampaign, orders: OneOrMany<Order>) -> Reply<Receipt> {
    orders
        .submit(
            |run| campaign.prefetch_orders(run.map(|order| [&*order.user, &order.order])),
            |order| campaign.submit_order(order),
            |error| matches!(error, Error::NoCampaign(_)),
        )
        .await
}

async fn order_record(
    AtCampaign(campaign): AtCampaign,
    AtOrder(order): AtOrder,
) -> Reply<OrderRecord> {
    answer(move || campaign.order_record(order)).await
}

async fn claim(AtCampaign(campaign): AtCampaign, Json(claim): Json<Claim>) -> Reply<Receipt> {
    Ok(Answer::Json(campaign.submit_claim(claim).await?))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct StatusQuery {
    /// Left out, the user's latest qualifying order.
    order: Option<Id>,
}

async fn status(
    AtCampaign(campaign): AtCampaign,
    AtUser(user): AtUser,
    Query(query): Query<StatusQuery>,
) -> Reply<UserStatus> {
    Ok(Answer::Json(campaign.submit_status(user, query.order).await?))
}

async fn explain(AtCampaign(campaign): AtCampaign, AtUser(user): AtUser) -> Reply<Explanation> {
    answer(move || campaign.explain(user)).await
}

async fn share(AtCampaign(campaign): AtCampaign, Json(share): Json<Share>) -> Reply<Done> {
    campaign.submit_share(share).await?;
    Ok(Answer::Json(Done {}))
}

async fn refund(AtCampaign(campaign): AtCampaign, Json(refund): Json<Refund>) -> Reply<Voided> {
    Ok(Answer::Json(campaign.submit_refund(refund).await?))
}

async fn grant_by_hand(
    AtCampaign(campaign): AtCampaign,
    Json(grant): Json<HandGrant>,
) -> Reply<Receipt> {
    answer(move || campaign.grant_by_hand(grant)).await
}

async fn grants(
    AtCampaign(campaign): AtCampaign,
    Query(query): Query<RecordsQuery>,
    WantsCsv(csv): WantsCsv,
) -> Reply<Grants> {
    if !csv {
        return answer(move || campaign.grants(query)).await;
    }
    let columns = &["user", "order", "pack", "amount", "granted_at", "segment", "reason"];
    all_pages(columns, query, move |query| {
        campaign.grants(query).map(|page| (page.grants, page.next))
    })
    .await
}

async fn redemptions(
    AtCampaign(campaign): AtCampaign,
    Query(query): Query<RecordsQuery>,
    WantsCsv(csv): WantsCsv,
) -> Reply<Redemptions> {
    if !csv {
        return answer(move || campaign.redemptions(query)).await;
    }
    let columns =
        &["user", "order", "coupon", "currency", "amount", "discount", "redeemed_at", "restored"];
    all_pages(columns, query, move |query| {
        campaign.redemptions(query).map(|page| (page.redemptions, page.next))
    })
    .await
}

/// Streams every record of the query's period as CSV, or just one page if the query has a limit.
async fn all_pages<T, Row: Serialize>(
    columns: &'static [&str],
    query: RecordsQuery,
    fetch: impl Fn(RecordsQuery) -> Result<(Vec<Row>, Option<Cursor>), Error> + Send + 'static,
) -> Reply<T> {
    let (mut header, mut next) = (spreadsheet::table([columns]), Some(query));
    let pages = std::iter::from_fn(move || {
        let query = next.take()?;
        let page = fetch(RecordsQuery { limit: query.limit.or(Some(Limit::MAX)), ..query.clone() });
        Some(page.map_err(Into::into).map(|(rows, cursor)| {
            next = (cursor.is_some() && query.limit.is_none())
                .then_some(RecordsQuery { cursor, ..query });
            [std::mem::take(&mut header), spreadsheet::rows(columns, &rows)].concat()
        }))
    });
    streamed(CSV, pages).await.map(Answer::Other)
}

async fn hours(AtCampaign(campaign): AtCampaign) -> Reply<Hours> {
    answer(move || campaign.hours()).await
}

async fn events(AtCampaign(campaign): AtCampaign, Query(query): Query<ListQuery>) -> Reply<Events> {
    answer(move || campaign.events(query)).await
}
