//! The generators that combine others: matrix and merge.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value as Json;

use super::formats::to_json;
use super::generators::{Generators, kinds};
use super::limits::check_count;
use super::parameters::Row;
use super::stop::{Outcome, Stop};
use super::templates::Renderer;
use super::value::{Fields, Value, size_of_fields};
use crate::k8s::json::{items, text};

/// Returns each row of the first generator with each of the second, which is itself rendered with
/// that row (applicationset/generators/matrix.go).
pub fn matrix(settings: &Json, generators: &Generators, level: usize) -> Outcome<Vec<Row>> {
    let Some([first, second]) = settings["generators"].as_array().map(Vec::as_slice) else {
        return Err(Stop::failed(
            "a `matrix` does not have exactly two generators",
            "give it two, and nest another `matrix` for a third",
        ));
    };
    let renderer = generators.renderer;
    let is_templated = second.to_string().contains("{{");
    let mut pairs: Vec<(Row, Rc<Vec<Row>>)> = Vec::new();
    let mut count = 0;
    for left in child(first, &Row::new(), generators, level)? {
        let rights = match pairs.last() {
            Some((_, same)) if !is_templated => same.clone(),
            _ => Rc::new(child(second, &left, generators, level)?),
        };
        count += rights.len();
        check_count(count)?;
        pairs.push((left, rights));
    }
    let mut rows = Vec::with_capacity(count);
    for (left, rights) in &pairs {
        for right in rights.iter() {
            renderer.budget.keep(size_of_fields(left) + size_of_fields(right))?;
            rows.push(if renderer.is_go() { overlaid(right, left)? } else { united(left, right)? });
        }
    }
    Ok(rows)
}

/// Returns the first generator's rows, each overridden by the later generators' rows that have its
/// `mergeKeys` (applicationset/generators/merge.go).
pub fn merge(settings: &Json, generators: &Generators, level: usize) -> Outcome<Vec<Row>> {
    let keys: Vec<_> = items(&settings["mergeKeys"]).map(text).collect();
    let Some([first, later @ ..]) =
        settings["generators"].as_array().map(Vec::as_slice).filter(|all| all.len() > 1)
    else {
        return Err(Stop::failed("a `merge` has fewer than two generators", "give it two or more"));
    };
    if keys.is_empty() {
        return Err(Stop::failed(
            "a `merge` has no `mergeKeys`",
            "list the parameters that identify a row",
        ));
    }
    let renderer = generators.renderer;
    let mut base = by_keys(child(first, &Row::new(), generators, level)?, &keys, renderer)?;
    for generator in later {
        let overrides = child(generator, &Row::new(), generators, level)?;
        for (key, more) in by_keys(overrides, &keys, renderer)? {
            let Some(row) = base.get_mut(&key) else { continue };
            if renderer.is_go() {
                renderer.budget.spend(size_of_fields(row))?;
                *row = overlaid(row, &more)?;
            } else {
                row.extend(more);
            }
        }
    }
    Ok(base.into_values().collect())
}

/// Runs a generator inside another, after rendering it with `row`. Its own selector is not
/// rendered (applicationset/generators/generator_spec_processor.go).
fn child(generator: &Json, row: &Row, generators: &Generators, level: usize) -> Outcome<Vec<Row>> {
    let [(kind, settings)] = kinds(generator).collect::<Vec<_>>()[..] else {
        return Err(Stop::failed(
            "an entry of a `matrix` or `merge` does not name exactly one generator",
            "give each generator an entry of its own",
        ));
    };
    if row.is_empty() {
        return generators.run(kind, settings, &generator["selector"], level);
    }
    let rendered = render_settings(settings, &Value::map(row.clone()), generators.renderer)?;
    generators.run(kind, &rendered, &generator["selector"], level)
}

/// Renders a generator's settings. Those of its `values` that need a parameter which is not there
/// yet are left for the generator itself (applicationset/utils/utils.go).
fn render_settings(settings: &Json, parameters: &Value, renderer: &Renderer) -> Outcome<Json> {
    let mut rendered = serde_json::Map::new();
    for (key, value) in settings.as_object().into_iter().flatten() {
        let value = match (key.as_str(), value) {
            ("values", Json::Object(values)) => {
                let mut values = values.clone();
                for value in values.values_mut() {
                    if let Json::String(template) = value {
                        *template = renderer.text_or_template(template, parameters)?;
                    }
                }
                values.into()
            }
            ("generators", Json::Array(children)) => {
                let children = children.iter().map(|c| render_entry(c, parameters, renderer));
                children.collect::<Outcome<Json>>()?
            }
            _ => renderer.json(value, parameters)?,
        };
        rendered.insert(key.clone(), value);
    }
    Ok(rendered.into())
}

/// Renders an entry of a nested `generators`.
fn render_entry(entry: &Json, parameters: &Value, renderer: &Renderer) -> Outcome<Json> {
    let mut rendered = serde_json::Map::new();
    rendered.insert("selector".into(), renderer.json(&entry["selector"], parameters)?);
    for (kind, settings) in kinds(entry) {
        rendered.insert(kind.into(), render_settings(settings, parameters, renderer)?);
    }
    Ok(rendered.into())
}

/// Indexes rows by their values for `keys`, which are not paths: a dot is part of the name.
fn by_keys(rows: Vec<Row>, keys: &[&str], renderer: &Renderer) -> Outcome<BTreeMap<String, Row>> {
    let mut indexed = BTreeMap::new();
    for row in rows {
        let mut identity = Fields::new();
        for key in keys {
            identity.insert((*key).into(), row.get(*key).cloned().unwrap_or(Value::Null));
        }
        renderer.budget.keep(size_of_fields(&identity))?;
        let identity = to_json(&Value::map(identity), true);
        if indexed.contains_key(&identity) {
            return Err(Stop::failed(
                format!("a generator of a `merge` yields {identity} twice"),
                "choose `mergeKeys` that are top-level parameters and tell its rows apart",
            ));
        }
        indexed.insert(identity, row);
    }
    Ok(indexed)
}

/// Lays `over` on `under` at every depth of maps, as the library mergo does for Argo CD.
fn overlaid(under: &Fields, over: &Fields) -> Outcome<Fields> {
    let mut fields = under.clone();
    for (key, value) in over {
        let value = match (under.get(key), value) {
            (Some(Value::Map(lower)), Value::Map(upper)) => {
                if lower.is_typed && !upper.is_typed && !upper.items.is_empty() {
                    return Err(Stop::failed(
                        format!("Argo CD crashes on laying free-form `{key}` over a generator's"),
                        format!("use another key than `{key}` in the list or file"),
                    ));
                }
                Value::map_with(overlaid(&lower.items, &upper.items)?, lower.is_typed)
            }
            _ => value.clone(),
        };
        fields.insert(key.clone(), value);
    }
    Ok(fields)
}

/// Returns the parameters of both rows as strings, and fails if they disagree on one
/// (applicationset/utils/map.go).
fn united(left: &Row, right: &Row) -> Outcome<Row> {
    let mut row = Row::new();
    for (key, value) in left.iter().chain(right) {
        let value = Value::from(value.to_string());
        if row.insert(key.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
            return Err(Stop::failed(
                format!("the generators of a `matrix` give `{key}` two values"),
                "rename one of them; for two git generators, set `pathParamPrefix`",
            ));
        }
    }
    Ok(row)
}
