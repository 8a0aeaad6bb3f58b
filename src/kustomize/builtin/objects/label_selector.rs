//! Kubernetes' label selectors, such as `app=web,tier notin (db),!legacy`.

use crate::kustomize::builtin::edit::raw_text;
use crate::kustomize::builtin::stop::{Outcome, Stop};
use crate::yaml::Node;

/// A parsed label selector.
pub struct LabelSelector<'a>(Vec<(&'a str, Test<'a>)>);

enum Test<'a> {
    Exists,
    Absent,
    In(Vec<&'a str>),
    NotIn(Vec<&'a str>),
    Above(i64),
    Below(i64),
}

impl<'a> LabelSelector<'a> {
    pub fn parse(text: &'a str) -> Outcome<Self> {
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
            Stop::invalid(format!("`{text}` is not a label selector"), "write terms such as `app=web,tier in (a,b),!old`; a value must be a valid label value")
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, pairs: &Node) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = pairs.get(key).map(raw_text);
            match test {
                Test::Exists => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => value.is_some_and(|value| values.contains(&value)),
                Test::NotIn(values) => value.is_none_or(|value| !values.contains(&value)),
                Test::Above(limit) => value.and_then(number).is_some_and(|number| number > *limit),
                Test::Below(limit) => value.and_then(number).is_some_and(|number| number < *limit),
            }
        })
    }
}

fn requirement(term: &str) -> Option<(&str, Test<'_>)> {
    if let Some(key) = term.strip_prefix('!') {
        return Some((key.trim(), Test::Absent));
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
        "=" | "==" if is_value(operand) => Test::In(vec![operand]),
        "!=" if is_value(operand) => Test::NotIn(vec![operand]),
        "in" => Test::In(value_list(operand)?),
        "notin" => Test::NotIn(value_list(operand)?),
        ">" if is_value(operand) => Test::Above(number(operand)?),
        "<" if is_value(operand) => Test::Below(number(operand)?),
        "" if operand.is_empty() => Test::Exists,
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
