//! Holds an object to a structural schema: its fields, their types, and the keys of its lists.

use rustc_hash::FxHashSet;

use super::fault::{Class, Fault, Faults, Step};
use super::recorded::Recorded;
use super::{IsUnknown, cel, limits, rules};
use crate::diagnostic::suggest;
use crate::yaml::{Kind, Node, Value};

const METADATA: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// What holds for a field and all below it.
#[derive(Clone, Copy, Default)]
struct Mode {
    is_custom: bool,
    /// The server drops an unknown field here without a word.
    prunes: bool,
    /// The server decodes this part and then ignores it, as it does a `status`.
    is_only_decoded: bool,
}

struct Walk<'a, 's> {
    definitions: &'static Recorded,
    /// Each value whose schema has CEL rules, with its path and that schema.
    ruled: Vec<(Vec<Step>, &'a Node, &'s Node)>,
}

/// Validates an object of the built-in kind that has this definition.
pub fn built_in(
    all: &'static Recorded,
    name: &str,
    object: &Node,
    is_unknown: IsUnknown,
) -> Vec<Fault> {
    let (mut walk, mut faults) =
        (Walk { definitions: all, ruled: Vec::new() }, Faults::new(is_unknown));
    walk.defined(object, name, Mode::default(), &mut faults);
    faults.found
}

/// Validates a custom resource. As on a server, its rules are run only if all else is right.
pub fn custom<'s>(
    all: &'static Recorded,
    rules: &cel::Rules<'s>,
    schema: &'s Node,
    object: &Node,
    is_unknown: IsUnknown,
) -> Vec<Fault> {
    let mut object = object.clone();
    add_defaults(&mut object, schema);
    let (mut walk, mut faults) =
        (Walk { definitions: all, ruled: Vec::new() }, Faults::new(is_unknown));
    walk.value(&object, schema, Mode { is_custom: true, ..Mode::default() }, &mut faults);
    if faults.found.is_empty() {
        for (path, value, schema) in walk.ruled {
            faults.path = path;
            rules.run(value, schema, &mut faults);
        }
    }
    faults.found
}

/// Fills in a CRD's defaults, which also take the place of a null.
fn add_defaults(node: &mut Node, schema: &Node) {
    if node.is_null() && !schema["nullable"].is_true() && !schema["default"].is_null() {
        *node = schema["default"].clone();
    }
    if let Some(items) = schema.get("items") {
        node.as_list_mut().into_iter().flatten().for_each(|item| add_defaults(item, items));
    }
    let (properties, others) = (&schema["properties"], &schema["additionalProperties"]);
    let has_members = properties.as_map().or(others.as_map()).is_some();
    let Some(map) = node.as_map_mut().filter(|_| has_members) else { return };
    for (key, field) in properties.entries() {
        if let Some(default) = field.get("default").filter(|_| map.get(key).is_none()) {
            map.insert(key, default.clone());
        }
    }
    for entry in &mut map.0 {
        add_defaults(&mut entry.value, properties.get(&entry.key).unwrap_or(others));
    }
}

impl<'a, 's> Walk<'a, 's> {
    /// Goes into one of Kubernetes' own types, and then runs the rules that it has in Go.
    fn defined(&mut self, node: &'a Node, name: &str, mode: Mode, faults: &mut Faults) {
        let (schema, before) = (self.definitions.definition(name), faults.found.len());
        self.value(node, schema, Mode { is_custom: false, ..mode }, faults);
        let is_decoded = faults.found[before..].iter().all(|it| it.path.len() > faults.path.len());
        // Go leaves a null field out, but reads a null item of a list as one with no fields.
        let is_item = matches!(faults.path.last(), Some(Step::Index(_)));
        if is_decoded
            && (!node.is_null() || is_item)
            && !faults.is_open(node)
            && !mode.is_only_decoded
        {
            let mut ruled = Faults { path: faults.path.clone(), ..Faults::new(faults.is_unknown) };
            rules::run(name, node, schema, &mut ruled);
            // A rule says nothing new of a field that has the wrong type.
            let known = &faults.found[before..];
            ruled.found.retain(|new| known.iter().all(|old| !is_same_cause(old, new)));
            faults.found.append(&mut ruled.found);
        }
    }

    fn value(&mut self, node: &'a Node, schema: &'s Node, mode: Mode, faults: &mut Faults) {
        if let Some(name) = schema["$ref"].text() {
            return self.defined(node, name, mode, faults);
        }
        if faults.is_open(node) {
            return;
        }
        if node.is_null() {
            let is_typed = !schema["type"].is_null() || is_int_or_string(schema);
            if mode.is_custom && is_typed && !schema["nullable"].is_true() && !mode.is_only_decoded
            {
                faults.add(Class::Null, "is null", "give it a value, or remove it");
            }
            return;
        }
        if let Some(wanted) = unmet_type(node, schema) {
            let quotes = wanted == "a string" && node.as_scalar().is_some();
            let fix =
                if quotes { "put it in quotes" } else { "correct its value or its indentation" };
            return faults.add(Class::Invalid, format!("must be {wanted}"), fix);
        }
        let mode = Mode { prunes: mode.prunes || schema[KEEPS_UNKNOWN].is_true(), ..mode };
        match &node.value {
            Value::Map(_) => self.fields(node, schema, mode, faults),
            Value::List(items) => self.items(items, schema, mode, faults),
            Value::Scalar(_) => {}
        }
        if mode.is_only_decoded {
            return;
        }
        limits::check(node, schema, mode.is_custom, faults);
        if schema.get("x-kubernetes-validations").is_some() {
            self.ruled.push((faults.path.clone(), node, schema));
        }
    }

