//! Parameters as Go holds them. Their Go types decide what a template prints and what it refuses.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use serde_json::Value as Json;

use super::limits::NODE_SIZE;

/// A map's entries, in the order in which Go prints and visits them.
pub type Fields = BTreeMap<Rc<str>, Value>;

/// A value that a template handles.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// What a key that is not there gives. Unlike null, it may be asked for further keys.
    Missing,
    Null,
    Bool(bool),
    /// A literal or a count. Every number that comes from JSON or YAML is a float.
    Int(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<Collection<Vec<Value>>>),
    Map(Rc<Collection<Fields>>),
}

/// A list or a map, with its measures.
#[derive(Debug, PartialEq)]
pub struct Collection<T> {
    pub items: T,
    /// Whether Go fixes the type of its items, as in `[]string` and `map[string]string`.
    pub is_typed: bool,
    size: usize,
    depth: usize,
}

impl Value {
    /// Creates a list of any values.
    pub fn list(items: Vec<Self>) -> Self {
        Self::list_with(items, false)
    }

    /// Creates a list that is typed or not.
    pub fn list_with(items: Vec<Self>, is_typed: bool) -> Self {
        let size = NODE_SIZE + items.iter().map(Self::size).sum::<usize>();
        let depth = 1 + items.iter().map(Self::depth).max().unwrap_or(0);
        Self::List(Rc::new(Collection { items, is_typed, size, depth }))
    }

    /// Creates a `[]string`.
    pub fn texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self::list_with(texts.into_iter().map(Self::from).collect(), true)
    }

    /// Creates a map of any values.
    pub fn map(items: Fields) -> Self {
        Self::map_with(items, false)
    }

    /// Creates a map, which is a `map[string]string` if it is typed.
    pub fn map_with(items: Fields, is_typed: bool) -> Self {
        let size = size_of_fields(&items);
        let depth = 1 + items.values().map(Self::depth).max().unwrap_or(0);
        Self::Map(Rc::new(Collection { items, is_typed, size, depth }))
    }

    /// Returns about how many bytes the value would take if nothing in it were shared.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => NODE_SIZE + text.len(),
            Self::List(list) => list.size,
            Self::Map(map) => map.size,
            _ => NODE_SIZE,
        }
    }

    /// Counts the levels of collections.
    pub fn depth(&self) -> usize {
        match self {
            Self::List(list) => list.depth,
            Self::Map(map) => map.depth,
            _ => 0,
        }
    }

    /// Tells whether the value is missing or null.
    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Missing | Self::Null)
    }

    /// Tells whether `if` takes the value as true.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Missing | Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(list) => !list.items.is_empty(),
            Self::Map(map) => !map.items.is_empty(),
        }
    }

    /// Names the value's type for a message.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Missing => "a missing value",
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(map) if map.is_typed => "a map of strings",
            Self::Map(_) => "a map",
        }
    }
}

impl Collection<Fields> {
    /// Returns a key's value, or else the zero of the values' type.
    pub fn get_or_zero(&self, key: &str) -> Value {
        match self.items.get(key) {
            Some(value) => value.clone(),
            None if self.is_typed => "".into(),
            None => Value::Null,
        }
    }
}

/// Returns the size of a map with these entries.
pub fn size_of_fields(fields: &Fields) -> usize {
    NODE_SIZE + fields.iter().map(|(key, value)| key.len() + value.size()).sum::<usize>()
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::Float(number.as_f64().unwrap_or_default()),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items.iter().map(Self::from).collect()),
            Json::Object(fields) => Self::map(fields_of(fields)),
        }
    }
}

/// Converts the entries of a JSON object.
pub fn fields_of(object: &serde_json::Map<String, Json>) -> Fields {
    object.iter().map(|(key, value)| (key.as_str().into(), value.into())).collect()
}

/// Prints as Go's `%v` does.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Missing | Self::Null => f.write_str("<nil>"),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(number) => f.write_str(&crate::yaml::float_text(*number)),
            Self::Text(text) => f.write_str(text),
            Self::List(list) => {
                let items: Vec<_> = list.items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(" "))
            }
            Self::Map(map) => {
                let pairs: Vec<_> = map.items.iter().map(|(k, v)| format!("{k}:{v}")).collect();
                write!(f, "map[{}]", pairs.join(" "))
            }
        }
    }
}
