//! JSON patches. They are looser than RFC 6902: `replace` makes a missing key, and a negative index
//! counts from the end.

use crate::diagnostic::Location;
use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::error::{BuildError, Result, invalid};
use crate::kustomize::builtin::objects::{self, Resource};
use crate::kustomize::builtin::setting::Setting;
use crate::kustomize::load::Documents;
use crate::yaml::{Entry, KeyStyle, Kind, Map, Node, Scalar, Value};

const MAX_PATH_LEN: usize = 200;

/// A JSON patch's operations, each with where it is written.
pub struct JsonPatch(Vec<(Node, Location)>);

impl JsonPatch {
    /// Reads a patch. `inline` is the setting that holds the text, if no file does.
    pub fn new(documents: &Documents, inline: Option<Setting>) -> Result<Self> {
        let source = &documents.source;
        let list = documents.nodes.first().unwrap_or(Node::null());
        if list.items().is_empty() || list.items().iter().any(|item| item.as_map().is_none()) {
            let message = "a JSON patch must be a list of operations";
            let fix = "write items such as `- {op: remove, path: /spec/replicas}`";
            return Err(invalid(message, fix).at(locate(list, documents, inline)));
        }
        let is_json = source.text.starts_with('[');
        if is_json && serde_json::from_str::<serde::de::IgnoredAny>(&source.text).is_err() {
            let message = "a patch that starts with `[` must be strict JSON";
            let fix = "put keys and text in double quotes, or write a YAML list";
            return Err(invalid(message, fix).at(locate(list, documents, inline)));
        }
        BuildError::on_oddity(documents.oddity.filter(|_| !is_json), source).map_err(|error| {
            match inline {
                Some(entry) => objects::relocate(error, entry, &source.text),
                None => error,
            }
        })?;
        let mut operations = Vec::new();
        for item in list.items() {
            let location = locate(item, documents, inline);
            match edit::through_json(&as_yaml_1_1(item)) {
                Ok(operation) => operations.push((operation, location)),
                Err(error) => return Err(error.at(location)),
            }
        }
        Ok(Self(operations))
    }

    /// Performs the operations on an object.
    pub fn apply(&self, resource: &mut Resource) -> Result<()> {
        let history = resource.history.clone();
        resource.with_history_exposed(|node| {
            *node = edit::through_json(node)?;
            self.0.iter().try_for_each(|(operation, location)| {
                perform(node, operation).map_err(|error| error.at(location.clone()))
            })
        })?;
        (resource.history, resource.last_twin) = (history, 0);
        let annotations = resource.node["metadata"]["annotations"].clone();
        let metadata = edit::metadata_mut(&mut resource.node)?;
        edit::set_pairs(metadata, "annotations", edit::pairs(&annotations));
        Ok(())
    }
}

fn locate(node: &Node, documents: &Documents, inline: Option<Setting>) -> Location {
    match inline {
        Some(entry) => entry.location_within(&documents.source.text, node.span),
        None => documents.source.locate(node.span.bytes()),
    }
}

/// Retypes a node as YAML 1.1 reads it. A patch is read by other rules than an object: `on` is
/// true, a date is text, any key is text, and the last of two equal keys wins.
fn as_yaml_1_1(node: &Node) -> Node {
    match &node.value {
        Value::Scalar(scalar) => match scalar.as_old_bool() {
            Some(flag) => Scalar::plain(flag.to_string()).into(),
            None if scalar.kind == Kind::String => scalar.text.as_str().into(),
            None => Scalar::plain(scalar.text.clone()).into(),
        },
        Value::List(items) => items.iter().map(as_yaml_1_1).collect::<Vec<_>>().into(),
        Value::Map(map) => {
            let mut converted = Map::default();
            for entry in &map.0 {
                let bare = Some(Scalar::plain(entry.key.clone()))
                    .filter(|_| entry.key_style != KeyStyle::Quoted);
                let respelled = bare.and_then(|key| {
                    key.as_old_bool()
                        .map(|flag| flag.to_string())
                        .or(key.as_int().map(|n| n.to_string()))
                });
                converted
                    .insert(respelled.as_deref().unwrap_or(&entry.key), as_yaml_1_1(&entry.value));
            }
            converted.0.iter_mut().for_each(|entry| entry.key_style = KeyStyle::Quoted);
            converted.into()
        }
    }
}

