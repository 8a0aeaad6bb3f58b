//! Hides Secrets' values as changes are recorded, so that no format can show them.

use std::cmp::Reverse;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::diagnostic::without_credentials;
use crate::k8s::Object;
use crate::yaml::{Node, Value};

const HIDDEN: &str = "<hidden>";

/// A shorter value, such as `true` or `admin`, turns up elsewhere by chance.
const SHORTEST_TRACED: usize = 6;

/// The values of some Secrets, to find the copies that `replacements` and `vars` make of them.
#[derive(Default)]
pub struct Secrets {
    /// Longest first, as one may hold another.
    values: Vec<String>,
}

impl Secrets {
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let objects: Vec<&Object> = objects.into_iter().collect();
        let mut values = Vec::new();
        for secret in objects.iter().filter(|object| object.kind() == "Secret") {
            let entries = secret.node["data"].entries().chain(secret.node["stringData"].entries());
            for text in entries.filter_map(|(_, value)| value.text()) {
                let joined: String = text.split_whitespace().collect();
                let decoded =
                    STANDARD.decode(joined).ok().and_then(|it| String::from_utf8(it).ok());
                values.extend(decoded.iter().map(|it| it.trim().to_owned()));
                values.push(text.trim().to_owned());
            }
        }
        // Names are shown anyway, and a user name such as `postgres` would only leave holes in them.
        let is_name = |value: &str| {
            objects.iter().any(|it| it.name().contains(value) || it.namespace() == value)
        };
        values.retain(|value| value.len() >= SHORTEST_TRACED && !is_name(value));
        values.sort_by_key(|value| Reverse(value.len()));
        Self { values }
    }

    /// A copy of `node` that may be shown. Of a `secret` one only keys remain.
    pub fn hide(&self, node: &Node, secret: bool) -> Node {
        match &node.value {
            Value::Scalar(_) if secret || quotes_secret(node) => HIDDEN.into(),

            Value::Scalar(scalar) => match self.scrub(&scalar.text) {
                clean if clean == scalar.text => node.clone(),
                clean => clean.as_str().into(),
            },
            Value::List(items) => {
                items.iter().map(|item| self.hide(item, secret)).collect::<Vec<_>>().into()
            }
            Value::Map(map) => {
                let mut map = map.as_ref().clone();
                for entry in &mut map.0 {
                    let secret = secret || is_value(node, &entry.key);
                    entry.value = self.hide(&entry.value, secret);
                }
                map.into()
            }
        }
    }

    pub fn scrub(&self, text: &str) -> String {
        self.values.iter().fold(without_credentials(text), |text, it| text.replace(it, HIDDEN))
    }
}

/// Whether `map` is a Secret, at any depth of an object, and `key` may hold its values. Only keys
/// known to be harmless pass, so a misspelt `stringdata` is hidden too.
pub fn is_value(map: &Node, key: &str) -> bool {
    const HARMLESS: [&str; 8] =
        ["apiVersion", "apiGroup", "group", "kind", "metadata", "name", "namespace", "type"];
    let is_secret = map["kind"].text() == Some("Secret");
    key == "stringData" || (is_secret && key != "immutable" && !HARMLESS.contains(&key))
}

/// Whether `node` is text with a Secret's manifest in it, as in `last-applied-configuration`.
pub fn quotes_secret(node: &Node) -> bool {
    let Some(text) = node.text().filter(|text| text.contains("Secret")) else { return false };
    let bare: String = text.chars().filter(|c| !" \"'\\".contains(*c)).collect();
    let mut kinds = bare.split("kind:Secret").skip(1);
    kinds.any(|rest| !rest.starts_with(char::is_alphabetic))
        && (bare.contains("data:") || bare.contains("stringData:"))
}
