//! Compares two nodes field by field.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use similar::{Algorithm, capture_diff_slices_by_key};

use super::secrets::{self, Parent, Secrets};
use crate::helm::volatile;
use crate::yaml::{Node, Sorted};

/// What tells a list's items apart, in the order tried.
const ITEM_KEYS: [&str; 6] = ["name", "mountPath", "containerPort", "port", "key", "type"];

/// A list's items by their names, in the order written.
type Named<'a> = IndexMap<&'a str, &'a Node>;

static MISSING: Node = Node::NULL;

/// A field that differs. Secret values are already hidden, so the two sides may look alike.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldChange {
    pub path: FieldPath,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldPath(Vec<Step>);

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Key(String),
    /// A list's item, by its name or else its position.
    Item(String),
    /// The order of a list's named items.
    Order,
}

impl FieldPath {
    fn keys(&self) -> impl DoubleEndedIterator<Item = Option<&str>> {
        self.0.iter().map(|step| match step {
            Step::Key(key) => Some(key.as_str()),
            Step::Item(_) | Step::Order => None,
        })
    }

    /// Whether this is the field `dotted`, such as `spec.selector`, or lies below it.
    pub fn is_within(&self, dotted: &str) -> bool {
        let mut keys = self.keys();
        dotted.split('.').all(|key| keys.next() == Some(Some(key)))
    }

    /// For a field of a CRD's schema: its version, and its path as a user of the CRD writes it.
    pub fn in_schema(&self) -> Option<(&str, Self)> {
        let [_, _, Step::Item(version), _, Step::Key(root), rest @ ..] = &self.0[..] else {
            return None;
        };
        // The step after `properties` is a name, even if that name is `properties`.
        let mut is_name = false;
        let names = rest.iter().filter(|step| {
            is_name = !is_name && matches!(step, Step::Key(key) if key == "properties");
            !is_name
        });
        (root == "openAPIV3Schema" && !rest.is_empty())
            .then(|| (version.as_str(), Self(names.cloned().collect())))
    }

    /// Returns the key of the label that it is, of the object or of a template in it.
    pub fn label(&self) -> Option<&str> {
        let mut keys = self.keys().rev();
        let key = keys.next()??;
        keys.take(2).eq([Some("labels"), Some("metadata")]).then_some(key)
    }

    pub fn last_key(&self) -> Option<&str> {
        self.keys().next_back().flatten()
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_word = |key: &str| {
            !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        self.0.iter().enumerate().try_for_each(|(at, step)| match step {
            Step::Key(key) if !is_word(key) => write!(f, "[{key:?}]"),
            Step::Key(key) if at == 0 => f.write_str(key),
            Step::Key(key) => write!(f, ".{key}"),
            Step::Item(item) => write!(f, "[{item}]"),
            Step::Order => f.write_str(" (order)"),
        })
    }
}

/// The differences, with keys in alphabetical order so that every renderer gives the same list.
pub fn compare(before: &Node, after: &Node, secrets: &Secrets) -> Vec<FieldChange> {
    let mut walk = Walk { secrets, path: FieldPath::default(), changes: Vec::new() };
    walk.nodes(before, after, false);
    walk.changes
}

struct Walk<'a> {
    secrets: &'a Secrets,
    path: FieldPath,
    changes: Vec<FieldChange>,
}

