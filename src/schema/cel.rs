//! Runs a CRD's `x-kubernetes-validations` as for a new object.

use std::marker::PhantomData;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread;

use kube_cel::{CompiledSchema, ErrorKind, Validator, compile_schema};
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::fault::{Class, Faults};
use crate::yaml::{Node, Value};

const RULES: &str = "x-kubernetes-validations";
/// The parser recurses, so a longer rule is not run.
const MAX_RULE_LENGTH: usize = 4000;
/// What the longest rule needs, unoptimized. Only the part that is used takes memory.
const STACK: usize = 256 << 20;
/// The most turns of nested loops that are run. The API server gives up at about as many.
const MAX_TURNS: usize = 1_000_000;
const LOOPS: [&str; 5] = [".all", ".exists", ".exists_one", ".map", ".filter"];
/// What the library answers otherwise than Kubernetes: parts of a URL, and a field named by a keyword.
const UNLIKE: [&str; 4] = [".getHost(", ".getPort(", ".getEscapedPath(", ".namespace"];

static VALIDATOR: LazyLock<Validator> = LazyLock::new(Validator::new);

/// The rules that some object has needed. Most of a CRD's never are, and they are slow to compile.
#[derive(Default)]
pub struct Rules<'a> {
    /// By the address of the rule, which lives at least as long.
    compiled: Mutex<FxHashMap<usize, Arc<CompiledSchema>>>,
    schemas: PhantomData<&'a Node>,
}

impl<'a> Rules<'a> {
    /// Runs the rules of this one schema. A rule that cannot be run is passed over.
    pub fn run(&self, value: &Node, schema: &'a Node, faults: &mut Faults) {
        if faults.has_open(value) {
            return;
        }
        let rules = schema[RULES].items().iter();
        let rules = rules.filter(|it| it["rule"].text().is_some_and(|rule| can_run(rule, value)));
        let (rules, value): (Vec<_>, _) = (rules.collect(), as_stored(value, schema));
        let first_broken = || rules.iter().find_map(|rule| self.objection(rule, schema, &value));
        let builder = thread::Builder::new().stack_size(STACK);
        let message =
            thread::scope(|it| builder.spawn_scoped(it, first_broken).ok()?.join().ok()?);
        if let Some(message) = message {
            faults.add(
                Class::Invalid,
                format!("breaks a rule of its CRD: {message}"),
                "correct it",
            );
        }
    }

    /// Returns the rule's message, if the value breaks it.
    fn objection(&self, rule: &'a Node, schema: &Node, value: &Json) -> Option<String> {
        let compiled = || self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let address = std::ptr::from_ref(rule).addr();
        let cached = compiled().get(&address).cloned();
        let program = cached.unwrap_or_else(|| {
            let program = Arc::new(compile_schema(&with_one_rule(schema, rule)));
            Arc::clone(compiled().entry(address).or_insert(program))
        });
        let errors = VALIDATOR.validate_compiled(&program, value, None).err()?;
        let error = errors.as_slice().iter().find(|it| it.kind == ErrorKind::ValidationFailure)?;
        Some(error.message.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

/// Whether the rule ends soon on this value, and with the answer that Kubernetes would give.
fn can_run(rule: &str, value: &Node) -> bool {
    let (mut longest, mut is_ascii) = (1, true);
    value.walk(&mut |node| {
        longest = longest.max(node.items().len()).max(node.map_entries().len());
        is_ascii &= node.text().is_none_or(str::is_ascii);
    });
    rule.len() <= MAX_RULE_LENGTH
        && longest.saturating_pow(loop_depth(rule)) <= MAX_TURNS
        && !UNLIKE.iter().any(|word| rule.contains(word))
        // The library counts a text's bytes, and Kubernetes its characters.
        && (is_ascii || !rule.contains("size("))
}

/// Counts the most loops that are open at once.
fn loop_depth(rule: &str) -> u32 {
    let (mut open, mut deepest) = (Vec::new(), 0);
    for (at, bracket) in rule.match_indices(['(', ')']) {
        if bracket == ")" {
            open.pop();
            continue;
        }
        let is_loop = LOOPS.iter().any(|name| rule[..at].trim_end().ends_with(name));
        let depth = open.last().unwrap_or(&0) + u32::from(is_loop);
        deepest = deepest.max(depth);
        open.push(depth);
    }
    deepest
}

/// Returns a value as a rule sees it. A null field is absent, a `number` is never whole, and the order of
/// a set does not count.
fn as_stored(node: &Node, schema: &Node) -> Json {
    match &node.value {
        Value::Map(_) => {
            let given = node.entries().filter(|(_, value)| !value.is_null());
            let field =
                |key| schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            given.map(|(key, value)| (key, as_stored(value, field(key)))).collect()
        }
        Value::List(items) => {
            let mut items: Vec<_> =
                items.iter().map(|it| as_stored(it, &schema["items"])).collect();
            if schema["x-kubernetes-list-type"].text() == Some("set") {
                items.sort_by_cached_key(Json::to_string);
            }
            items.into()
        }
        Value::Scalar(_) if schema["type"].text() == Some("number") => json!(json!(node).as_f64()),
        Value::Scalar(_) => json!(node),
    }
}

/// Copies a schema with one of its rules. The `messageExpression` is left out, as it may quote a value.
fn with_one_rule(schema: &Node, rule: &Node) -> Json {
    let mut copy = shape(schema);
    let message = rule["message"].text().or(rule["rule"].text());
    copy[RULES] = json!([{"rule": rule["rule"], "message": message}]);
    copy
}

/// Copies what says how a rule sees a value: as a time, a duration or a text.
fn shape(schema: &Node) -> Json {
    let mut copy = json!({});
    for (key, value) in schema.entries() {
        copy[key] = match key {
            "properties" => value.entries().map(|(name, field)| (name, shape(field))).collect(),
            "items" | "additionalProperties" => shape(value),
            "type" | "format" | "x-kubernetes-int-or-string" => json!(value),
            _ => continue,
        };
    }
    copy
}
