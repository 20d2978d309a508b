//! What handlers take from a request.

use std::{convert::Infallible, marker::PhantomData, str::FromStr, sync::Arc};

use axum::{
    body::Body,
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
    http::{HeaderMap, HeaderName, header, request::Parts},
};
use kvengine::{Code, Id, Invalid, Name};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    App, body, decode,
    problem::Problem,
    reply::{Reply, answer},
};

/// A header as text; empty if it is missing or not text.
pub fn header_text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn content_type_ends(headers: &HeaderMap, endings: &[&str]) -> bool {
    let kind = header_text(headers, &header::CONTENT_TYPE)
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .as_bytes();
    endings.iter().any(|ending| {
        kind.get(kind.len().saturating_sub(ending.len())..)
            .is_some_and(|end| end.eq_ignore_ascii_case(ending.as_bytes()))
    })
}

async fn path_part<T: FromStr<Err = Invalid>>(parts: &mut Parts, name: &str) -> Result<T, Problem> {
    let params = RawPathParams::from_request_parts(parts, &()).await;
    let params = params
        .map_err(|_| Problem::new(Code::MALFORMED, "the path must be UTF-8, percent-encoded"))?;
    let (_, text) = params.iter().find(|(key, _)| *key == name).ok_or_else(Problem::bug)?;
    Ok(text.parse().map_err(|invalid: Invalid| invalid.in_field(name))?)
}

/// An extractor of what one part of the path names.
macro_rules! from_path {
    ($($extractor:ident($type:ty) = $name:literal, |$app:pat_param, $part:ident: $part_type:ty| $make:expr;)*) => {$(
        pub struct $extractor(pub $type);

        impl FromRequestParts<Arc<App>> for $extractor {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, $app: &Arc<App>) -> Result<Self, Problem> {
                let $part: $part_type = path_part(parts, $name).await?;
                Ok(Self($make))
            }
        }

        impl crate::openapi::Input for $extractor {}
    )*};
}

from_path! {
    AtCampaign(coupon::Campaign) = "campaign", |app, name: Name| app.shop.campaign(name);
    AtBoard(voting::Board) = "board", |app, name: Name| app.boards.board(name);
    AtSite(uvcount::Site) = "site", |app, name: Name| app.sites.site(name);
    AtCoupon(coupon::CouponId) = "coupon", |_, id: Id| id.parse()?;
    AtUser(Id) = "user", |_, id: Id| id;
    AtOrder(Id) = "order", |_, id: Id| id;
    AtArticle(Id) = "article", |_, id: Id| id;
    AtVisitor(Id) = "visitor", |_, id: Id| id;
}

/// The query string.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        decode::query(parts.uri.query().unwrap_or_default()).map(Self)
    }
}

/// Guards the deletion of a campaign, board or site.
#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Confirm {
    /// The name again.
    #[param(value_type = Name, required = true)]
    confirm: Option<String>,
}

impl Confirm {
    pub fn check(&self, name: &Name) -> Result<(), Invalid> {
        if self.confirm.as_deref() == Some(name) {
            return Ok(());
        }
        Err(Invalid::new(
            "confirm",
            format!("this removes {name} with all its data; add ?confirm={name}"),
        ))
    }
}

/// Whether the caller asks for CSV.
pub struct WantsCsv(pub bool);

impl<S: Sync> FromRequestParts<S> for WantsCsv {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(
            header_text(&parts.headers, &header::ACCEPT).to_ascii_lowercase().contains("text/csv"),
        ))
    }
}

/// A JSON body, whatever its content type: `curl -d` calls everything a form.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Json<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = body::whole(request.into_body(), body::BYTES_MAX).await?;
        decode::json(&decode::text(&bytes)?).map(Self)
    }
}

/// One `T` as JSON, or a stream of them as NDJSON.
pub enum OneOrMany<T> {
    One(T),
    Many(Body, PhantomData<T>),
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for OneOrMany<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        if content_type_ends(request.headers(), &["ndjson", "jsonl", "jsonlines"]) {
            return Ok(Self::Many(request.into_body(), PhantomData));
        }
        Ok(Self::One(Json::from_request(request, state).await?.0))
    }
}

/// Settings, as JSON or TOML.
pub struct Settings<T> {
    value: T,
    toml: Option<String>,
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Settings<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        // Every operation reads its settings, so they are kept small.
        const BYTES_MAX: usize = 1 << 20;
        let is_toml = content_type_ends(request.headers(), &["toml"]);
        let bytes = body::whole(request.into_body(), BYTES_MAX).await?;
        let text = decode::text(&bytes)?;
        if is_toml {
            return Ok(Self { value: decode::toml(&text)?, toml: Some(text.into_owned()) });
        }
        let value = decode::json(&text).map_err(|mut problem| {
            if problem.code == Code::MALFORMED.name {
                problem.detail += "; for TOML, send Content-Type: application/toml";
            }
            problem
        });
        Ok(Self { value: value?, toml: None })
    }
}

impl<T: Send + 'static> Settings<T> {
    /// Hands the settings to `configure`, and adds the line to a refusal that names a field.
    pub async fn apply<R: Send + 'static, E: Into<Problem> + Send + 'static>(
        self,
        configure: impl FnOnce(T) -> Result<R, E> + Send + 'static,
    ) -> Reply<R> {
        let Self { value, toml } = self;
        answer(|| configure(value))
            .await
            .map_err(|problem| decode::place_in_toml(problem, &toml.unwrap_or_default()))
    }
}

/// A body that is read as it comes.
pub struct Upload(pub Body);

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = Infallible;

    async fn from_request(request: Request, _: &S) -> Result<Self, Infallible> {
        Ok(Self(request.into_body()))
    }
}
