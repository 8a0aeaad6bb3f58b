//! The YAML tree. Collections are shared and copied on write, so a clone is cheap and a large CRD
//! that no transformer touches exists once, however many builds hold it.

use std::ops::{Index, Range};
use std::sync::Arc;

use compact_str::CompactString;

use super::scalar::{Kind, Scalar};

/// Bytes in the file that a node was parsed from. Empty for a node made in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Returns the span as a range.
    pub fn bytes(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A YAML value and where it is written.
#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub span: Span,
}

/// The content of a [`Node`].
#[derive(Clone, Debug)]
pub enum Value {
    Scalar(Scalar),
    List(Arc<Vec<Node>>),
    Map(Arc<Map>),
}

/// A mapping in the order written. Most are tiny, so a list beats a hash table.
#[derive(Clone, Debug, Default)]
pub struct Map(pub Vec<Entry>);

/// A key and its value in a mapping.
#[derive(Clone, Debug)]
pub struct Entry {
    pub key: CompactString,
    pub key_span: Span,
    pub key_style: KeyStyle,
    pub value: Node,
}

/// How a mapping's key is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyStyle {
    Plain,
    Quoted,
    /// An earlier entry has the same key. Only [`super::Duplicates::Keep`] gives these.
    Repeated,
}

impl Entry {
    /// Creates an entry that comes from no file.
    pub fn new(key: &str, value: impl Into<Node>) -> Self {
        let (key, value) = (key.into(), value.into());
        Self { key, key_span: Span::default(), key_style: KeyStyle::Plain, value }
    }
}

static NULL: Node = Node::NULL;

impl Node {
    /// The node `null`.
    pub const NULL: Self =
        Self { value: Value::Scalar(Scalar::NULL), span: Span { start: 0, end: 0 } };

    /// Returns a null that outlives any borrow.
    pub fn null() -> &'static Self {
        &NULL
    }

    /// Whether the node is null, however that is spelled.
    pub fn is_null(&self) -> bool {
        self.as_scalar().is_some_and(|scalar| scalar.kind == Kind::Null)
    }

    /// Returns the scalar, if the node is one.
    pub fn as_scalar(&self) -> Option<&Scalar> {
        match &self.value {
            Value::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// Returns the text of any scalar but null, as written.
    pub fn text(&self) -> Option<&str> {
        self.as_scalar()
            .filter(|scalar| scalar.kind != Kind::Null)
            .map(|scalar| scalar.text.as_str())
    }

    /// Whether the node is the boolean `true`.
    pub fn is_true(&self) -> bool {
        self.as_scalar().and_then(Scalar::as_bool) == Some(true)
    }

    /// Returns the items, if the node is a list.
    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    /// Returns a list's items for changing, and first copies them if they are shared.
    pub fn as_list_mut(&mut self) -> Option<&mut Vec<Node>> {
        match &mut self.value {
            Value::List(items) => Some(Arc::make_mut(items)),
            _ => None,
        }
    }

    /// Returns the mapping, if the node is one.
    pub fn as_map(&self) -> Option<&Map> {
        match &self.value {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    /// Returns a mapping for changing, and first copies it if it is shared.
    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        match &mut self.value {
            Value::Map(map) => Some(Arc::make_mut(map)),
            _ => None,
        }
    }

    /// Returns a key's value, if the node is a mapping that has the key.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    /// Returns a list's items; nothing for any other node.
    pub fn items(&self) -> &[Node] {
        self.as_list().unwrap_or_default()
    }

    /// Returns the texts of a list's scalars.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Node::text)
    }

    /// Returns a mapping's pairs; nothing for any other node.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.map_entries().iter().map(|entry| (entry.key.as_str(), &entry.value))
    }

    /// Returns a mapping's entries, with their keys' spans and styles; nothing for any other node.
    pub fn map_entries(&self) -> &[Entry] {
        self.as_map().map_or(&[], |map| &map.0)
    }

    /// Counts the levels of collections below this node.
    pub fn depth(&self) -> usize {
        let children = self.items().iter().chain(self.entries().map(|(_, value)| value));
        children.map(|child| child.depth() + 1).max().unwrap_or(0)
    }

    /// Calls `visit` on this node and on everything below it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        match &self.value {
            Value::Scalar(_) => {}
            Value::List(items) => items.iter().for_each(|item| item.walk(visit)),
            Value::Map(map) => map.0.iter().for_each(|entry| entry.value.walk(visit)),
        }
    }
}

/// Null where the key is missing, so that `node["a"]["b"]` never panics.
impl Index<&str> for Node {
    type Output = Node;

    fn index(&self, key: &str) -> &Node {
        self.get(key).unwrap_or(&NULL)
    }
}

/// Equal when they mean the same. Spans, styles and key order do not count.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::Scalar(a), Value::Scalar(b)) => a == b,
            (Value::List(a), Value::List(b)) => Arc::ptr_eq(a, b) || a == b,
            (Value::Map(a), Value::Map(b)) => Arc::ptr_eq(a, b) || a == b,
            _ => false,
        }
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        if self.0.len() != other.0.len() {
            return false;
        }
        // Keys are mostly in the same order, so only those from the first odd one on are sorted.
        let aligned = self.0.iter().zip(&other.0).take_while(|(a, b)| a.key == b.key).count();
        let [ours, theirs] = [self, other].map(|map| {
            let mut rest = Vec::from_iter(&map.0[aligned..]);
            rest.sort_by_key(|entry| &entry.key);
            map.0[..aligned].iter().chain(rest)
        });
        ours.zip(theirs).all(|(a, b)| a.key == b.key && a.value == b.value)
    }
}

impl Map {
    /// Returns the value of the first entry with this key.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.0.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// Like [`Self::get`], for changing the value.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.0.iter_mut().find(|entry| entry.key == key).map(|entry| &mut entry.value)
    }

    /// Replaces the key's value in place, or adds the key at the end.
    pub fn insert(&mut self, key: &str, value: impl Into<Node>) {
        match self.get_mut(key) {
            Some(slot) => *slot = value.into(),
            None => self.0.push(Entry::new(key, value)),
        }
    }

    /// Removes a key and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let at = self.0.iter().position(|entry| entry.key == key)?;
        Some(self.0.remove(at).value)
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { value, span: Span::default() }
    }
}

impl From<Scalar> for Node {
    fn from(scalar: Scalar) -> Self {
        Value::Scalar(scalar).into()
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Scalar::string(text).into()
    }
}

impl From<Vec<Node>> for Node {
    fn from(items: Vec<Node>) -> Self {
        Value::List(Arc::new(items)).into()
    }
}

impl From<Map> for Node {
    fn from(map: Map) -> Self {
        Value::Map(Arc::new(map)).into()
    }
}

impl From<&serde_json::Value> for Node {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => items.iter().map(Node::from).collect::<Vec<_>>().into(),
            Json::Object(fields) => {
                Map(fields.iter().map(|(key, value)| Entry::new(key, value)).collect()).into()
            }
            Json::Null | Json::Bool(_) | Json::Number(_) => Scalar::plain(json.to_string()).into(),
        }
    }
}
