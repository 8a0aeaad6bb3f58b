//! A `$(var)` that kustomize was meant to replace.

use super::{Subject, name};
use crate::diagnostic::Diagnostic;
use crate::engine::rule::{find_text, is_from_helm_source};
use crate::graph::pod_template;
use crate::k8s::Object;
use crate::model::Unit;
use crate::yaml::Node;

pub(super) const FIX: &str =
    "write the value in a patch, or repair the `vars` or `replacements` entry that should set it";

/// Fields in which a shell, the kubelet, a chart or a program reads `$(x)`, and those that only describe.
const OWN_SYNTAX: &[&str] = &[
    "command",
    "args",
    "env",
    "subPathExpr",
    "data",
    "stringData",
    "values",
    "valuesObject",
    "openAPIV3Schema",
];

pub(super) fn leftover(subject: &Subject, unit: &Unit, object: &Object) -> Option<Diagnostic> {
    let has_own_syntax =
        ["tekton.dev", "shipwright.io"].iter().any(|g| object.group().ends_with(g));
    if has_own_syntax || is_from_helm_source(unit, object) {
        return None;
    }
    let containers = pod_template(object).into_iter().flat_map(|template| {
        ["initContainers", "containers"].into_iter().flat_map(|key| template["spec"][key].items())
    });
    let (place, name) = find_text(&object.node, OWN_SYNTAX, &|text| variables(text).next())
        .map(|(path, name)| (format!("`{}`", path.trim_start_matches('.')), name))
        .or_else(|| containers.into_iter().find_map(undefined_in))?;
    // One fault, one finding.
    if name::invalid(subject, unit, object).is_some() {
        return None;
    }
    let message = format!("{} still holds `$({name})`", subject.id(object));
    Some(Diagnostic::warning(message).note(format!("in {place}")).fix(FIX))
}

/// Finds a variable that the container lacks. The kubelet replaces only those that it has.
fn undefined_in(container: &Node) -> Option<(String, &str)> {
    let env = container["env"].items();
    let values = env.iter().filter_map(|variable| variable["value"].text());
    let is_script =
        container["command"].texts().chain(container["args"].texts()).any(|a| a == "-c");
    let arguments = container["command"].texts().chain(container["args"].texts());
    let texts = values.chain(arguments.filter(|_| !is_script));
    let name = texts.flat_map(variables).find(|name| !is_defined(container, name))?;
    Some((format!("container `{}`, which has no such variable", container["name"].text()?), name))
}

fn is_defined(container: &Node, name: &str) -> bool {
    container["env"].items().iter().any(|variable| variable["name"].text() == Some(name))
        || !container["envFrom"].items().is_empty()
        || name.contains("_SERVICE_")
        || name.contains("_PORT")
}

/// Lists the names of the `$(name)` in a text. One with spaces is prose or a script, and has none.
pub(super) fn variables(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("$(").filter_map(|(at, _)| {
        let (name, _) = text.get(at + 2..)?.split_once(')')?;
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let is_escaped = text.get(..at)?.ends_with('$');
        (is_name && !is_escaped && !text.contains(char::is_whitespace)).then_some(name)
    })
}
