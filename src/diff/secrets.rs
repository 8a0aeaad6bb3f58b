//! Hides secrets as changes are recorded, so that no format can show them.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::diagnostic::redact::{
    HIDDEN, is_secret_flag, is_secret_name, is_secret_value, redact_text,
};
use crate::k8s::Object;
use crate::yaml::{Map, Node, Value};

/// A shorter value, such as `true` or `admin`, turns up elsewhere by chance.
const MIN_TRACED_LEN: usize = 6;

/// The values of some Secrets, to find the copies that `replacements` and `vars` make of them.
pub struct Secrets {
    /// Finds the values. There is none if it could not be built, and then no text may be shown.
    values: Option<AhoCorasick>,
    /// The Secrets' names, which a field such as `adminSecret` may hold in place of a value.
    names: HashSet<String>,
}

/// What a mapping says of the fields in it.
pub struct Parent<'a> {
    is_secret: bool,
    name: Option<&'a str>,
    /// An ExternalSecret's `secretKey` is the key to write, and no secret.
    is_reference: bool,
}

impl<'a> Parent<'a> {
    pub fn of(map: &'a Node) -> Self {
        let is_reference = map.get("remoteRef").is_some();
        Self { is_secret: is_secret(map), name: map["name"].text(), is_reference }
    }
}

impl Default for Secrets {
    fn default() -> Self {
        Self::of([])
    }
}

impl Secrets {
    /// Collects the values of the Secrets among `objects`, and the secrets that their charts were given.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let objects: Vec<&Object> = objects.into_iter().collect();
        let (mut values, mut names) = (Vec::new(), HashSet::new());
        for secret in objects.iter().filter(|object| is_secret(&object.node)) {
            names.insert(secret.name().to_owned());
            let entries = secret.node["data"].entries().chain(secret.node["stringData"].entries());
            for text in entries.filter_map(|(_, value)| value.text()) {
                values.extend(decode(text).map(|decoded| decoded.trim().to_owned()));
                values.push(text.trim().to_owned());
            }
        }
        for chart in objects.iter().filter_map(|object| object.chart.as_ref()) {
            for secret in &chart.secrets {
                values.extend([secret.trim().to_owned(), STANDARD.encode(secret)]);
            }
        }
        values.sort_unstable();
        values.dedup();
        values.retain(|value| value.len() >= MIN_TRACED_LEN);
        Self { values: AhoCorasick::new(not_in_a_name(values, &objects)).ok(), names }
    }

    /// Returns a copy of `node` that may be shown. Of a `secret` one only keys remain.
    pub fn hide(&self, node: &Node, secret: bool) -> Node {
        match &node.value {
            Value::Scalar(_) if secret || quotes_secret(node) => HIDDEN.into(),
            Value::Scalar(scalar) => match self.scrub(&scalar.text) {
                clean if clean == scalar.text => node.clone(),
                clean => clean.as_str().into(),
            },
            Value::List(items) => {
                let mut shown = Vec::new();
                for (at, item) in items.iter().enumerate() {
                    shown.push(self.hide(item, secret || is_secret_argument(items, at)));
                }
                shown.into()
            }
            Value::Map(map) => {
                let mut shown = Map::clone(map);
                let parent = Parent::of(node);
                for entry in &mut shown.0 {
                    let is_value = secret || self.is_value(&parent, &entry.key, &entry.value);
                    entry.key = self.key(&entry.key, &[&entry.value], secret).into();
                    entry.value = self.hide(&entry.value, is_value);
                }
                shown.0.dedup_by(|a, b| a.key == b.key);
                shown.into()
            }
        }
    }

    /// Returns `text` without the Secrets' values, and without what else looks like a secret.
    pub fn scrub(&self, text: &str) -> String {
        let Some(values) = &self.values else { return HIDDEN.to_owned() };
        // One value may hold or overlap another, and then both go under one mark.
        let mut places: Vec<_> = values.find_overlapping_iter(text).map(|it| it.range()).collect();
        places.sort_by_key(|place| place.start);
        let (mut clean, mut done) = (String::new(), 0);
        for place in places {
            if let Some(between) = text.get(done..place.start) {
                clean.extend([between, HIDDEN]);
            }
            done = done.max(place.end);
        }
        redact_text(&(clean + text.get(done..).unwrap_or_default()))
    }

    /// Returns `key` as it may be shown. kustomize makes a key of each line in an env file, so in a
    /// `secret` mapping one that is malformed or has none of `values` may be a piece of a value.
    pub fn key(&self, key: &str, values: &[&Node], secret: bool) -> String {
        let is_valid = key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if secret && (!is_valid || values.iter().all(|value| is_blank(value))) {
            return HIDDEN.to_owned();
        }
        redact_text(key)
    }

    /// Whether `key` of `map`, at any depth of an object, may hold a secret. In a Secret only keys
    /// known to be harmless pass, so a misspelt `stringdata` is hidden too.
    pub fn is_value(&self, map: &Parent, key: &str, value: &Node) -> bool {
        const HARMLESS: [&str; 9] = [
            "apiVersion",
            "apiGroup",
            "group",
            "kind",
            "metadata",
            "name",
            "namespace",
            "type",
            "immutable",
        ];
        key == "stringData"
            || (map.is_secret && !HARMLESS.contains(&key))
            || self.is_named_secret(map, key, value)
    }

    /// Whether the value is named as a secret: by its key, or by the `name` beside a `value`.
    fn is_named_secret(&self, map: &Parent, key: &str, value: &Node) -> bool {
        let name = map.name.filter(|_| key == "value").unwrap_or(key);
        let Some(value) = value.text().or(value["value"].text()) else { return false };
        is_secret_name(name)
            && is_secret_value(value)
            && !map.is_reference
            && !self.names.contains(value)
    }
}

