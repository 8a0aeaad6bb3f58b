//! Kubernetes' label selectors, such as `app=web,tier notin (db),!legacy`.

use crate::kustomize::builtin::edit::raw_text;
use crate::kustomize::builtin::error::{Result, invalid};
use crate::schema::spelling::{is_label_key, is_label_value};
use crate::yaml::Node;

/// A parsed label selector.
pub struct LabelSelector<'a>(Vec<(&'a str, Operator<'a>)>);

enum Operator<'a> {
    Exists,
    Absent,
    In(Vec<&'a str>),
    NotIn(Vec<&'a str>),
    Above(i64),
    Below(i64),
}

impl<'a> LabelSelector<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self(Vec::new()));
        }
        let mut is_in_brackets = false;
        let terms = text.split(|c| {
            is_in_brackets = (is_in_brackets || c == '(') && c != ')';
            c == ',' && !is_in_brackets
        });
        let terms: Option<_> = terms
            .map(|term| requirement(term.trim()).filter(|(key, _)| is_label_key(key)))
            .collect();
        terms.map(Self).ok_or_else(|| {
            invalid(format!("`{text}` is not a label selector"), "write terms such as `app=web,tier in (a,b),!old`; a value must be a valid label value")
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, pairs: &Node) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = pairs.get(key).map(raw_text);
            match test {
                Operator::Exists => value.is_some(),
                Operator::Absent => value.is_none(),
                Operator::In(values) => value.is_some_and(|value| values.contains(&value)),
                Operator::NotIn(values) => value.is_none_or(|value| !values.contains(&value)),
                Operator::Above(limit) => {
                    value.and_then(number).is_some_and(|number| number > *limit)
                }
                Operator::Below(limit) => {
                    value.and_then(number).is_some_and(|number| number < *limit)
                }
            }
        })
    }
}

fn requirement(term: &str) -> Option<(&str, Operator<'_>)> {
    if let Some(key) = term.strip_prefix('!') {
        return Some((key.trim(), Operator::Absent));
    }
    let (key, rest) = term.split_at(
        term.find(|c: char| c.is_whitespace() || "=!<>".contains(c)).unwrap_or(term.len()),
    );
    let rest = rest.trim_start();
    let operator = ["==", "!=", "=", ">", "<", "in", "notin", ""]
        .into_iter()
        .find(|operator| rest.starts_with(operator))?;
    let operand = rest.strip_prefix(operator)?.trim();
    let test = match operator {
        "=" | "==" if is_label_value(operand) => Operator::In(vec![operand]),
        "!=" if is_label_value(operand) => Operator::NotIn(vec![operand]),
        "in" => Operator::In(value_list(operand)?),
        "notin" => Operator::NotIn(value_list(operand)?),
        ">" if is_label_value(operand) => Operator::Above(number(operand)?),
        "<" if is_label_value(operand) => Operator::Below(number(operand)?),
        "" if operand.is_empty() => Operator::Exists,
        _ => return None,
    };
    Some((key, test))
}

fn number(text: &str) -> Option<i64> {
    text.parse().ok()
}

/// Parses `(a, b)`.
fn value_list(text: &str) -> Option<Vec<&str>> {
    let values = text.strip_prefix('(')?.strip_suffix(')')?.split(',').map(str::trim);
    values.map(|value| is_label_value(value).then_some(value)).collect()
}