impl Walk<'_> {
    fn at(&mut self, step: Step, before: &Node, after: &Node, secret: bool) {
        self.path.0.push(step);
        self.nodes(before, after, secret);
        self.path.0.pop();
    }

    /// Null stands for a missing field, as it does for Kubernetes.
    fn nodes(&mut self, before: &Node, after: &Node, secret: bool) {
        if before == after || volatile::is_made_up(before) && volatile::is_made_up(after) {
            return;
        }
        // The first label should read like any other.
        let is_open = matches!(self.path.last_key(), Some("labels" | "annotations" | "data"));
        let has_keys = |node: &Node| node.as_map().is_some() || (is_open && node.is_null());
        match (before.as_list(), after.as_list()) {
            (Some(before), Some(after)) if !secret => self.lists(before, after),
            _ if has_keys(before) && has_keys(after) => self.maps(before, after, secret),
            _ => {
                let secret =
                    secret || secrets::quotes_secret(before) || secrets::quotes_secret(after);
                let show = |node: &Node| (!node.is_null()).then(|| self.secrets.hide(node, secret));
                let (before, after) = (show(before), show(after));
                self.changes.push(FieldChange { path: self.path.clone(), before, after });
            }
        }
    }

    fn maps(&mut self, before: &Node, after: &Node, secret: bool) {
        let mut fields: BTreeMap<&str, [&Node; 2]> = BTreeMap::new();
        for (side, map) in [before, after].into_iter().enumerate() {
            for (key, value) in map.entries() {
                fields.entry(key).or_insert([&MISSING; 2])[side] = value;
            }
        }
        let parents = [before, after].map(Parent::of);
        for (key, [old, new]) in fields.into_iter().filter(|(_, [old, new])| old != new) {
            let step = Step::Key(self.secrets.key(key, &[old, new], secret));
            let is_value = parents
                .iter()
                .zip([old, new])
                .any(|(map, value)| self.secrets.is_value(map, key, value));
            self.at(step, old, new, secret || is_value);
        }
    }

    fn lists(&mut self, before: &[Node], after: &[Node]) {
        match ITEM_KEYS.iter().find_map(|key| Some((named(before, key)?, named(after, key)?))) {
            Some((before, after)) => self.named_items(&before, &after),
            None => self.positional_items(before, after),
        }
    }

    fn named_items(&mut self, before: &Named, after: &Named) {
        let mut item = |name: &str, old: Option<&Node>, new: Option<&Node>| {
            let (old, new) = (old.unwrap_or(&MISSING), new.unwrap_or(&MISSING));
            self.at(Step::Item(self.secrets.scrub(name)), old, new, false);
        };
        for (name, old) in before.iter().filter(|(name, _)| !after.contains_key(*name)) {
            item(name, Some(old), None);
        }
        for (name, new) in after {
            item(name, before.get(name).copied(), Some(new));
        }
        // Init containers run in order, and a variable sees only those before it.
        let order = |items: &Named, others: &Named| {
            let shared = items.keys().copied().filter(|name| others.contains_key(name));
            Node::from(shared.collect::<Vec<_>>().join(", ").as_str())
        };
        self.at(Step::Order, &order(before, after), &order(after, before), false);
    }

    /// Lines up equal items first, so that an insertion is not a change to all that follows.
    fn positional_items(&mut self, before: &[Node], after: &[Node]) {
        let canonical = |item: &Node| serde_json::to_string(&Sorted(item)).unwrap_or_default();
        for edit in capture_diff_slices_by_key(Algorithm::Myers, before, after, canonical) {
            let (mut old, mut new) = (edit.old_range(), edit.new_range());
            for _ in 0..old.len().max(new.len()) {
                let (old, new) = (old.next(), new.next());
                let step = Step::Item(new.or(old).unwrap_or_default().to_string());
                let secret = old.is_some_and(|at| secrets::is_secret_argument(before, at))
                    || new.is_some_and(|at| secrets::is_secret_argument(after, at));
                let (old, new) = (old.and_then(|i| before.get(i)), new.and_then(|i| after.get(i)));
                self.at(step, old.unwrap_or(&MISSING), new.unwrap_or(&MISSING), secret);
            }
        }
    }
}

/// The items with their values of `key`, if each has one of its own.
fn named<'a>(items: &'a [Node], key: &str) -> Option<Named<'a>> {
    let named = items.iter().map(|item| Some((item[key].text()?, item)));
    named.collect::<Option<Named>>().filter(|named| named.len() == items.len())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn changes(before: Value, after: Value) -> Vec<String> {
        let line =
            |it: FieldChange| format!("{} {} {}", it.path, json!(it.before), json!(it.after));
        let found = compare(&(&before).into(), &(&after).into(), &Secrets::default());
        found.into_iter().map(line).collect()
    }

    #[test]
    fn named_items_are_matched_by_name_and_their_order_counts() {
        let before = json!({"env": [{"name": "a", "value": "1"}, {"name": "b"}]});
        let after = json!({"env": [{"name": "c"}, {"name": "b"}, {"name": "a", "value": 1}]});
        assert_eq!(
            changes(before, after),
            [
                r#"env[c] null {"name":"c"}"#,
                r#"env[a].value "1" 1"#,
                r#"env (order) "a, b" "b, a""#
            ]
        );
    }

    #[test]
    fn an_insertion_leaves_the_other_items_alone() {
        let found =
            changes(json!({"args": ["a", "b", "c"]}), json!({"args": ["x", "a", "b", "d"]}));
        assert_eq!(found, [r#"args[0] null "x""#, r#"args[3] "c" "d""#]);
    }

    #[test]
    fn null_is_missing_but_an_empty_selector_is_not() {
        let found = changes(json!({"a": null}), json!({"podSelector": {}, "labels": {"a.b": "c"}}));
        assert_eq!(found, [r#"labels["a.b"] null "c""#, "podSelector null {}"]);
    }
}
