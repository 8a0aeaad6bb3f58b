//! Kubernetes' label selectors, such as `app=web,tier notin (db),!legacy`.

use crate::kustomize::builtin::edit::raw_text;
use crate::kustomize::builtin::error::{Result, invalid};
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
        let terms: Option<_> =
            terms.map(|term| requirement(term.trim()).filter(|(key, _)| is_key(key))).collect();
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
        "=" | "==" if is_value(operand) => Operator::In(vec![operand]),
        "!=" if is_value(operand) => Operator::NotIn(vec![operand]),
        "in" => Operator::In(value_list(operand)?),
        "notin" => Operator::NotIn(value_list(operand)?),
        ">" if is_value(operand) => Operator::Above(number(operand)?),
        "<" if is_value(operand) => Operator::Below(number(operand)?),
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
    values.map(|value| is_value(value).then_some(value)).collect()
}

fn is_key(key: &str) -> bool {
    let (is_prefix_valid, name) = match key.split_once('/') {
        Some((prefix, name)) => (prefix.len() <= 253 && prefix.split('.').all(is_dns_label), name),
        None => (true, key),
    };
    is_prefix_valid && !name.is_empty() && is_value(name)
}

fn is_dns_label(label: &str) -> bool {
    is_word(label, "-") && !label.contains(|c: char| c.is_ascii_uppercase())
}

fn is_value(value: &str) -> bool {
    value.is_empty() || (value.len() <= 63 && is_word(value, "-_."))
}

fn is_word(text: &str, inner_signs: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.ends_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || inner_signs.contains(c))
}
