//! Finds the line that wrote one field of a built object: in its manifest, a patch or a chart's values.
//!
//! A node keeps its span through a build, but not its file. So the unit's files are searched for a field
//! of that name. The same span counts most, then the same value, and then a document that names the object.

use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::Subject;
use crate::diagnostic::{Location, Source};
use crate::k8s::Object;
use crate::model::Unit;
use crate::schema::Step;
use crate::tree::RepoPath;
use crate::yaml::{self, Entry, Node, Span};

/// A field as one file has it.
struct Written {
    key_span: Span,
    value: Node,
    /// The kind and the name of its document, where that has them.
    owner: (CompactString, CompactString),
    location: Location,
}

/// An operation of a JSON patch.
struct Operation {
    pointer: Vec<String>,
    /// `None` if it removes.
    value: Option<Node>,
    location: Location,
}

/// What one file writes.
#[derive(Default)]
struct Fields {
    by_key: FxHashMap<CompactString, Vec<Written>>,
    operations: Vec<Operation>,
}

/// The fields of the files that have been searched so far, by the file's name.
pub(super) struct Places<'a> {
    subject: &'a Subject<'a>,
    by_file: FxHashMap<String, Fields>,
}

impl<'a> Places<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        Self { subject, by_file: FxHashMap::default() }
    }

    /// Finds the field at `path`, or if the object lacks that, the nearest above it.
    pub fn find(
        &mut self,
        unit: Option<&Unit>,
        object: &Object,
        path: &[Step],
    ) -> Option<Location> {
        let names = self.read_files(unit, object);
        let files = || names.iter().filter_map(|name| self.by_file.get(name));
        let mut operations = files().flat_map(|fields| &fields.operations);
        if let Some(operation) = operations.find(|it| it.has_made(&object.node, path)) {
            return Some(operation.location.clone());
        }
        let wanted = deepest_entry(&object.node, path)?;
        let mut best: Option<(u8, Location)> = None;
        for fields in files() {
            for written in fields.by_key.get(&wanted.key).into_iter().flatten() {
                // The spans of a chart's objects, and of the engine's own, are in no file.
                let has_spans = object.chart.is_none() && unit.is_some();
                let is_same =
                    |one: Span, other: Span| has_spans && one == other && one != Span::default();
                // A patch may give a scalar another value and leave its span. So does substitution.
                let is_equal = written.value == wanted.value;
                let is_own = is_equal || written.value.text().is_none_or(|text| text.contains('$'));
                let evidence =
                    4 * u8::from(is_own && is_same(written.value.span, wanted.value.span))
                        + 2 * u8::from(is_equal)
                        + u8::from(is_same(written.key_span, wanted.key_span));
                // An overlay may have put something around the name.
                let (kind, name) = &written.owner;
                let nearness =
                    u8::from(kind == object.kind() && object.name().contains(name.as_str()))
                        + u8::from(name == object.name());
                let score = 3 * evidence + nearness;
                if evidence > 0 && score > best.as_ref().map_or(0, |(score, _)| *score) {
                    best = Some((score, written.location.clone()));
                }
            }
        }
        best.map(|(_, location)| location)
    }

    /// Reads the files that may have written a field of the object, and names them, the likeliest first.
    fn read_files(&mut self, unit: Option<&Unit>, object: &Object) -> Vec<String> {
        let (tree, mut names) = (self.subject.tree, Vec::new());
        let mut read = |name: String, source: &dyn Fn() -> Option<Arc<Source>>| {
            self.by_file
                .entry(name.clone())
                .or_insert_with(|| source().map(|it| fields_of(&it)).unwrap_or_default());
            names.push(name);
        };
        let known = [object.origin.as_ref(), unit.and_then(|unit| unit.location.as_ref())];
        let known = known.into_iter().flatten().map(Location::source);
        for source in known.chain(&self.subject.config.source) {
            read(source.name.clone(), &|| Some(Arc::clone(source)));
        }
        if let Some(unit) = unit {
            let files = unit.inputs.files.iter().chain(&unit.originals);
            for file in files.filter(|file| is_yaml(file) && !unit.overlay.contains_key(file)) {
                read(tree.name_of(file), &|| tree.source(file).ok()?);
            }
        }
        names
    }
}

