//! A top-level value that the chart never reads. Helm takes it without a word.

use std::collections::BTreeSet;

use super::chart::{Chart, is_template};
use super::dependencies;
use super::locate::Places;
use super::scan::{Pattern, pattern};
use crate::diagnostic::{Diagnostic, suggest};
use crate::yaml::Node;

/// The keys that Helm itself reads.
const HELMS_OWN: [&str; 2] = ["global", "tags"];

static NAMED: Pattern = pattern!(r#"Values(?:\.AsMap)?\)?(?:\.|\s+")([\w-]+)"#);
/// The values are handed on whole, so that any word may be one of their keys.
static HANDED_ON: Pattern = pattern!(r"\.Values(?:\.AsMap)?[^.\w]");
static ANY_KEY: Pattern = pattern!(r#"[."]([\w-]+)"#);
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

/// Lists the words that the templates may use as top-level keys. Returns `None` if they use any.
pub fn keys_in_templates(chart: &Chart) -> Option<BTreeSet<String>> {
    let mut files = Vec::new();
    for (path, bytes) in chart.all_files() {
        let is_own =
            chart.own_files().get(path).is_some_and(|own| std::ptr::eq(own.as_slice(), bytes))
                && !path.as_str().starts_with("charts/");
        // Only a dependency's named templates can be given this chart's values.
        let is_read = match is_template(path) {
            true => is_own || path.name().starts_with('_'),
            false => is_own && !path.name().ends_with(".md") && !path.as_str().starts_with("crds/"),
        };
        files.extend(is_read.then_some(bytes));
    }
    if files.iter().any(|bytes| USED_WHOLE.is_match(bytes)) {
        return None;
    }
    let mut keys: BTreeSet<_> =
        chart.packed.values().map(|inner| inner.name().to_owned()).collect();
    for path in chart.own_files().keys() {
        keys.extend(
            path.as_str()
                .strip_prefix("charts/")
                .and_then(|rest| rest.split('/').next())
                .map(str::to_owned),
        );
    }
    for bytes in files {
        keys.extend(if HANDED_ON.is_match(bytes) { &ANY_KEY } else { &NAMED }.groups(bytes));
    }
    Some(keys)
}

fn is_library(chart: &Chart) -> bool {
    chart.metadata["type"].text() == Some("library")
}
