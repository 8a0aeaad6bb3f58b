//! Label selectors, which pick clusters by their labels and rows by their parameters.

use serde_json::Value as Json;

use super::parameters::Row;
use super::stop::{Outcome, Stop};
use super::value::Value;
use crate::k8s::json::{items, text};
use crate::schema::spelling::{is_label_key, is_label_value};

/// Conditions that must all hold.
pub struct Selector<'a>(Vec<Condition<'a>>);

struct Condition<'a> {
    key: &'a str,
    /// The values that count as a hit. If there are none, any value does.
    values: Vec<&'a str>,
    is_negated: bool,
}

impl<'a> Selector<'a> {
    /// Reads a selector whose keys must be those of labels, but whose values may be any text
    /// (applicationset/utils/selector.go).
    pub fn read(selector: &'a Json) -> Outcome<Self> {
        let mut conditions = Vec::new();
        for (key, value) in selector["matchLabels"].as_object().into_iter().flatten() {
            if !value.is_null() {
                conditions.push(Condition { key, values: vec![string(value)?], is_negated: false });
            }
        }
        for expression in items(&selector["matchExpressions"]) {
            conditions.push(condition(expression)?);
        }
        match conditions.iter().find(|condition| !is_label_key(condition.key)) {
            Some(Condition { key, .. }) => Err(Stop::failed(
                format!("the selector's key `{key}` is not a valid label key"),
                "use at most 63 letters, digits, `-`, `_` and `.`, after an optional prefix",
            )),
            None => Ok(Self(conditions)),
        }
    }

    /// Fails unless labels could have all the values.
    pub fn check_label_values(&self) -> Outcome<()> {
        let mut values = self.0.iter().flat_map(|condition| &condition.values);
        match values.find(|value| !is_label_value(value)) {
            Some(value) => Err(Stop::failed(
                format!("the cluster selector's value `{value}` is not a valid label value"),
                "use at most 63 letters, digits, `-`, `_` and `.`",
            )),
            None => Ok(()),
        }
    }

    /// Tells whether the selector has no conditions.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts the comparisons that one match may take.
    pub fn cost(&self) -> usize {
        self.0.iter().map(|condition| condition.values.len().max(1)).sum()
    }

    /// Tells whether a map of strings meets every condition.
    pub fn matches(&self, labels: &Row) -> bool {
        self.0.iter().all(|condition| condition.is_hit(labels) != condition.is_negated)
    }
}

impl Condition<'_> {
    fn is_hit(&self, labels: &Row) -> bool {
        let Some(Value::Text(found)) = labels.get(self.key) else { return false };
        self.values.is_empty() || self.values.contains(&&**found)
    }
}

fn condition(expression: &Json) -> Outcome<Condition<'_>> {
    let values: Vec<_> = items(&expression["values"]).map(string).collect::<Outcome<_>>()?;
    let operator = text(&expression["operator"]);
    let is_negated = match (operator, values.is_empty()) {
        ("In", false) | ("Exists", true) => false,
        ("NotIn", false) | ("DoesNotExist", true) => true,
        _ => {
            return Err(Stop::failed(
                format!("the selector's operator `{operator}` is unknown or has the wrong values"),
                "use `In` or `NotIn` with values, or `Exists` or `DoesNotExist` without",
            ));
        }
    };
    Ok(Condition { key: text(&expression["key"]), values, is_negated })
}

fn string(value: &Json) -> Outcome<&str> {
    let message = || format!("the selector's value `{value}` is not a string");
    value.as_str().ok_or_else(|| Stop::failed(message(), "put it in quotes"))
}
