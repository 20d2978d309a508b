//! What spans campaigns: flags, a user's coupons, and checkout.

use axum::{extract::State, http::Method};
use coupon::{Basket, Changed, Coupon, Coupons, Flag, ForOrder, Hold, NewFlag, Quote, Reason};
use kvengine::ListQuery;

use super::Shared;
use crate::{
    extract::{AtCoupon, AtUser, Json, Query},
    openapi::Api,
    reply::{Done, Reply, answer, done},
};

#[rustfmt::skip]
pub fn add(api: &mut Api) {
    api.tag = "Flags";
    api.route(Method::PUT, "/v1/flags/{user}", flag, "Flag a user as a sock puppet");
    api.route(Method::GET, "/v1/flags/{user}", flag_of, "A user's flag");
    api.route(Method::DELETE, "/v1/flags/{user}", clear_flag, "Clear a user, and grant what they waited for");
    api.tag = "Coupons";
    api.route(Method::GET, "/v1/users/{user}/coupons", coupons, "A user's coupons");
    api.route(Method::POST, "/v1/users/{user}/quote", quote, "The best coupon for a basket");
    api.route(Method::GET, "/v1/coupons/{coupon}", coupon, "One coupon");
    api.route(Method::POST, "/v1/coupons/{coupon}/hold", hold, "Reserve a coupon for an order");
    api.route(Method::POST, "/v1/coupons/{coupon}/commit", commit, "Spend a coupon");
    api.route(Method::POST, "/v1/coupons/{coupon}/release", release, "End an order's hold");
    api.route(Method::POST, "/v1/coupons/{coupon}/restore", restore, "Give back the coupon of a cancelled order");
    api.route(Method::POST, "/v1/coupons/{coupon}/void", void, "Void a coupon by hand");
}

async fn flag(State(app): Shared, AtUser(user): AtUser, Json(flag): Json<NewFlag>) -> Reply<Flag> {
    answer(move || app.shop.flag(user, flag.risk)).await
}

async fn flag_of(State(app): Shared, AtUser(user): AtUser) -> Reply<Flag> {
    answer(move || app.shop.flag_of(user)).await
}

async fn clear_flag(State(app): Shared, AtUser(user): AtUser) -> Reply<Done> {
    done(move || app.shop.clear_flag(user)).await
}

async fn coupons(
    State(app): Shared,
    AtUser(user): AtUser,
    Query(query): Query<ListQuery>,
) -> Reply<Coupons> {
    answer(move || app.shop.coupons(user, query)).await
}

async fn quote(
    State(app): Shared,
    AtUser(user): AtUser,
    Json(basket): Json<Basket>,
) -> Reply<Quote> {
    answer(move || app.shop.quote(user, basket)).await
}

async fn coupon(State(app): Shared, AtCoupon(id): AtCoupon) -> Reply<Coupon> {
    answer(move || app.shop.coupon(id)).await
}

async fn hold(State(app): Shared, AtCoupon(id): AtCoupon, Json(hold): Json<Hold>) -> Reply<Coupon> {
    answer(move || app.shop.hold(id, hold)).await
}

async fn commit(
    State(app): Shared,
    AtCoupon(id): AtCoupon,
    Json(body): Json<ForOrder>,
) -> Reply<Changed> {
    answer(move || app.shop.commit(id, body.order)).await
}

async fn release(
    State(app): Shared,
    AtCoupon(id): AtCoupon,
    Json(body): Json<ForOrder>,
) -> Reply<Changed> {
    answer(move || app.shop.release(id, body.order)).await
}

async fn restore(
    State(app): Shared,
    AtCoupon(id): AtCoupon,
    Json(body): Json<ForOrder>,
) -> Reply<Changed> {
    answer(move || app.shop.restore(id, body.order)).await
}

async fn void(
    State(app): Shared,
    AtCoupon(id): AtCoupon,
    Json(body): Json<Reason>,
) -> Reply<Changed> {
    answer(move || app.shop.void(id, body.reason)).await
}
