//! A `${x}` that Flux will replace although nothing gives it a value.

use super::envsubst::{self, DEFAULTS, SWITCH, Variables};
use crate::diagnostic::Diagnostic;
use crate::engine::rule::{Subject, find_text};
use crate::graph::pod_template;
use crate::k8s::Object;
use crate::model::{Finding, Unit};

#[derive(Debug, PartialEq)]
enum Reference<'a> {
    /// It has no default.
    Variable(&'a str),
    Unreadable,
}

/// Finds the references that Flux would turn into nothing, or fail on.
pub fn unintended(subject: &Subject) -> Vec<Finding> {
    let holders: Vec<Object> = subject.objects().cloned().collect();
    let mut findings = Vec::new();
    for unit in subject.units {
        let Some(substitution) = &unit.deployer.source.edits.substitution else { continue };
        let variables = Variables::of(substitution, &holders);
        // Once substituted, an escaped `$${x}` would look like a reference.
        for object in unit.built().iter().filter(|object| !envsubst::is_disabled(object)) {
            let found = in_object(subject, unit, object, &variables);
            findings.extend(found.map(|found| subject.finding(unit, object, found)));
        }
    }
    findings
}

fn in_object(
    subject: &Subject,
    unit: &Unit,
    object: &Object,
    variables: &Variables,
) -> Option<Diagnostic> {
    let (path, reference) = find_text(&object.node, &[], &|text| {
        references(text).find(|reference| match reference {
            Reference::Unreadable => true,
            Reference::Variable(name) => {
                !variables.has(name) && (variables.is_complete || is_for_a_shell(object, name))
            }
        })
    })?;
    let what = match reference {
        Reference::Unreadable => "a `${` that Flux cannot read".to_owned(),
        // The name may be a piece of the secret.
        Reference::Variable(_) if object.is("", "Secret") => "a `${...}` with no value".into(),
        Reference::Variable(name) => format!("`${{{name}}}`, which Flux has no value for"),
    };
    // Hand-written objects may have run for years under a Flux that blanks the variable.
    let is_generated = unit.wiring.is_none();
    let is_certain = variables.is_complete && is_generated || reference == Reference::Unreadable;
    let key = if is_generated { "flux.substitute" } else { "postBuild.substitute" };
    let message = format!("{} holds {what}", subject.id(object));
    Some(
        if is_certain { Diagnostic::error(message) } else { Diagnostic::warning(message) }
            .note(format!("in `{}`", path.trim_start_matches('.')))
            .fix(format!(
                "set it under `{key}`, write `$${{`, or annotate the object with \
                 `{SWITCH}: disabled`"
            )),
    )
}

/// Whether a container gets the variable from a Secret or another source at run time.
fn is_for_a_shell(object: &Object, name: &str) -> bool {
    let containers = pod_template(object).map(|template| template["spec"]["containers"].items());
    let mut variables = containers.into_iter().flatten().flat_map(|c| c["env"].items());
    variables.any(|env| env["name"].text() == Some(name) && !env["valueFrom"].is_null())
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
        let (name, operation) = envsubst::split_name(inside.strip_prefix('#').unwrap_or(inside));
        if name.is_empty() || operation.starts_with(|c| !":=,^/#%".contains(c)) {
            Some(Reference::Unreadable)
        } else if DEFAULTS.iter().any(|default| operation.starts_with(default)) {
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
