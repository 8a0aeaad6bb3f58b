//! Substitution that goes wrong: a `${x}` with no value, or variables that Flux cannot have.

use super::envsubst::{self, DEFAULTS, SWITCH, Variables};
use crate::diagnostic::{Diagnostic, Location};
use crate::engine::rule::{Subject, find_text};
use crate::graph::pod_template;
use crate::k8s::{Object, ObjectId};
use crate::model::{Finding, Unit};

#[derive(Debug, PartialEq)]
enum Reference<'a> {
    /// It has no default.
    Variable(&'a str),
    Unreadable,
}

/// Finds the references that Flux would turn into nothing, or fail on.
pub fn unintended(subject: &Subject) -> Vec<Finding> {
    let holders = holders(subject);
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

/// Lists the objects that may hold variables.
fn holders(subject: &Subject) -> Vec<Object> {
    subject.objects().filter(|it| it.is("", "ConfigMap") || it.is("", "Secret")).cloned().collect()
}

/// Finds the units whose variables keep Flux from building them at all.
pub fn unusable(subject: &Subject) -> Vec<Finding> {
    let holders = holders(subject);
    let mut findings = Vec::new();
    for (at, unit) in subject.units.iter().enumerate() {
        let Some(substitution) = &unit.deployer.source.edits.substitution else { continue };
        for name in Variables::of(substitution, &holders).invalid_names() {
            let found = Diagnostic::error(format!("Flux refuses the variable `{name}`"))
                .at(setting(subject, unit, "substitute")
                    .filter(|_| substitution.values.contains_key(name)))
                .note(format!("it applies nothing of `{}`, even if no object uses it", unit.name))
                .fix("use letters, digits and `_`, with no digit at the start");
            findings.push(Finding::in_unit(unit, found).caused_by(name));
        }
        for from in substitution.from.iter().filter(|from| !from.is_optional) {
            let id = ObjectId::new("", &from.kind, &from.namespace, &from.name);
            if let Some(found) = deadlock(subject, at, &id) {
                findings.push(Finding { object: Some(id), ..Finding::in_unit(unit, found) });
            }
        }
    }
    findings
}

/// Reports that the object with a unit's variables is applied only by that unit, or after it.
fn deadlock(subject: &Subject, at: usize, id: &ObjectId) -> Option<Diagnostic> {
    let unit = subject.units.get(at)?;
    let holds = |other: &Unit| {
        other.cluster() == unit.deployer.id.cluster
            && other.objects.iter().any(|it| it.name() == id.name && it.id() == *id)
    };
    let (holder_at, holder) = subject.units.iter().enumerate().find(|(_, other)| holds(other))?;
    let is_after = subject.graph.path(holder_at, at).is_some_and(|edges| {
        holder.wiring.is_none() || edges.iter().all(|edge| edge.is_declared())
    });
    let is_made_by_hand = subject.environment.settings.provided.objects.contains(&id.to_string());
    if holder_at != at && !is_after || is_made_by_hand {
        return None;
    }
    let maker = if is_after {
        format!("`{}` applies after it", holder.name)
    } else {
        "it applies itself".into()
    };
    let message = format!("`{}` has {id} under `substituteFrom`, which {maker}", unit.name);
    Some(
        Diagnostic::new(subject.severity_on_new_cluster(unit), message)
            .at(setting(subject, unit, "substituteFrom"))
            .note("on a new cluster Flux can never build the unit")
            .fix(format!(
                "mark the entry `optional: true` or leave it out for this unit; if you create the \
                 object by hand first, write `{{objects: [{id}]}}` under the environment's `provided`"
            )),
    )
}

/// Finds where a generated environment has one of its `flux` settings.
fn setting(subject: &Subject, unit: &Unit, key: &str) -> Option<Location> {
    let keys = ["environments", &subject.environment.name, "flux", key];
    subject.config.locate(&keys).filter(|_| unit.wiring.is_none())
}

fn in_object(
    subject: &Subject,
    unit: &Unit,
    object: &Object,
    variables: &Variables,
) -> Option<Diagnostic> {
    let unmet = |text| {
        references(text).find(|reference| match reference {
            Reference::Unreadable => true,
            Reference::Variable(name) => {
                !variables.has(name) && (variables.is_complete || is_for_a_shell(object, name))
            }
        })
    };
    let mut keys = Vec::new();
    object.node.walk(&mut |node| keys.extend(node.entries().map(|(key, _)| key)));
    let in_key = || keys.into_iter().find_map(|key| Some((key.to_owned(), unmet(key)?)));
    let (path, reference) = find_text(&object.node, &[], &unmet).or_else(in_key)?;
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