    fn fields(&mut self, node: &'a Node, schema: &'s Node, mode: Mode, faults: &mut Faults) {
        let (properties, others) = (&schema["properties"], &schema["additionalProperties"]);
        let is_top = faults.path.is_empty();
        let is_resource = is_top || schema["x-kubernetes-embedded-resource"].is_true();
        let is_closed = !properties.map_entries().is_empty() && !others.is_true() && !mode.prunes;
        for (key, value) in node.entries() {
            let is_status = is_top && key == "status";
            let mode = Mode { is_only_decoded: mode.is_only_decoded || is_status, ..mode };
            faults.below(key, |faults| {
                match properties.get(key).or(others.as_map().and(Some(others))) {
                    _ if is_resource && matches!(key, "apiVersion" | "kind") => {}
                    _ if is_top && key == "metadata" => {
                        self.defined(value, METADATA, Mode::default(), faults);
                    }
                    _ if is_resource && key == "metadata" => {}
                    Some(field) => self.value(value, field, mode, faults),
                    // Flux takes `sops` out when it decrypts, and another finding says if nothing does.
                    None if !is_closed || is_top && key == "sops" || (faults.is_unknown)(key) => {}
                    None => {
                        let fix = suggest(key, properties.entries().map(|(name, _)| name));
                        faults.add(Class::UnknownField, "is not a known field", fix);
                    }
                }
            });
        }
    }

    fn items(&mut self, items: &'a [Node], schema: &'s Node, mode: Mode, faults: &mut Faults) {
        let item_schema = &schema["items"];
        let keys: Vec<_> = schema["x-kubernetes-list-map-keys"].texts().collect();
        let is_keyed = !keys.is_empty() || schema["x-kubernetes-list-type"].text() == Some("set");
        let fields =
            item_schema["$ref"].text().map_or(item_schema, |it| self.definitions.definition(it));
        let mut seen = FxHashSet::default();
        for (index, item) in items.iter().enumerate() {
            faults.below(index, |faults| {
                self.value(item, item_schema, mode, faults);
                let key_of =
                    |key: &&str| item.get(key).unwrap_or(&fields["properties"][*key]["default"]);
                let parts =
                    if keys.is_empty() { vec![item] } else { keys.iter().map(key_of).collect() };
                if is_keyed && items.len() > 1 && !seen.insert(serde_json::json!(parts).to_string())
                {
                    let class = if mode.is_custom { Class::Invalid } else { Class::Duplicate };
                    let problem = match keys.join("` and `") {
                        none if none.is_empty() => "repeats an earlier item".to_owned(),
                        keys => format!("has the same `{keys}` as an earlier item"),
                    };
                    faults.add(class, problem, "remove one of the two");
                }
            });
        }
    }
}

/// Whether a rule's fault only follows from one that the walk has found.
fn is_same_cause(old: &Fault, new: &Fault) -> bool {
    old.path == new.path && old.class != Class::Duplicate
}

fn is_int_or_string(schema: &Node) -> bool {
    schema["x-kubernetes-int-or-string"].is_true()
        || schema["format"].text() == Some("int-or-string")
}

/// Names the type that the schema asks for, if the node has another.
pub fn unmet_type(node: &Node, schema: &Node) -> Option<&'static str> {
    let scalar = node.as_scalar();
    let kind = scalar.map(|scalar| scalar.kind);
    let is_integer = scalar.and_then(|scalar| scalar.as_int()).is_some();
    let (is_met, wanted) = match schema["type"].text() {
        _ if is_int_or_string(schema) => {
            (is_integer || kind == Some(Kind::String), "an integer or a string")
        }
        Some("object") => (node.as_map().is_some(), "a mapping"),
        Some("array") => (node.as_list().is_some(), "a list"),
        Some("string") => (kind == Some(Kind::String), "a string"),
        // A bare `yes` is a boolean by now wherever it is read as one. kustomize quotes it.
        Some("boolean") => (scalar.and_then(|it| it.as_bool()).is_some(), "`true` or `false`"),
        Some("integer") => (is_integer, "an integer"),
        Some("number") => (matches!(kind, Some(Kind::Int | Kind::Float)), "a number"),
        _ => return None,
    };
    (!is_met).then_some(wanted)
}
