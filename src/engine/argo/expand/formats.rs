//! Reads YAML and JSON, and writes JSON, as the Go libraries that Argo CD uses do.

use serde_json::Value as Json;

use super::limits::{Budget, NODE_SIZE};
use super::stop::{Outcome, Stop};
use super::value::Value;
use crate::diagnostic::{Diagnostic, Source};
use crate::yaml::{self, Duplicates, Entry, KeyStyle, Node, Scalar};

/// Reads the first document as sigs.k8s.io/yaml does: `yes` and `off` are booleans, and the last of
/// two equal keys wins. Returns null if there is no document.
pub fn read_yaml(text: &str, budget: &Budget) -> Outcome<Json> {
    if text.is_empty() {
        return Ok(Json::Null);
    }
    budget.keep(text.len())?;
    // The text may be a template's result, which no file holds, so a fault has no location.
    let documents = yaml::parse_with(&Source::new("", text), Duplicates::LastWins)
        .map_err(|error| Diagnostic::error(&error.message).fix("correct the YAML"))?;
    documents.first().map_or(Ok(Json::Null), |node| convert(node, budget))
}

fn convert(node: &Node, budget: &Budget) -> Outcome<Json> {
    budget.keep(NODE_SIZE + node.text().map_or(0, str::len))?;
    match &node.value {
        yaml::Value::Scalar(scalar) => scalar_json(scalar),
        yaml::Value::List(items) => items.iter().map(|item| convert(item, budget)).collect(),
        yaml::Value::Map(_) => {
            let mut fields = serde_json::Map::new();
            for entry in node.map_entries() {
                budget.keep(entry.key.len())?;
                fields.insert(key_text(entry)?, convert(&entry.value, budget)?);
            }
            Ok(fields.into())
        }
    }
}

fn scalar_json(scalar: &Scalar) -> Outcome<Json> {
    if let Some(flag) = scalar.as_old_bool() {
        return Ok(flag.into());
    }
    match serde_json::to_value(scalar) {
        Ok(json) if scalar.as_float().is_none_or(f64::is_finite) => Ok(json),
        _ => Err(Stop::failed(format!("JSON cannot hold `{}`", scalar.text), "put it in quotes")),
    }
}

/// Returns a key as JSON has it, where a bare `on` has become `true`.
fn key_text(entry: &Entry) -> Outcome<String> {
    if entry.key_style != KeyStyle::Plain {
        return Ok(entry.key.to_string());
    }
    Ok(match scalar_json(&Scalar::plain(entry.key.clone()))? {
        typed @ (Json::Bool(_) | Json::Number(_)) => typed.to_string(),
        _ => entry.key.to_string(),
    })
}

/// Writes compact JSON with sorted keys. Go escapes `<`, `>` and `&` unless it is told not to.
pub fn to_json(value: &Value, escapes_html: bool) -> String {
    escaped(&plain_json(value).to_string(), escapes_html)
}

/// Writes JSON that is indented by two spaces.
pub fn to_pretty_json(value: &Value) -> String {
    escaped(&format!("{:#}", plain_json(value)), true)
}

fn escaped(text: &str, escapes_html: bool) -> String {
    let text = text.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029");
    if !escapes_html {
        return text;
    }
    text.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026")
}

/// Converts a value to JSON, in which a whole float has no fraction.
pub fn plain_json(value: &Value) -> Json {
    match value {
        Value::Missing | Value::Null => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => match number.to_string().parse::<i64>() {
            Ok(whole) => whole.into(),
            Err(_) => (*number).into(),
        },
        Value::Text(text) => (**text).into(),
        Value::List(list) => list.items.iter().map(plain_json).collect(),
        Value::Map(map) => map.items.iter().map(|(k, v)| (k.to_string(), plain_json(v))).collect(),
    }
}
