//! The functions that read and write JSON, YAML and base64, and that hash.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::super::formats::{plain_json, read_yaml, to_json, to_pretty_json};
use super::super::stop::Outcome;
use super::super::value::{Fields, Value};
use super::{Call, Function};
use crate::yaml::to_go_string;

pub const FUNCTIONS: &[Function] = &[
    ("toJson", 1..=1, |c| Ok(to_json(c.value(0), true).into())),
    ("mustToJson", 1..=1, |c| Ok(to_json(c.value(0), true).into())),
    ("toRawJson", 1..=1, |c| Ok(to_json(c.value(0), false).into())),
    ("toPrettyJson", 1..=1, |c| Ok(to_pretty_json(c.value(0)).into())),
    ("fromJson", 1..=1, |c| Ok(from_json(c.text(0)?).unwrap_or(Value::Missing))),
    ("mustFromJson", 1..=1, |c| from_json(c.text(0)?).ok_or_else(|| c.wrong(0, "JSON"))),
    ("toYaml", 1..=1, |c| {
        Ok(to_go_string(&plain_json(c.value(0))).ok_or_else(|| c.unknown())?.into())
    }),
    ("fromYaml", 1..=1, |c| from_yaml(c, Value::map(Fields::new()))),
    ("fromYamlArray", 1..=1, |c| from_yaml(c, Value::list(Vec::new()))),
    ("b64enc", 1..=1, |c| Ok(BASE64_STANDARD.encode(c.text(0)?).into())),
    ("b64dec", 1..=1, from_base64),
    ("sha256sum", 1..=1, sha256),
];

fn from_json(text: &str) -> Option<Value> {
    serde_json::from_str::<Json>(text).ok().map(|json| Value::from(&json))
}

/// Reads a collection of the same kind as `empty` (applicationset/utils/template_functions.go).
fn from_yaml(call: &Call, empty: Value) -> Outcome<Value> {
    match Value::from(&read_yaml(call.text(0)?, &call.renderer.budget)?) {
        Value::Null => Ok(empty),
        value if value.kind() == empty.kind() => Ok(value),
        value => Err(call.fails(format!("reads {}, not {}", value.kind(), empty.kind()))),
    }
}

fn from_base64(call: &Call) -> Outcome<Value> {
    let bytes = BASE64_STANDARD.decode(call.text(0)?).map_err(|_| call.unknown())?;
    Ok(String::from_utf8(bytes).map_err(|_| call.unknown())?.into())
}

fn sha256(call: &Call) -> Outcome<Value> {
    let digest = Sha256::digest(call.text(0)?);
    Ok(digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
}
