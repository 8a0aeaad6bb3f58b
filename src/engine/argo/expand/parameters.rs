//! Sets of parameters: their dotted form, and the `values` that a generator adds to them.

use serde_json::Value as Json;

use super::limits::{Budget, NODE_SIZE};
use super::stop::{Outcome, Stop};
use super::templates::Renderer;
use super::value::{Fields, Value};

/// One set of parameters, which makes one Application.
pub type Row = Fields;

/// Returns the parameters as strings under dotted keys, such as `cluster.zones.0`. A typed list
/// stays whole (applicationset/generators/generator_spec_processor.go).
pub fn dotted(row: &Row, budget: &Budget) -> Outcome<Row> {
    let mut flat = Row::new();
    for (key, value) in row {
        add_dotted(&mut flat, key, value, budget)?;
    }
    Ok(flat)
}

fn add_dotted(flat: &mut Row, key: &str, value: &Value, budget: &Budget) -> Outcome<()> {
    budget.keep(key.len())?;
    match value {
        Value::Map(map) => {
            for (name, field) in &map.items {
                add_dotted(flat, &format!("{key}.{name}"), field, budget)?;
            }
        }
        Value::List(list) if !list.is_typed => {
            for (index, item) in list.items.iter().enumerate() {
                add_dotted(flat, &format!("{key}.{index}"), item, budget)?;
            }
        }
        leaf => {
            budget.spend(NODE_SIZE + leaf.size())?;
            flat.insert(key.into(), leaf.to_string().into());
        }
    }
    Ok(())
}

/// Adds a generator's `values`, each rendered with the row as it was before
/// (applicationset/generators/value_interpolation.go).
pub fn add_values(row: &mut Row, values: &Json, renderer: &Renderer) -> Outcome<()> {
    let Some(values) = values.as_object().filter(|values| !values.is_empty()) else {
        return Ok(());
    };
    let parameters = Value::map(row.clone());
    let mut rendered = Fields::new();
    for (key, value) in values.iter().filter(|(_, value)| !value.is_null()) {
        let template = value.as_str().ok_or_else(|| not_text(&format!("values.{key}")))?;
        rendered.insert(key.as_str().into(), renderer.text(template, &parameters)?.into());
    }
    if renderer.is_go() {
        row.insert("values".into(), Value::map_with(rendered, true));
    } else {
        row.extend(rendered.into_iter().map(|(key, text)| (format!("values.{key}").into(), text)));
    }
    Ok(())
}

/// Returns the failure for a parameter that has to be a string.
pub fn not_text(key: &str) -> Stop {
    Stop::failed(format!("the parameter `{key}` is not a string"), "put its value in quotes")
}
