//! A `${x}` that Flux will replace although nothing gives it a value.

use rustc_hash::FxHashSet;

use super::{Finding, Subject, find_text};
use crate::config::flux::ValuesKind;
use crate::diagnostic::Diagnostic;
use crate::graph::pod_template;
use crate::k8s::Object;

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

#[derive(Debug, PartialEq)]
enum Reference<'a> {
    /// It has no default.
    Variable(&'a str),
    Unreadable,
}

pub(super) fn unintended(subject: &Subject) -> Vec<Finding> {
    let known = known_variables(subject);
    subject.each_object(|unit, object| {
        let switches = [object.annotation(SWITCH), object.labels()[SWITCH].text()];
        if !subject.substitutes(unit) || switches.contains(&Some("disabled")) {
            return None;
        }
        let known = known.as_ref().filter(|_| subject.flux_field(unit, "postBuild").is_none());
        let is_unintended = |reference: &Reference| match (reference, known) {
            (Reference::Unreadable, _) => true,
            (Reference::Variable(name), Some(known)) => !known.contains(name),
            (Reference::Variable(name), None) => is_for_a_shell(object, name),
        };
        let (path, reference) =
            find_text(&object.node, &[], &|text| references(text).find(is_unintended))?;
        let what = match reference {
            Reference::Unreadable => "a `${` that Flux cannot read".to_owned(),
            // The name may be a piece of the secret.
            Reference::Variable(_) if object.is("", "Secret") => "a `${...}` with no value".into(),
            Reference::Variable(name) => format!("`${{{name}}}`, which Flux has no value for"),
        };
        let is_certain = known.is_some() || reference == Reference::Unreadable;
        let message = format!("{} holds {what}", subject.id(object));
        Some(
            if is_certain { Diagnostic::error(message) } else { Diagnostic::warning(message) }
                .note(format!("in `{}`", path.trim_start_matches('.')))
                .fix(format!(
                    "set it under `flux.substitute`, write `$${{`, or annotate the object with \
                     `{SWITCH}: disabled`"
                )),
        )
    })
}

/// `None` if some values come from an object that the stack does not hold.
fn known_variables<'a>(subject: &'a Subject) -> Option<FxHashSet<&'a str>> {
    let flux = &subject.environment.settings.flux;
    let mut names: FxHashSet<&str> = flux.substitute.keys().map(String::as_str).collect();
    for from in &flux.substitute_from {
        let kind = match from.kind {
            ValuesKind::ConfigMap => "ConfigMap",
            ValuesKind::Secret => "Secret",
        };
        let holder = subject.objects().find(|object| {
            object.is("", kind)
                && object.name() == from.name
                && object.namespace() == flux.namespace
        })?;
        let entries = holder.node["data"].entries().chain(holder.node["stringData"].entries());
        names.extend(entries.map(|(name, _)| name));
    }
    Some(names)
}

/// Whether a container gets the variable from a Secret or another source at run time.
fn is_for_a_shell(object: &Object, name: &str) -> bool {
    let containers = pod_template(object).map(|template| template["spec"]["containers"].items());
    let mut variables = containers.into_iter().flatten().flat_map(|it| it["env"].items());
    variables.any(|it| it["name"].text() == Some(name) && !it["valueFrom"].is_null())
}

fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    text.match_indices("${").filter_map(|(at, _)| {
        let dollars_before = text.get(..at)?.bytes().rev().take_while(|&b| b == b'$').count();
        if dollars_before % 2 == 1 {
            return None;
        }
        let Some((inside, _)) = text.get(at + 2..)?.split_once('}') else {
            return Some(Reference::Unreadable);
        };
        let inside = inside.strip_prefix('#').unwrap_or(inside);
        let end = inside.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inside.len());
        let (name, operation) = inside.split_at(end);
        if name.is_empty() || operation.starts_with(|c| !":=,^/#%".contains(c)) {
            Some(Reference::Unreadable)
        } else if [":-", ":=", "="].iter().any(|default| operation.starts_with(default)) {
            None
        } else {
            Some(Reference::Variable(name))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::Reference::{Unreadable, Variable};
    use super::*;

    #[test]
    fn reads_references_as_flux_does() {
        let found: Vec<_> = references("$a $(b) $${c} ${d:=1} ${e} ${f^^} ${g.h} ${i").collect();
        assert_eq!(found, [Variable("e"), Variable("f"), Unreadable, Unreadable]);
    }
}
