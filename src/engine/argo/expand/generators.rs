//! Runs a generator of any kind, and the list generator itself.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;

use super::limits::check_count;
use super::parameters::{Row, dotted, not_text};
use super::selectors::Selector;
use super::stop::{Outcome, Stop};
use super::templates::Renderer;
use super::value::{Value, fields_of, size_of_fields};
use super::{GeneratorInputs, clusters, combine, formats, git};
use crate::k8s::json::{items, text};
use crate::tree::Tree;

/// How many levels may be a matrix or a merge (applicationset/generators/utils.go).
const COMBINING_LEVELS: usize = 2;

/// What the generators of one set share.
pub struct Generators<'a> {
    inputs: &'a GeneratorInputs<'a>,
    pub renderer: &'a Renderer,
    pub reads_clusters: Cell<bool>,
    /// The repositories that are open, by URL and revision.
    trees: RefCell<BTreeMap<[String; 2], Arc<dyn Tree>>>,
}

/// Lists the kinds that an entry of `generators` names, each with its settings.
pub fn kinds(generator: &Json) -> impl Iterator<Item = (&str, &Json)> {
    let fields = generator.as_object().into_iter().flatten();
    fields
        .filter(|(key, value)| *key != "selector" && value.is_object())
        .map(|(key, value)| (key.as_str(), value))
}

impl<'a> Generators<'a> {
    /// Prepares to run the generators of one set.
    pub fn new(inputs: &'a GeneratorInputs<'a>, renderer: &'a Renderer) -> Self {
        Self { inputs, renderer, reads_clusters: Cell::new(false), trees: RefCell::default() }
    }

    /// Returns the rows of a generator inside `level` others, as far as `selector` keeps them
    /// (applicationset/generators/generator_spec_processor.go).
    pub fn run(
        &self,
        kind: &str,
        settings: &Json,
        selector: &Json,
        level: usize,
    ) -> Outcome<Vec<Row>> {
        let selector = Selector::read(selector)?;
        let budget = &self.renderer.budget;
        let mut kept = Vec::new();
        for row in self.unfiltered(kind, settings, level)? {
            budget.spend(size_of_fields(&row).saturating_mul(1 + selector.cost()))?;
            if selector.is_empty() || selector.matches(&dotted(&row, budget)?) {
                kept.push(row);
            }
        }
        check_count(kept.len())?;
        Ok(kept)
    }

    fn unfiltered(&self, kind: &str, settings: &Json, level: usize) -> Outcome<Vec<Row>> {
        match kind {
            "list" => list(settings, self.renderer),
            "git" => git::generate(settings, &*self.open(settings)?, self.renderer),
            "clusters" => {
                self.reads_clusters.set(true);
                clusters::generate(settings, self.inputs.clusters, self.renderer)
            }
            "matrix" | "merge" if level >= COMBINING_LEVELS => Err(Stop::failed(
                format!("a `{kind}` generator is inside two others"),
                "nest `matrix` and `merge` only once, which is all that Argo CD reads",
            )),
            "matrix" => combine::matrix(settings, self, level + 1),
            "merge" => combine::merge(settings, self, level + 1),
            _ => Err(Stop::Unknown(format!("the generator `{kind}`"))),
        }
    }

    /// Opens the repository of a git generator.
    fn open(&self, settings: &Json) -> Outcome<Arc<dyn Tree>> {
        let key = ["repoURL", "revision"].map(|key| text(&settings[key]).to_owned());
        if let Some(tree) = self.trees.borrow().get(&key) {
            return Ok(tree.clone());
        }
        let opened = (self.inputs.repository)(&key[0], &key[1]);
        let tree = opened.map_err(|error| Stop::Unknown(error.message.clone()))?;
        self.trees.borrow_mut().insert(key, tree.clone());
        Ok(tree)
    }
}

/// Returns the rows of `elements`, then those of `elementsYaml`, which are never made flat
/// (applicationset/generators/list.go).
fn list(settings: &Json, renderer: &Renderer) -> Outcome<Vec<Row>> {
    let mut rows = Vec::new();
    for element in items(&settings["elements"]) {
        rows.push(if renderer.is_go() { nested_element(element)? } else { flat_element(element)? });
    }
    let more = formats::read_yaml(text(&settings["elementsYaml"]), &renderer.budget)
        .map_err(|stop| stop.note("in `elementsYaml`"))?;
    if !more.is_null() && !more.is_array() {
        return Err(Stop::failed("`elementsYaml` is not a list", "make it a YAML list of maps"));
    }
    for element in items(&more) {
        rows.push(nested_element(element)?);
    }
    for row in &rows {
        renderer.budget.keep(size_of_fields(row))?;
    }
    Ok(rows)
}

/// Returns a list's element as a row, with its structure.
pub fn nested_element(element: &Json) -> Outcome<Row> {
    match element {
        Json::Object(fields) => Ok(fields_of(fields)),
        Json::Null => Ok(Row::new()),
        _ => Err(Stop::failed("a set of parameters is not a map", "write it as `key: value`")),
    }
}

/// Returns a list's element as a row of strings, where only `values` may be a map.
fn flat_element(element: &Json) -> Outcome<Row> {
    let mut row = nested_element(element)?;
    if row.remove("values").is_some() {
        let Some(values) = element["values"].as_object() else {
            return Err(Stop::failed("an element's `values` is not a map", "make it a map"));
        };
        row.extend(values.iter().map(|(key, v)| (format!("values.{key}").into(), v.into())));
    }
    match row.iter().find(|(_, value)| !matches!(value, Value::Text(_))) {
        Some((key, _)) => Err(not_text(key).note("only `goTemplate: true` takes other types")),
        None => Ok(row),
    }
}
