//! Any format that an nginx `log_format` string describes.
//!
//! A variable's value runs to the literal text that follows it in the string.

use std::borrow::Cow;

use memchr::memmem;

use super::time::{COMMON_LEN, StampReader};
use super::{BAD_TIME, Entry, Field, Reason, UNCLOSED_QUOTE, status, word};

const MISMATCH: Reason = "does not match the format";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Variable {
    Peer,
    Forwarded,
    LocalTime,
    Time,
    Request,
    Method,
    Target,
    Path,
    Query,
    Status,
    Agent,
    Other,
}

impl Variable {
    fn named(name: &str) -> Self {
        match name {
            "remote_addr" => Self::Peer,
            "http_x_forwarded_for"
            | "proxy_add_x_forwarded_for"
            | "http_forwarded"
            | "http_x_real_ip"
            | "http_cf_connecting_ip"
            | "http_true_client_ip"
            | "http_fastly_client_ip"
            | "http_x_client_ip"
            | "proxy_protocol_addr" => Self::Forwarded,
            "time_local" => Self::LocalTime,
            "time_iso8601" | "msec" => Self::Time,
            "request" => Self::Request,
            "request_method" => Self::Method,
            "request_uri" => Self::Target,
            "uri" | "document_uri" => Self::Path,
            "args" | "query_string" => Self::Query,
            "status" => Self::Status,
            "http_user_agent" => Self::Agent,
            _ => Self::Other,
        }
    }
}

/// A compiled `log_format` string.
#[derive(Clone, Debug)]
pub(super) struct Template {
    opening: String,
    /// Each variable with the literal text after it.
    fields: Vec<(Variable, String)>,
}

impl Template {
    pub fn compile(text: &str) -> Result<Self, String> {
        // Written together, these three are the request's target.
        let text = unquote(text).replace("\\t", "\t").replace("$uri$is_args$args", "$request_uri");
        let mut pieces = text.trim().split('$');
        let opening = pieces.next().unwrap_or_default().to_owned();
        let fields = pieces.map(|piece| {
            let braced = piece.strip_prefix('{').and_then(|piece| piece.split_once('}'));
            let name_len = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let (name, literal) = braced.unwrap_or(piece.split_at(name_len.unwrap_or(piece.len())));
            (Variable::named(&name.to_ascii_lowercase()), literal.to_owned())
        });
        let template = Self { opening, fields: fields.collect() };
        template.check().map(|()| template)
    }

    fn check(&self) -> Result<(), String> {
        use Variable::*;
        if self.fields.is_empty() {
            return Err("give auto, common, combined, caddy, w3c, or an nginx log_format string such as \
                '$remote_addr [$time_local] \"$request\" $status', in single quotes so that the shell keeps each $"
                .into());
        }
        for (any_of, names) in [
            (&[Peer, Forwarded][..], "$remote_addr"),
            (&[LocalTime, Time], "$time_local, $time_iso8601 or $msec"),
            (&[Request, Target, Path], "$request, $request_uri or $uri"),
        ] {
            if !self.fields.iter().any(|(variable, _)| any_of.contains(variable)) {
                return Err(format!("the log_format string needs {names}"));
            }
        }
        let is_ambiguous = |pair: &[(Variable, String)]| {
            pair[0].1.is_empty()
                && !matches!((pair[0].0, pair[1].0), (Other, Other | Target | Path))
        };
        if self.fields.windows(2).any(is_ambiguous) {
            return Err(
                "two variables have nothing between them, so their values cannot be told apart"
                    .into(),
            );
        }
        Ok(())
    }

    pub fn parse<'a>(&self, line: &'a [u8], stamps: &mut StampReader) -> Result<Entry<'a>, Reason> {
        let mut values = [None::<&[u8]>; Variable::Other as usize + 1];
        let mut rest = line.strip_prefix(self.opening.as_bytes()).ok_or(MISMATCH)?;
        for (index, (variable, literal)) in self.fields.iter().enumerate() {
            let next = self.fields.get(index + 1).map(|(variable, _)| *variable);
            let (value, after) =
                rest.split_at(value_len(*variable, literal.as_bytes(), next, rest)?);
            rest = after.strip_prefix(literal.as_bytes()).ok_or(MISMATCH)?;
            // Of two variables with one meaning, the first that has a value counts.
            let slot = &mut values[*variable as usize];
            if matches!(slot, None | Some(b"" | b"-")) {
                *slot = Some(value);
            }
        }
        let value = |variable: Variable| values[variable as usize];
        let time = value(Variable::LocalTime).or(value(Variable::Time));
        let mut entry = Entry {
            // A format with only a forwarded address was written behind a proxy.
            peer: value(Variable::Peer).unwrap_or(b"localhost").into(),
            forwarded: unescape(value(Variable::Forwarded).unwrap_or_default()),
            rest,
            stamp: time.and_then(|time| stamps.read(time)).ok_or(BAD_TIME)?,
            is_get: value(Variable::Method).is_none_or(|method| method == b"GET"),
            status: value(Variable::Status).map_or(Ok(200), status)?,
            agent: unescape(value(Variable::Agent).unwrap_or_default()),
            ..Entry::default()
        };
        if let Some(request) = value(Variable::Request) {
            entry.set_request(Field::new(request));
        } else if let Some(target) = value(Variable::Target) {
            entry.target = unescape(target);
        } else {
            let query = value(Variable::Query).filter(|query| *query != b"-").unwrap_or_default();
            let target = [value(Variable::Path).unwrap_or_default(), b"?", query].concat();
            entry.target = unescape(&target).into_owned().into();
        }
        Ok(entry)
    }
}

fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    Field::new(text).unescape()
}

/// How much of `text` is the value of `variable`.
fn value_len(
    variable: Variable,
    literal: &[u8],
    next: Option<Variable>,
    text: &[u8],
) -> Result<usize, Reason> {
    if literal.starts_with(b"\"") {
        return Field::until_quote(text).map(|field| field.text.len()).ok_or(UNCLOSED_QUOTE);
    }
    // These values hold spaces of their own.
    let least = match variable {
        Variable::LocalTime => COMMON_LEN.min(text.len()),
        Variable::Request if literal.starts_with(b" ") => {
            memmem::find(text, b" HTTP/").map_or(0, |at| at + 1)
        }
        Variable::Forwarded => {
            let mut rest = text;
            while let ([.., b','], after) = word(rest) {
                rest = after;
            }
            if literal.trim_ascii().is_empty() { text.len() - rest.len() } else { 0 }
        }
        _ => 0,
    };
    let text = &text[least..];
    Ok(least
        + match (literal, next) {
            ([], None) if variable == Variable::Agent => text.len(),
            ([], None) => word(text).0.len(),
            ([], Some(Variable::Other)) => 0,
            // `$host$request_uri`
            ([], Some(_)) => memchr::memchr(b'/', text).ok_or(MISMATCH)?,
            _ => memmem::find(text, literal).ok_or(MISMATCH)?,
        })
}

/// Joins the quoted pieces of a directive pasted from nginx.conf.
fn unquote(text: &str) -> String {
    let text = text.trim();
    if text.starts_with("log_format") && text.contains('\'') || text.starts_with('\'') {
        text.split('\'').skip(1).step_by(2).collect()
    } else {
        text.to_owned()
    }
}
