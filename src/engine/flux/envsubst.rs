//! Flux's `postBuild` substitution of `${name}` (pkg kustomize/kustomize_varsub.go and envsubst).
//!
//! A reference whose value cannot be known here stays as it is written.

use std::collections::BTreeMap;

use serde_json::json;

use crate::diagnostic::Source;
use crate::k8s::Object;
use crate::model::Substitution;
use crate::yaml::{self, Kind, Node, Scalar, Value};

/// The per-object switch against substitution.
pub const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// References that nest deeper stay as they are written.
const MAX_DEPTH: usize = 32;
/// A replacement that would add more bytes stays as it is written. No object can hold that much.
const MAX_GROWTH: usize = 2 << 20;

/// The variables of one Kustomization.
pub struct Variables {
    /// A Secret's variables have no value here, so that none can reach any output.
    values: BTreeMap<String, Option<String>>,
    /// Whether every source was found, so that any other name is known to be unset.
    pub is_complete: bool,
}

impl Variables {
    /// Gathers the variables, from those of `objects` that `substitution` names.
    pub fn of(substitution: &Substitution, objects: &[Object]) -> Self {
        let mut variables = Self { values: BTreeMap::new(), is_complete: true };
        for from in &substitution.from {
            let holder = objects.iter().find(|object| {
                object.is("", &from.kind)
                    && object.name() == from.name
                    && object.namespace() == from.namespace
            });
            let Some(holder) = holder else {
                // It is taken to hold the configured values, and to replace no other that is known.
                for (name, value) in &substitution.given {
                    variables.set(name, Some(value));
                }
                variables.is_complete = false;
                continue;
            };
            for (name, value) in
                holder.node["data"].entries().chain(holder.node["stringData"].entries())
            {
                let value = value
                    .text()
                    .filter(|text| from.kind == "ConfigMap" && !text.starts_with("ENC["));
                variables.set(name, value);
            }
        }
        for (name, value) in &substitution.given {
            if variables.values.get(name) == Some(&None) {
                variables.set(name, Some(value));
            }
        }
        for (name, value) in &substitution.values {
            variables.set(name, Some(value));
        }
        variables
    }

    /// Flux drops the line breaks of a value.
    fn set(&mut self, name: &str, value: Option<&str>) {
        self.values.insert(name.to_owned(), value.map(|value| value.replace('\n', "")));
    }

    /// Whether some source sets the variable.
    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// Lists the names that Flux refuses, whether or not any object uses them.
    pub fn invalid_names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str).filter(|name| {
            name.starts_with(|c: char| c.is_ascii_digit())
                || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        })
    }

    /// Finds a variable that the object uses, and whose value is not known.
    pub fn first_unknown(&self, object: &Object) -> Option<String> {
        let mut texts = Vec::new();
        object.node.walk(&mut |node| {
            texts.extend(node.entries().map(|(key, _)| key).chain(node.text()));
        });
        let mut texts = texts.into_iter().filter(|_| !is_disabled(object));
        texts.find_map(|text| self.unknown_in(text))
    }

    fn unknown_in(&self, text: &str) -> Option<String> {
        let mut rest = text;
        while let Some((_, after)) = rest.split_once('$') {
            rest = match braced(after) {
                // A value that holds a variable may be one that its own unit substitutes in.
                Some((inside, _)) if self.evaluate(inside).is_none_or(|it| it.contains("${")) => {
                    return Some(split_name(inside.trim_start_matches('#')).0.to_owned());
                }
                Some((_, tail)) => tail,
                None => after.strip_prefix('$').unwrap_or(after),
            };
        }
        None
    }

    /// Substitutes in every key and value of the object, unless it has opted out.
    pub fn apply(&self, object: &mut Object) {
        if !is_disabled(object) {
            self.apply_below(&mut object.node);
        }
    }

    fn apply_below(&self, node: &mut Node) {
        let mut has_dollar = false;
        node.walk(&mut |below| {
            has_dollar |= below.text().is_some_and(|text| text.contains('$'))
                || below.entries().any(|(key, _)| key.contains('$'));
        });
        if !has_dollar {
            return;
        }
        if let Some(text) = node.text() {
            node.value = retyped(text, self.expand(text));
            return;
        }
        for item in node.as_list_mut().into_iter().flatten() {
            self.apply_below(item);
        }
        for entry in node.as_map_mut().into_iter().flat_map(|map| &mut map.0) {
            entry.key = self.expand(&entry.key).into();
            self.apply_below(&mut entry.value);
        }
    }

    /// Replaces each `${...}` of a text. `$$` is an escaped `$`.
    fn expand(&self, text: &str) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded.push_str(before);
            if let Some((inside, tail)) = braced(after) {
                expanded += &self.evaluate(inside).unwrap_or_else(|| format!("${{{inside}}}"));
                rest = tail;
            } else {
                expanded.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        expanded + rest
    }

    /// Evaluates what stands between the braces. Returns `None` if the result is not known.
    fn evaluate(&self, reference: &str) -> Option<String> {
        if let Some(name) = reference.strip_prefix('#') {
            return Some(self.values.get(name)?.as_ref()?.len().to_string());
        }
        let (name, operation) = split_name(reference);
        let value = self.values.get(name);
        if let Some(default) = DEFAULTS.iter().find_map(|sign| operation.strip_prefix(sign)) {
            return match value {
                Some(Some(value)) if !value.is_empty() => Some(value.clone()),
                Some(Some(_)) => Some(self.expand(default)),
                None if self.is_complete => Some(self.expand(default)),
                _ => None,
            };
        }
        operate(value?.as_ref()?, &self.expand(operation))
    }
}

