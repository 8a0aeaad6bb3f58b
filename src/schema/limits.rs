//! What a schema says of a value besides its type: its words, its size, its format and its alternatives.

use std::sync::{LazyLock, Mutex, PoisonError};

use regex::Regex;
use rustc_hash::FxHashMap;

use super::fault::{Class, Faults};
use super::spelling;
use super::walk::unmet_type;
use crate::diagnostic::listed;
use crate::yaml::{Kind, Node, Scalar};

/// Checks a value that has the right type. Kubernetes' own types say less, and leave the rest to Go.
pub fn check(node: &Node, schema: &Node, is_custom: bool, faults: &mut Faults) {
    let words = schema["enum"].items();
    // In Go an empty string is one that is not set.
    if !words.is_empty() && !words.contains(node) && (is_custom || node.text() != Some("")) {
        let words: Vec<_> = schema["enum"].texts().collect();
        faults.add(
            Class::Unlisted,
            "has a value that is not allowed",
            format!("use one of {}", listed(&words)),
        );
    }
    // Only Go's own types run over.
    let format = schema["format"].text().filter(|it| !is_custom || *it != "int32");
    if let Some(format) = format.filter(|it| !has_format(node, it)) {
        faults.refuse(format!("must have the format `{format}`"));
    }
    if !is_custom {
        return;
    }
    let is_whole =
        node.as_map().is_some() && node.entries().all(|(key, _)| !(faults.is_unknown)(key));
    for key in schema["required"].texts().filter(|key| is_whole && node.get(key).is_none()) {
        faults.require(key);
    }
    check_size(node, schema, faults);
    if let Some((text, pattern)) = string(node).zip(schema["pattern"].text())
        && !reads_otherwise(pattern)
        && !matches(pattern, text)
    {
        faults.refuse(format!("must match `{pattern}`"));
    }
    let has_alternatives =
        ["allOf", "anyOf", "oneOf", "not"].iter().any(|key| schema.get(key).is_some());
    if has_alternatives
        && !faults.has_open(node)
        && !fits_alternatives(node, schema)
        && !has_lenient_part(&schema["oneOf"])
        && !has_lenient_part(&schema["not"])
    {
        let fix = "give it exactly one of the forms that its CRD allows";
        faults.add(Class::Invalid, "has none of the allowed forms, or several", fix);
    }
}

fn string(node: &Node) -> Option<&str> {
    node.as_scalar().filter(|scalar| scalar.kind == Kind::String).map(|it| it.text.as_str())
}

fn number(node: &Node) -> Option<f64> {
    let scalar = node.as_scalar()?;
    scalar.as_int().map(|whole| whole as f64).or(scalar.as_float())
}

fn has_format(node: &Node, format: &str) -> bool {
    match (format, string(node)) {
        ("int32", None) => {
            node.as_scalar().and_then(Scalar::as_int).is_none_or(|it| i32::try_from(it).is_ok())
        }
        ("date-time", Some(text)) => spelling::is_time(text),
        ("byte", Some(text)) => crate::k8s::sops::decode(text).is_some(),
        ("ipv4", Some(text)) => text.contains('.') && spelling::is_address(text),
        ("ipv6", Some(text)) => text.contains(':') && spelling::is_address(text),
        ("cidr", Some(text)) => spelling::is_network(text),
        _ => true,
    }
}

fn check_size(node: &Node, schema: &Node, faults: &mut Faults) {
    let (size, [least, most], noun) = if let Some(text) = string(node) {
        (text.chars().count() as f64, ["minLength", "maxLength"], " characters")
    } else if let Some(items) = node.as_list() {
        (items.len() as f64, ["minItems", "maxItems"], " items")
    } else if let Some(map) = node.as_map() {
        (map.0.len() as f64, ["minProperties", "maxProperties"], " fields")
    } else if let Some(number) = number(node) {
        (number, ["minimum", "maximum"], "")
    } else {
        return;
    };
    let verb = if noun.is_empty() { "be" } else { "have" };
    if let Some(limit) = number(&schema[least]).filter(|limit| size < *limit) {
        faults.refuse(format!("must {verb} at least {limit}{noun}"));
    } else if let Some(limit) = number(&schema[most]).filter(|limit| size > *limit) {
        faults.refuse(format!("must {verb} at most {limit}{noun}"));
    } else if [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")].iter().any(
        |(flag, key)| {
            noun.is_empty() && schema[*flag].is_true() && number(&schema[*key]) == Some(size)
        },
    ) {
        faults.refuse("must lie strictly within its limits");
    }
}

/// Whether a schema has a format or a pattern that anything is taken to match. That errs on the safe
/// side only until a match is what makes a value wrong.
fn has_lenient_part(schema: &Node) -> bool {
    let mut found = false;
    schema.walk(&mut |part| {
        found |=
            part["format"].text().is_some() || part["pattern"].text().is_some_and(reads_otherwise);
    });
    found
}

/// Whether the pattern may mean something else in Rust than in Go: it has a set operation, a word
/// boundary, or letters beyond ASCII.
fn reads_otherwise(pattern: &str) -> bool {
    !pattern.is_ascii()
        || ["&&", "~~", "--", "\\<", "\\>"].iter().any(|sign| pattern.contains(sign))
}

/// Whether the text matches. A pattern that only Go can read matches anything.
fn matches(pattern: &str, text: &str) -> bool {
    static COMPILED: LazyLock<Mutex<FxHashMap<String, Option<Regex>>>> =
        LazyLock::new(Mutex::default);
    let known = || COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let cached = known().get(pattern).cloned();
    let regex = cached.unwrap_or_else(|| {
        // In Go these classes are ASCII, which is also much quicker to compile.
        let regex = Regex::new(&format!("(?-u){pattern}")).or_else(|_| Regex::new(pattern)).ok();
        known().entry(pattern.to_owned()).or_insert(regex).clone()
    });
    regex.is_none_or(|regex| regex.is_match(text))
}

fn fits_alternatives(node: &Node, schema: &Node) -> bool {
    let fitting = |key: &str| schema[key].items().iter().filter(|it| fits(node, it)).count();
    fitting("allOf") == schema["allOf"].items().len()
        && (schema["anyOf"].items().is_empty() || fitting("anyOf") > 0)
        && (schema["oneOf"].items().is_empty() || fitting("oneOf") == 1)
        && schema.get("not").is_none_or(|other| !fits(node, other))
}

/// Whether a value fits one alternative, which knows nothing of unknown fields.
fn fits(node: &Node, schema: &Node) -> bool {
    let mut faults = Faults::new(&|_| false);
    check(node, schema, true, &mut faults);
    let mut fields = schema["properties"].entries();
    faults.found.is_empty()
        && unmet_type(node, schema).is_none()
        && fields.all(|(key, field)| node.get(key).is_none_or(|value| fits(value, field)))
        && schema.get("items").is_none_or(|item| node.items().iter().all(|it| fits(it, item)))
}
