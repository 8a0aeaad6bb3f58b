//! A top-level value that the chart never reads. Helm takes it without a word.

use std::collections::BTreeSet;

use super::chart::Chart;
use super::dependencies;
use super::locate::Places;
use super::scan::{Pattern, actions, pattern};
use crate::diagnostic::{Diagnostic, suggest};
use crate::yaml::Node;

/// The keys that Helm itself reads.
const HELMS_OWN: [&str; 2] = ["global", "tags"];

static NAMED: Pattern = pattern!(r"Values(?:\.AsMap)?\)?\.(\w+)");
static QUOTED: Pattern = pattern!(r#"["`]([^"`\n]{1,100})["`]"#);
/// The values are handed on whole, so that any word may be one of their keys.
static HANDED_ON: Pattern = pattern!(r"\.Values(?:\.AsMap)?[^.\w]");
static ANY_KEY: Pattern = pattern!(r"\.(\w+)");
/// Every key is used, whatever it is.
static USED_WHOLE: Pattern = pattern!(
    r"(?:toYaml|toJson|toPrettyJson|range(?:[^{}]*:=)?|omit|keys)\s+\$?\.Values(?:\.AsMap)?[^.\w]|\.Values(?:\.AsMap)?\s*\|\s*to[YJP]"
);

/// Warns of each of the user's top-level keys that nothing in the chart names.
pub fn warnings(chart: &Chart, places: &Places) -> Vec<Diagnostic> {
    let documented = chart.documented_keys();
    let mut keys: Vec<_> = places.values.entries().map(|(key, _)| key).collect();
    keys.retain(|key| {
        !documented.contains(*key)
            && !HELMS_OWN.contains(key)
            && !key.starts_with(['.', '_'])
            && !key.starts_with("x-")
    });
    if keys.is_empty() {
        return Vec::new();
    }
    let Some(read) = chart.keys_in_templates() else { return Vec::new() };
    // A value may be a template itself, and read another.
    places.values.walk(&mut |node| {
        let named = NAMED.groups(node.text().unwrap_or_default().as_bytes());
        keys.retain(|key| !named.iter().any(|other| other == key));
    });
    let mut warnings = Vec::new();
    for key in keys.into_iter().filter(|key| !read.contains(*key)) {
        let location = places.of(&[key.to_owned()]);
        // Such a key is there only to hold a YAML anchor.
        if location.as_ref().is_some_and(|at| at.excerpt().0.contains(": &")) {
            continue;
        }
        let hint = Some(suggest(key, documented.iter().map(String::as_str)));
        let hint = hint.filter(|hint| hint.starts_with("did you mean")).or_else(|| {
            let near = documented.iter().find(|other| starts_alike(key, other))?;
            Some(format!("did you mean `{near}`?"))
        });
        let message = format!("the chart `{}` has no value `{key}`", chart.name());
        warnings.push(
            Diagnostic::warning(places.scrub(&message)).at(location).note("Helm ignores it").fix(
                hint.as_deref()
                    .unwrap_or("remove it, or look for its place in the chart's values.yaml"),
            ),
        );
    }
    warnings
}

/// Whether one key is nearly the start of the other, as `replicas` is of `replicaCount`.
fn starts_alike(key: &str, other: &str) -> bool {
    const MIN_LENGTH: usize = 4;
    let same = key.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    same >= MIN_LENGTH && same + 1 >= key.len().min(other.len())
}

/// Lists the top-level keys of the chart's values and schema, and those of its dependencies.
pub fn documented_keys(chart: &Chart) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    let [values, schema] = ["values.yaml", "values.schema.json"]
        .map(|name| chart.document(name).unwrap_or(Node::NULL));
    let values = if is_umbrella(chart) { Node::NULL } else { values };
    keys.extend(
        values.entries().chain(schema["properties"].entries()).map(|(key, _)| key.to_owned()),
    );
    for dependency in dependencies::declared(chart).unwrap_or(Node::NULL).items() {
        keys.extend(dependency["alias"].text().or(dependency["name"].text()).map(str::to_owned));
        let conditions = dependency["condition"].text().into_iter().flat_map(|all| all.split(','));
        keys.extend(conditions.filter_map(|path| path.trim().split('.').next()).map(str::to_owned));
    }
    for inner in chart.packed.values() {
        if is_library(inner) {
            keys.extend(documented_keys(inner));
        }
    }
    keys
}

/// Lists the words that the chart may use as top-level keys. Returns `None` if it uses any.
pub fn keys_in_templates(chart: &Chart) -> Option<BTreeSet<String>> {
    let mut keys = undeclared_dependencies(chart);
    if is_umbrella(chart) {
        return Some(keys);
    }
    // A template may be kept in any file, but of a dependency's only the named ones get these values.
    let own = chart.own_files().iter().filter(|(path, _)| {
        !matches!(path.segments().next(), Some("charts" | "crds")) && !path.name().ends_with(".md")
    });
    let mut texts: Vec<_> = own.map(|(_, bytes)| bytes.as_slice()).collect();
    let named = chart.all_files().into_iter().filter(|(path, _)| path.name().starts_with('_'));
    texts.extend(named.map(|(_, bytes)| bytes));
    if texts.iter().any(|text| USED_WHOLE.is_match(text)) {
        return None;
    }
    let is_handed_on = texts.iter().any(|text| HANDED_ON.is_match(text));
    for text in texts {
        keys.extend(NAMED.groups(text));
        for action in actions(text).iter().filter(|_| is_handed_on) {
            keys.extend([&ANY_KEY, &QUOTED].iter().flat_map(|each| each.groups(action.as_bytes())));
        }
    }
    Some(keys)
}

/// Names the charts in its `charts/` that Chart.yaml does not list. Each gets the values of its name.
fn undeclared_dependencies(chart: &Chart) -> BTreeSet<String> {
    let declared = dependencies::declared(chart).unwrap_or(Node::NULL);
    let mut names = BTreeSet::from_iter(dependencies::present(chart).unwrap_or_default());
    names.retain(|name| declared.items().iter().all(|each| each["name"].text() != Some(name)));
    names
}

/// Whether it has no template of its own, and only hands values on to its dependencies.
fn is_umbrella(chart: &Chart) -> bool {
    chart.own_files().keys().all(|path| path.segments().next() != Some("templates"))
}

fn is_library(chart: &Chart) -> bool {
    chart.metadata["type"].text() == Some("library")
}