/// Whether the item at `at` is the value of a flag such as `--password`.
pub fn is_secret_argument(items: &[Node], at: usize) -> bool {
    let text = |at: usize| items.get(at).and_then(Node::text);
    at.checked_sub(1).and_then(text).is_some_and(is_secret_flag)
        && text(at).is_some_and(|value| !value.starts_with("--") && is_secret_value(value))
}

/// Whether `node` is text with a Secret's manifest in it, as in `last-applied-configuration`.
pub fn quotes_secret(node: &Node) -> bool {
    let Some(text) = node.text().filter(|text| text.contains("Secret")) else { return false };
    let bare: String = text.chars().filter(|c| !" \"'\\".contains(*c)).collect();
    let mut kinds = bare.split("kind:Secret").skip(1);
    kinds.any(|rest| !rest.starts_with(char::is_alphabetic))
        && (bare.contains("data:") || bare.contains("stringData:"))
}

fn is_secret(node: &Node) -> bool {
    node["kind"].text().is_some_and(|kind| kind.eq_ignore_ascii_case("Secret"))
}

/// Drops the values that are part of a name. Those are shown anyway, and hiding a user name such as
/// `postgres` would only leave holes in them.
fn not_in_a_name(values: Vec<String>, objects: &[&Object]) -> Vec<String> {
    let Ok(search) = AhoCorasick::new(&values) else { return values };
    let mut shown: HashSet<&str> = objects.iter().map(|object| object.namespace()).collect();
    for name in objects.iter().map(|object| object.name()) {
        shown.extend(search.find_overlapping_iter(name).filter_map(|it| name.get(it.range())));
    }
    values.into_iter().filter(|value| !shown.contains(value.as_str())).collect()
}

/// Whether `value` is empty, or the padding that is left when a line of base64 is split at `=`.
fn is_blank(value: &Node) -> bool {
    let is_padding = |text: &str| text.chars().all(|c| "=\"' ".contains(c));
    value.is_null() || value.text().and_then(decode).is_some_and(|text| is_padding(&text))
}

fn decode(text: &str) -> Option<String> {
    let joined: String = text.split_whitespace().collect();
    String::from_utf8(STANDARD.decode(joined).ok()?).ok()
}
