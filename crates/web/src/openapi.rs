//! Builds the router and the OpenAPI document together, from the types of the handlers, so that
//! the two cannot disagree.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    handler::Handler,
    http::Method,
    response::Response,
    routing::{MethodFilter, on},
};
use kvengine::{Cursor, Id, Limit, Name, Time};
use serde_json::{Map, Value, json};
use utoipa::{IntoParams, ToSchema};

use crate::{
    App,
    extract::{Json, OneOrMany, Query, Settings, Upload, WantsCsv},
    problem::Problem,
    reply::{JSON, NDJSON, Reply},
};

/// The routes so far, and what is said of them.
#[derive(Default)]
pub struct Api {
    pub router: Router<Arc<App>>,
    /// Groups the routes that follow.
    pub tag: &'static str,
    paths: Value,
    schemas: Map<String, Value>,
}

impl Api {
    pub fn route<H, T: 'static, Inputs>(
        &mut self,
        method: Method,
        path: &'static str,
        handler: H,
        summary: &str,
    ) where
        H: Handler<T, Arc<App>> + Described<Inputs>,
    {
        let parts = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameters = parts.map(|name| {
            let schema = match name {
                "campaign" | "board" | "site" => self.schema::<Name>(),
                "coupon" => self.schema::<coupon::CouponId>(),
                _ => self.schema::<Id>(),
            };
            json!({"name": name, "in": "path", "required": true, "schema": schema})
        });
        let parameters: Vec<_> = parameters.collect();
        let words: Vec<_> = std::any::type_name::<H>().split("::").skip(2).collect();
        let failure = json!({"description": "A failure", "content": {"application/problem+json": {"schema": self.schema::<Problem>()}}});
        let mut operation = json!({
            "tags": [self.tag],
            "summary": summary,
            "operationId": words.join("_"),
            "parameters": parameters,
            "responses": {"200": {"description": "Success"}, "default": failure},
        });
        H::describe(&mut operation, self);
        self.paths[path][method.as_str().to_lowercase()] = operation;
        let filter = MethodFilter::try_from(method).expect("routes use the usual methods");
        self.router = std::mem::take(&mut self.router).route(path, on(filter, handler));
    }

    /// Adds `T` and the types within it to the document, and gives a reference to it.
    fn schema<T: ToSchema>(&mut self) -> Value {
        let mut found = vec![(T::name().into_owned(), T::schema())];
        T::schemas(&mut found);
        for (name, schema) in found {
            let earlier = self.schemas.insert(name.clone(), json!(schema));
            debug_assert!(
                earlier.is_none_or(|earlier| earlier == json!(schema)),
                "two types are called {name}"
            );
        }
        json!({"$ref": format!("#/components/schemas/{}", T::name())})
    }

    pub fn document(&mut self) -> Value {
        // Queries refer to these without saying so.
        let _ = [
            self.schema::<Cursor>(),
            self.schema::<Limit>(),
            self.schema::<Time>(),
            self.schema::<coupon::Bound>(),
        ];
        let _ = [
            self.schema::<uvcount::Day>(),
            self.schema::<uvcount::Period>(),
            self.schema::<voting::Order>(),
        ];
        crate::schemas::corrected(json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Tally",
                "description": "A first-order coupon gift, article voting and unique-visitor counts.",
                "version": env!("CARGO_PKG_VERSION"),
                "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
            },
            "paths": self.paths,
            "components": {"schemas": self.schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
            "security": [{}, {"token": []}],
        }))
    }
}

/// A handler whose inputs and output can be described.
pub trait Described<Inputs> {
    fn describe(operation: &mut Value, api: &mut Api);
}

macro_rules! described {
    ($(($($input:ident),*))*) => {$(
        impl<H: Fn($($input),*) -> F, F: Future<Output: Output>, $($input: Input),*> Described<($($input,)*)> for H {
            fn describe(operation: &mut Value, api: &mut Api) {
                $($input::describe(operation, api);)*
                F::Output::describe(operation, api);
            }
        }
    )*};
}

described! { (A) (A, B) (A, B, C) (A, B, C, D) }

/// Something that a handler takes.
pub trait Input {
    fn describe(_operation: &mut Value, _api: &mut Api) {}
}

/// Something that a handler gives.
pub trait Output {
    fn describe(operation: &mut Value, api: &mut Api);
}

fn takes(operation: &mut Value, content_type: &str, schema: Value) {
    operation["requestBody"]["required"] = true.into();
    operation["requestBody"]["content"][content_type]["schema"] = schema;
}

fn gives(operation: &mut Value, content_type: &str, schema: Value) {
    operation["responses"]["200"]["content"][content_type]["schema"] = schema;
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

impl Input for State<Arc<App>> {}

impl<T: IntoParams> Input for Query<T> {
    fn describe(operation: &mut Value, _: &mut Api) {
        for mut parameter in T::into_params(|| None).into_iter().map(|parameter| json!(parameter)) {
            // A query leaves a parameter out; it has no null.
            let schema = &mut parameter["schema"];
            if let Some(Value::Array(choices)) = schema.get_mut("oneOf") {
                choices.retain(|choice| choice["type"] != "null");
            }
            if let Some(Value::Array(types)) = schema.get_mut("type") {
                types.retain(|kind| kind != "null");
            }
            operation["parameters"].as_array_mut().expect("it starts as one").push(parameter);
        }
    }
}

impl Input for WantsCsv {
    fn describe(operation: &mut Value, _: &mut Api) {
        gives(operation, "text/csv", text("With `Accept: text/csv`."));
    }
}

impl<T: ToSchema> Input for Json<T> {
    fn describe(operation: &mut Value, api: &mut Api) {
        takes(operation, JSON, api.schema::<T>());
    }
}

impl<T: ToSchema> Input for Settings<T> {
    fn describe(operation: &mut Value, api: &mut Api) {
        Json::<T>::describe(operation, api);
        takes(operation, "application/toml", text("The same settings."));
    }
}

impl<T: ToSchema> Input for OneOrMany<T> {
    fn describe(operation: &mut Value, api: &mut Api) {
        Json::<T>::describe(operation, api);
        takes(operation, NDJSON, text("One request on each line."));
        gives(operation, NDJSON, text("For NDJSON: a result or a problem for each line."));
    }
}

impl Input for Upload {
    fn describe(operation: &mut Value, _: &mut Api) {
        takes(operation, "text/plain", text("An access log, which may be gzipped."));
    }
}

impl<T: ToSchema> Output for Reply<T> {
    fn describe(operation: &mut Value, api: &mut Api) {
        gives(operation, JSON, api.schema::<T>());
    }
}

impl Output for Result<Response, Problem> {
    fn describe(operation: &mut Value, _: &mut Api) {
        operation["responses"]["200"]["content"]["*/*"] = json!({});
    }
}