/// The signs that bring in a default value.
pub const DEFAULTS: [&str; 5] = [":-", ":=", "=", ":+", ":?"];

/// Whether the object has opted out of substitution.
pub fn is_disabled(object: &Object) -> bool {
    [object.annotation(SWITCH), object.labels()[SWITCH].text()].contains(&Some("disabled"))
}

/// Splits what stands between the braces into the variable's name and the operation on it.
pub fn split_name(reference: &str) -> (&str, &str) {
    let end = reference.find(|c: char| !c.is_alphanumeric() && c != '_');
    reference.split_at(end.unwrap_or(reference.len()))
}

/// Splits `{inside}tail`, where the inside may hold further references.
fn braced(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('{')?;
    let mut depth = 0_usize;
    for (at, sign) in text.char_indices() {
        match sign {
            '{' if depth == MAX_DEPTH => return None,
            '{' if text[..at].ends_with('$') => depth += 1,
            '}' if depth == 0 => return Some((&text[..at], &text[at + 1..])),
            '}' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Applies a shell's string operation. One that still holds a reference is left unknown.
fn operate(value: &str, operation: &str) -> Option<String> {
    if operation.contains("${") {
        return None;
    }
    let signs = ["^^", "^", ",,", ",", "##", "#", "%%", "%", "//", "/#", "/%", "/", ":", ""];
    let (sign, operand) = signs.iter().find_map(|s| Some((*s, operation.strip_prefix(s)?)))?;
    let (first, rest) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    Some(match (sign, operand) {
        ("", "") => value.to_owned(),
        ("^^", "") => value.to_uppercase(),
        (",,", "") => value.to_lowercase(),
        ("^", "") => first.to_uppercase() + rest,
        (",", "") => first.to_lowercase() + rest,
        ("#" | "##" | "%" | "%%", pattern) => trim(value, sign, pattern)?.to_owned(),
        ("/" | "//" | "/#" | "/%", both) => {
            let (old, new) = both.split_once('/')?;
            match sign {
                "/#" => value.strip_prefix(old).map_or(value.into(), |rest| format!("{new}{rest}")),
                "/%" => value.strip_suffix(old).map_or(value.into(), |rest| format!("{rest}{new}")),
                "/" => value.replacen(old, new, 1),
                _ if value.matches(old).count().saturating_mul(new.len()) > MAX_GROWTH => {
                    return None;
                }
                _ => value.replace(old, new),
            }
        }
        (":", range) => {
            let (start, length) = range.split_once(':').unwrap_or((range, ""));
            let length = if length.is_empty() { usize::MAX } else { length.parse().ok()? };
            value.chars().skip(start.parse().ok()?).take(length).collect()
        }
        _ => return None,
    })
}

/// Cuts the shortest or, for a doubled sign, the longest start (`#`) or end (`%`) that a glob matches.
fn trim<'a>(value: &'a str, sign: &str, pattern: &str) -> Option<&'a str> {
    let glob = globset::GlobSet::new([globset::Glob::new(pattern).ok()?]).ok()?;
    let mut rests = Vec::new();
    for at in value.char_indices().map(|(at, _)| at).chain([value.len()]) {
        let (start, end) = value.split_at(at);
        let (cut, rest) = if sign.starts_with('#') { (start, end) } else { (end, start) };
        if !cut.is_empty() && glob.is_match(cut) {
            rests.push(rest);
        }
    }
    rests.sort_by_key(|rest| rest.len());
    let rest = if sign.len() == 1 { rests.last() } else { rests.first() };
    Some(rest.unwrap_or(&value))
}

/// Flux substitutes in the object's YAML and parses it again. A value that starts with `$` is
/// written there without quotes, so `"${n}"` can become a number, and quotes in a value count.
fn retyped(written: &str, expanded: String) -> Value {
    if written == expanded || written.contains(['\n', ' ']) {
        return Value::Scalar(Scalar::string(expanded));
    }
    if written.starts_with('$') {
        if let Some(text) =
            ['"', '\''].iter().find_map(|q| expanded.strip_prefix(*q)?.strip_suffix(*q))
        {
            return Value::Scalar(Scalar::string(text));
        }
        if expanded.starts_with(['[', '{'])
            && let Ok(documents) = yaml::parse(&Source::new("", expanded.clone()))
            && let [collection] = documents.as_slice()
        {
            return Node::from(&json!(collection)).value;
        }
    }
    let plain = Scalar::plain(expanded.as_str());
    Value::Scalar(match plain.as_old_bool() {
        Some(truth) => Scalar::plain(truth.to_string()),
        None if plain.kind == Kind::String => Scalar::string(expanded),
        None => plain,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ValuesRef;

    fn variables(from: &[(&str, &str)], objects: &[Object]) -> Variables {
        let values = [("name", "Web-app"), ("n", "3"), ("empty", ""), ("q", "\"")];
        let from = from.iter().map(|(kind, name)| ValuesRef {
            kind: kind.to_string(),
            namespace: String::new(),
            name: name.to_string(),
            is_optional: false,
        });
        let values = values.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Variables::of(
            &Substitution { values, from: from.collect(), given: BTreeMap::new() },
            objects,
        )
    }

    #[test]
    fn expands_as_flux_does() {
        for (text, expected) in [
            ("a-${name}-$name-$(name)", "a-Web-app-$name-$(name)"),
            ("$${name} ${unset} ${name", "${name} ${unset} ${name"),
            ("${unset:=x} ${empty:-y} ${unset=${n}} ${n:=0}", "x y 3 3"),
            ("${name^^} ${name,} ${#name} ${name:4} ${name:1:2}", "WEB-APP web-app 7 app eb"),
            ("${name#Web} ${name%-app} ${name/p/b} ${name//p/b}", "-app Web Web-abp Web-abb"),
            (
                "${name%%-*} ${name#*p} ${name##*p} ${name/#W/w} ${name/%p/${n}}",
                "Web p  web-app Web-ap3",
            ),
            ("${unset:+x} ${n:?x} ${é} $", "x 3 ${é} $"),
        ] {
            assert_eq!(variables(&[], &[]).expand(text), expected);
        }
    }

    #[test]
    fn references_that_nest_or_multiply_without_bound_stay_as_written() {
        let nested = |opening: &str, levels| opening.repeat(levels) + "xx" + &"}".repeat(levels);
        for text in [nested("${unset:=", 100_000), nested("${name///", 30)] {
            assert!(variables(&[], &[]).expand(&text).starts_with("${"));
        }
    }

    #[test]
    fn a_value_takes_its_type_from_the_result() {
        let mut object = Object::from(&json!({"a": "${n}", "b": "${q}${n}${q}", "${n}": "v${n}"}));
        variables(&[], &[]).apply(&mut object);
        assert_eq!(json!(object.node), json!({"a": 3, "b": "3", "3": "v3"}));
        for (value, typed) in [("[a,b]", json!(["a", "b"])), ("yes", json!(true))] {
            assert_eq!(
                json!(Node { value: retyped("${v}", value.to_owned()), ..Node::null().clone() }),
                typed
            );
        }
    }

    #[test]
    fn a_secrets_value_and_one_that_a_missing_source_may_set_stay_unknown() {
        let holder = |kind: &str, key: &str| {
            let data = json!({key: "value"});
            Object::from(
                &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "v"}, "data": data}),
            )
        };
        let holders = [holder("ConfigMap", "open"), holder("Secret", "hidden")];
        let text = "${open} ${hidden:=x} ${other:=y}";
        let found = [("ConfigMap", "v"), ("Secret", "v")];
        assert_eq!(variables(&found, &holders).expand(text), "value ${hidden:=x} y");
        let missing = [("ConfigMap", "v"), ("Secret", "elsewhere")];
        assert_eq!(variables(&missing, &holders).expand(text), "value ${hidden:=x} ${other:=y}");
    }
}
