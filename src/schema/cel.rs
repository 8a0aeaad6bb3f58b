//! Runs a CRD's `x-kubernetes-validations` as for a new object.

use std::marker::PhantomData;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use kube_cel::{CompiledSchema, ErrorKind, Validator, compile_schema};
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::fault::{Class, Faults};
use crate::yaml::Node;

const RULES: &str = "x-kubernetes-validations";
/// The parser recurses, so a longer rule is not run.
const MAX_RULE_LENGTH: usize = 4000;

static VALIDATOR: LazyLock<Validator> = LazyLock::new(Validator::new);

/// The rules that some object has needed. Most of a CRD's never are, and they are slow to compile.
#[derive(Default)]
pub struct Rules<'a> {
    /// By the address of their schema, which lives at least as long.
    compiled: Mutex<FxHashMap<usize, Arc<CompiledSchema>>>,
    schemas: PhantomData<&'a Node>,
}

impl<'a> Rules<'a> {
    /// Runs the rules of this one schema. A rule that cannot be run is passed over.
    pub fn run(&self, value: &Node, schema: &'a Node, faults: &mut Faults) {
        if faults.has_open(value) {
            return;
        }
        let compiled = || self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let address = std::ptr::from_ref(schema).addr();
        let cached = compiled().get(&address).cloned();
        let rules = cached.unwrap_or_else(|| {
            let rules = Arc::new(compile_schema(&with_own_rules(schema)));
            Arc::clone(compiled().entry(address).or_insert(rules))
        });
        let Err(errors) = VALIDATOR.validate_compiled(&rules, &json!(value), None) else { return };
        for error in errors.as_slice().iter().filter(|it| it.kind == ErrorKind::ValidationFailure) {
            let message = error.message.split_whitespace().collect::<Vec<_>>().join(" ");
            faults.add(
                Class::Invalid,
                format!("breaks a rule of its CRD: {message}"),
                "correct it",
            );
        }
    }
}

/// Copies a schema with only its own rules. Their `messageExpression` is left out, as it may quote a value.
fn with_own_rules(schema: &Node) -> Json {
    let rules = schema[RULES].items().iter();
    let rules =
        rules.filter(|it| it["rule"].text().is_some_and(|rule| rule.len() <= MAX_RULE_LENGTH));
    let mut copy = shape(schema);
    copy[RULES] = rules
        .map(
            |it| json!({"rule": it["rule"], "message": it["message"].text().or(it["rule"].text())}),
        )
        .collect();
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