impl Operation {
    /// Whether it is about the field at `path` or one just below, and the object is as it would leave it.
    fn has_made(&self, object: &Node, path: &[Step]) -> bool {
        if !(path.len()..=path.len() + 2).contains(&self.pointer.len()) {
            return false;
        }
        let mut node = Some(object);
        for (at, token) in self.pointer.iter().enumerate() {
            node = match (path.get(at), node) {
                (Some(Step::Key(key)), _) if key != token => return false,
                (Some(Step::Index(index)), Some(list))
                    if token == "-" || *token == index.to_string() =>
                {
                    list.items().get(*index)
                }
                (Some(Step::Index(_)), _) | (_, None) => return false,
                (_, Some(list)) if token == "-" => list.items().last(),
                (_, Some(node)) => node
                    .get(token)
                    .or(token.parse().ok().and_then(|it: usize| node.items().get(it))),
            };
        }
        node == self.value.as_ref()
    }
}

fn is_yaml(file: &RepoPath) -> bool {
    [".yaml", ".yml", ".json", "Kustomization"].iter().any(|end| file.name().ends_with(end))
}

/// Follows a path as far as it exists. An item of a list stands for its first field.
fn deepest_entry<'a>(mut node: &'a Node, path: &[Step]) -> Option<&'a Entry> {
    let mut deepest = None;
    for step in path {
        let (entry, below) = match step {
            Step::Key(key) => {
                let entry = node.map_entries().iter().find(|entry| entry.key == *key);
                (entry, entry.map(|entry| &entry.value))
            }
            Step::Index(index) => {
                let item = node.items().get(*index);
                (item.and_then(|item| item.map_entries().first()), item)
            }
        };
        let Some(below) = below else { break };
        (deepest, node) = (entry.or(deepest), below);
    }
    deepest
}

/// Lists the fields of a file by their key, with those of its inline patches.
fn fields_of(source: &Arc<Source>) -> Fields {
    let (mut fields, mut patches) = (Fields::default(), Vec::new());
    let documents = yaml::parse(source).unwrap_or_default();
    for document in &documents {
        add_fields(document, &|span| source.locate(span.bytes()), &mut fields);
        document.walk(&mut |node| {
            patches
                .extend(node.get("patch").into_iter().chain(node["patchesStrategicMerge"].items()));
        });
    }
    for holder in patches {
        let text = holder.text().unwrap_or_default();
        let locate =
            |span| source.locate(yaml::span_within(&source.text, holder, text, span).bytes());
        for patch in yaml::parse(&Source::new("", text)).unwrap_or_default() {
            add_fields(&patch, &locate, &mut fields);
        }
    }
    fields
}

fn add_fields(document: &Node, locate: &dyn Fn(Span) -> Location, fields: &mut Fields) {
    let text = |node: &Node| CompactString::from(node.text().unwrap_or_default());
    let owner = (text(&document["kind"]), text(&document["metadata"]["name"]));
    document.walk(&mut |node| {
        for Entry { key, key_span, value, .. } in node.map_entries() {
            let (value, owner, location) = (value.clone(), owner.clone(), locate(*key_span));
            let written = Written { key_span: *key_span, value, owner, location };
            fields.by_key.entry(key.clone()).or_default().push(written);
        }
        fields.operations.extend(operation(node, locate));
    });
}

fn operation(node: &Node, locate: &dyn Fn(Span) -> Location) -> Option<Operation> {
    let shown = match node["op"].text()? {
        "add" | "replace" => "value",
        "remove" => "path",
        _ => return None,
    };
    let tokens = node["path"].text()?.split('/').skip(1);
    Some(Operation {
        pointer: tokens.map(|it| it.replace("~1", "/").replace("~0", "~")).collect(),
        value: node.get("value").filter(|_| shown == "value").cloned(),
        location: locate(node.map_entries().iter().find(|entry| entry.key == shown)?.key_span),
    })
}
