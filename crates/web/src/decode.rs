//! Turns JSON, TOML and query strings into requests, with errors that name the field and the line.

use std::{borrow::Cow, fmt::Display};

use kvengine::Code;
use serde::de::DeserializeOwned;
use serde_json::error::Category;
use toml::de::{DeTable, DeValue};

use crate::problem::Problem;

/// UTF-8, or whatever a byte order mark says.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(bytes);
    if had_errors { Err(not_text()) } else { Ok(text) }
}

pub fn not_text() -> Problem {
    Problem::new(Code::MALFORMED, "this is not UTF-8 text; save it as UTF-8")
}

fn invalid(path: &serde_path_to_error::Path, problem: impl Display) -> Problem {
    let detail =
        if path.iter().len() == 0 { problem.to_string() } else { format!("{path}: {problem}") };
    Problem::new(Code::INVALID, detail)
}

pub fn json<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    // Serde would fill a struct from an array, by position.
    let is_object = text.trim_ascii_start().starts_with('{');
    if is_object && let Ok(value) = serde_json::from_str(text) {
        return Ok(value);
    }
    // Tracking the path costs time, so only a failure is read again.
    let malformed = |error| Problem::new(Code::MALFORMED, format!("this is not JSON: {error}"));
    serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(malformed)?;
    if !is_object {
        return Err(Problem::new(
            Code::INVALID,
            "give one JSON object, or one on each line as application/x-ndjson",
        ));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(
        |error| match error.inner().classify() {
            Category::Data => invalid(error.path(), error.inner()),
            _ => malformed(error.into_inner()),
        },
    )
}

pub fn query<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(text.as_bytes()))
        .map_err(|error| invalid(error.path(), error.inner()))
}

pub fn toml<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    let placed = |error: &toml::de::Error| {
        let line = error.span().filter(|span| span.end > 0).map(|span| at_line(text, span.start));
        format!("{}{}", error.message(), line.unwrap_or_default())
    };
    let parsed = toml::Deserializer::parse(text).map_err(|error| {
        Problem::new(Code::MALFORMED, format!("this is not TOML: {}", placed(&error)))
    })?;
    serde_path_to_error::deserialize(parsed)
        .map_err(|error| invalid(error.path(), placed(error.inner())))
}

/// Adds its line in `text` to a problem whose detail starts with a field like `packs.new.coupons[0]`.
pub fn place_in_toml(mut problem: Problem, text: &str) -> Problem {
    let offset = || {
        let (path, _) = problem.detail.split_once(": ")?;
        let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
        let (mut value, mut offset) = (&root, None);
        for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
            let Some(child) =
                step.parse::<usize>().map_or_else(|_| value.get(step), |index| value.get(index))
            else {
                break;
            };
            (value, offset) = (child.get_ref(), Some(child.span().start));
        }
        offset
    };
    let line = offset().map(|offset| at_line(text, offset));
    problem.detail += &line.unwrap_or_default();
    problem
}

fn at_line(text: &str, offset: usize) -> String {
    format!(" at line {}", text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1)
}