fn required<'a>(operation: &'a Node, key: &str) -> Result<&'a str> {
    let text = operation[key].text();
    text.ok_or_else(|| invalid(format!("this operation has no `{key}`"), format!("add `{key}`")))
}

fn perform(object: &mut Node, operation: &Node) -> Result<()> {
    let value = &operation["value"];
    match (required(operation, "op")?, required(operation, "path")?) {
        ("replace", "") if value.as_map().is_some() => *object = value.clone(),
        ("test", "") if object == value => {}
        ("add", path) => PointerTarget::find(object, path)?.add(value.clone())?,
        ("remove", path) => drop(PointerTarget::find(object, path)?.remove()?),
        ("replace", path) => PointerTarget::find(object, path)?.replace(value.clone())?,
        ("test", path) => {
            if PointerTarget::find(object, path)?.get()? != *value {
                return Err(invalid(
                    format!("the test of `{path}` failed"),
                    "correct the value, or the patch's target",
                ));
            }
        }
        (verb @ ("move" | "copy"), path) => {
            let from = PointerTarget::find(object, required(operation, "from")?)?;
            let value = if verb == "move" { from.remove()? } else { from.get()? };
            edit::check_copy(&value)?;
            PointerTarget::find(object, path)?.add(value)?;
        }
        (other, _) => {
            return Err(invalid(
                format!("`{other}` is not a JSON patch operation"),
                "use `add`, `remove`, `replace`, `move`, `copy` or `test`",
            ));
        }
    }
    Ok(())
}

/// The place that a pointer names, which may be empty.
struct PointerTarget<'a> {
    parent: &'a mut Node,
    key: String,
    pointer: &'a str,
}

impl<'a> PointerTarget<'a> {
    fn find(object: &'a mut Node, pointer: &'a str) -> Result<Self> {
        // Whatever stands before the first slash is ignored.
        let escaped = pointer.split('/').skip(1);
        let mut keys: Vec<_> =
            escaped.map(|key| key.replace("~1", "/").replace("~0", "~")).collect();
        let key =
            keys.pop().filter(|_| keys.len() < MAX_PATH_LEN).ok_or_else(|| missing(pointer))?;
        let mut parent = object;
        for key in &keys {
            parent = child(parent, key).ok_or_else(|| missing(pointer))?;
        }
        if parent.as_scalar().is_some() {
            Err(missing(pointer))
        } else {
            Ok(Self { parent, key, pointer })
        }
    }

    /// Returns the value. A missing key reads as null.
    fn get(self) -> Result<Node> {
        match self.parent.as_map() {
            Some(_) => Ok(self.parent[&self.key].clone()),
            None => child(self.parent, &self.key).cloned().ok_or_else(|| missing(self.pointer)),
        }
    }

    fn add(self, value: Node) -> Result<()> {
        let Some(items) = self.parent.as_list_mut() else { return self.replace(value) };
        let at =
            if self.key == "-" { Some(items.len()) } else { index(&self.key, items.len() + 1) };
        items.insert(at.ok_or_else(|| missing(self.pointer))?, value);
        Ok(())
    }

    fn replace(self, value: Node) -> Result<()> {
        if let Some(slot) = child(self.parent, &self.key) {
            *slot = value;
            return Ok(());
        }
        let map = self.parent.as_map_mut().ok_or_else(|| missing(self.pointer))?;
        map.0.push(Entry { key_style: KeyStyle::Quoted, ..Entry::new(&self.key, value) });
        Ok(())
    }

    fn remove(self) -> Result<Node> {
        let removed = match self.parent.as_list_mut() {
            Some(items) => index(&self.key, items.len()).map(|at| items.remove(at)),
            None => self.parent.as_map_mut().and_then(|map| map.remove(&self.key)),
        };
        removed.ok_or_else(|| missing(self.pointer))
    }
}

fn child<'a>(node: &'a mut Node, key: &str) -> Option<&'a mut Node> {
    match node.as_list().map(<[Node]>::len) {
        Some(length) => node.as_list_mut()?.get_mut(index(key, length)?),
        None => node.as_map_mut()?.get_mut(key),
    }
}

fn index(key: &str, length: usize) -> Option<usize> {
    let at: isize = key.parse().ok()?;
    usize::try_from(at).ok().or_else(|| length.checked_add_signed(at)).filter(|at| *at < length)
}

fn missing(pointer: &str) -> BuildError {
    invalid(
        format!("the object has no `{pointer}`"),
        "correct the path, or add its parent first; write `~1` for a `/` in a key",
    )
}
