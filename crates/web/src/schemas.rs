//! Mends the derived schemas where they differ from what is on the wire.

use kvengine::{Id, Name, Text};
use serde_json::{Value, json};

/// Applies every correction to the document.
pub fn corrected(mut document: Value) -> Value {
    let schemas = &mut document["components"]["schemas"];
    merge(schemas, wire_forms());
    let originals = schemas.clone();
    for_each_object(schemas, &|schema| open_flattened(schema, &originals));
    for_each_object(&mut document, &name_unsigned);
    document
}

/// What the types' own `Serialize` and `Deserialize` do, which a derive cannot see, as a JSON merge
/// patch. A limit in bytes is given in characters, so the server may refuse more than this does.
fn wire_forms() -> Value {
    let (text_or_integer, time) = (["string", "integer"], json!({"type": ["string", "number"]}));
    json!({
        "Name": {"pattern": "^[A-Za-z0-9._-]+$", "minLength": 1, "maxLength": Name::LEN_MAX},
        "Id": {"type": text_or_integer, "minLength": 1, "maxLength": Id::LEN_MAX},
        "Text": {"type": text_or_integer, "maxLength": Text::LEN_MAX},
        "Time": time,
        "OffsetTime": time,
        // `/docs` would fill it in, and no made-up cursor is valid.
        "Cursor": {"examples": null},
        "Basket": {"properties": {"lines": {"minItems": 1}}},
        "Money": {"pattern": "^[0-9]+(\\.[0-9]+)?$"},
        "Currency": {"pattern": "^[A-Za-z]{3}$"},
        "Fingerprint": {"type": ["string", "integer", "null"]},
        "Status": {
            "type": "integer",
            "enum": [1, 2, 3, 4, 5],
            "description": "1: a new customer's pack; 2: an old one's; 3: flagged; 4: sold out; 5: nothing.",
        },
        "Webhook": {"properties": {"secret": {
            "type": ["string", "null"],
            "writeOnly": true,
            "description": "`whsec_` and 24 to 64 bytes in base64. Left out, the earlier one is kept.",
        }}},
        "Side": {"type": "integer", "enum": [1, -1, 0]},
        "BoardSettings": {"examples": [{"downvotes": true, "voting_days": 7}]},
        "Day": {"examples": ["2015-05-17"]},
        "Visit": {"examples": [{"path": "/cart", "visitor": "ann"}]},
        "SiteSettings": {
            "examples": [{"timezone": "Asia/Shanghai", "origins": ["https://shop.example"]}],
            "properties": {
                "query": {"oneOf": [
                    {"type": "string", "enum": ["keep", "drop"]},
                    {"type": "array", "items": {"type": "string"}},
                ]},
                "keep_days": {"type": null, "format": null, "minimum": null, "oneOf": [
                    {"type": ["integer", "null"], "minimum": 0},
                    {"type": "string", "enum": ["forever"]},
                ]},
            },
        },
    })
}

/// As in RFC 7386, null removes a field.
fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (name, change) in changes {
                match change {
                    Value::Null => _ = fields.remove(&name),
                    change => merge(fields.entry(name).or_insert(Value::Null), change),
                }
            }
        }
        (target, patch) => *target = patch,
    }
}

/// A reply that flattens a request's type is derived as `allOf` that type and its further fields.
/// Nothing could match that if the type refuses unknown fields, so it gets a copy that does not.
fn open_flattened(schema: &mut Value, originals: &Value) {
    for part in schema.get_mut("allOf").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = part["$ref"].as_str().and_then(|path| path.rsplit('/').next());
        let original = &originals[name.unwrap_or_default()];
        if original["additionalProperties"] == false {
            *part = original.clone();
            merge(part, json!({"additionalProperties": null, "examples": null}));
        }
    }
}

/// An unsigned integer is derived with a signed format, which holds only half of its values.
fn name_unsigned(schema: &mut Value) {
    if let Some(format @ ("int32" | "int64")) = schema["format"].as_str()
        && schema["minimum"].is_u64()
    {
        schema["format"] = format!("u{format}").into();
    }
}

fn for_each_object(value: &mut Value, visit: &impl Fn(&mut Value)) {
    if value.is_object() {
        visit(value);
    }
    match value {
        Value::Object(fields) => {
            fields.values_mut().for_each(|inner| for_each_object(inner, visit))
        }
        Value::Array(items) => items.iter_mut().for_each(|inner| for_each_object(inner, visit)),
        _ => {}
    }
}
