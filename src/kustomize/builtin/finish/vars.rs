//! `vars`: `$(NAME)` in the listed fields becomes the final value of another field.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::diagnostic::Location;
use crate::kustomize::builtin::accumulate::ResAccumulator;
use crate::kustomize::builtin::edit::{self, Edit};
use crate::kustomize::builtin::error::{Result, invalid};
use crate::kustomize::builtin::fields::{Create, FieldSpec};
use crate::kustomize::builtin::objects::{Gvk, ResMap};
use crate::kustomize::builtin::setting::Setting;
use crate::yaml::{Kind, Marks, Node, Scalar, Value};

/// A declared var: the field that it reads, and where it is written.
#[derive(Clone)]
pub struct Var {
    path: String,
    location: Location,
}

type Values<'a> = FxHashMap<&'a str, Scalar>;

/// Ties each of a kustomization's vars to its object, which may be renamed later.
pub fn declare(all: &mut ResAccumulator, settings: Setting) -> Result<()> {
    for entry in settings.list("vars") {
        let (var, object) = (entry.text("name"), entry.get("objref"));
        let mut gvk = Gvk::of(object);
        match object.text("apiVersion").split('/').collect::<Vec<_>>()[..] {
            [group, version] => (gvk.group, gvk.version) = (group.into(), version.into()),
            [version] if !version.is_empty() => gvk.version = version.into(),
            _ => {}
        }
        let (name, namespace) = (object.text("name"), object.text("namespace"));
        let found = all.set.find(Some(name), |resource| {
            (&resource.id.gvk.group, &resource.id.gvk.version) == (&gvk.group, &gvk.version)
                && resource.aliases().any(|alias| {
                    alias.name == name
                        && alias.kind == gvk.kind
                        && ["", alias.scope].contains(&namespace)
                })
        });
        match found[..] {
            [] => {}
            [at] => all.set.update(at, |resource| {
                resource.vars.push(var.into());
                Ok(())
            })?,
            _ => {
                return Err(entry.invalid(
                    format!("the var `{var}` could read several objects"),
                    "add a `namespace` to `objref`",
                ));
            }
        }
        let path = Some(entry.get("fieldref").text("fieldPath")).filter(|path| !path.is_empty());
        let path = path.unwrap_or("metadata.name").to_owned();
        add(&mut all.vars, var, Var { path, location: entry.location() })?;
    }
    Ok(())
}

/// Adds a var. Fails if its name is taken.
pub fn add(vars: &mut BTreeMap<String, Var>, name: &str, var: Var) -> Result<()> {
    let location = var.location.clone();
    let Some(first) = vars.insert(name.to_owned(), var) else { return Ok(()) };
    let message = format!("the var `{name}` is declared twice");
    let error = invalid(message, "rename one of them, or use `replacements`");
    Err(error.at(location).note(format!("the first is at {}", first.location)))
}

/// Replaces `$(NAME)` in the fields that `specs` list.
pub fn expand(set: &mut ResMap, vars: &BTreeMap<String, Var>, specs: &[FieldSpec]) -> Result<()> {
    if vars.is_empty() {
        return Ok(());
    }
    let values = values(set, vars)?;
    for at in 0..set.end() {
        let Some(object) = set.get(at).cloned() else { continue };
        for spec in specs.iter().filter(|spec| spec.gvk.selects(&object.id.gvk)) {
            set.edit(at, |resource| {
                spec.edit(&resource.node, Create::Nothing, &mut |field| {
                    expand_field(field, &values)
                })
            })
            .map_err(|error| error.at(object.origin.clone()))?;
        }
    }
    Ok(())
}

/// Reads the value of each var. A var that reads a list or a mapping has no value, and stays as it
/// is written.
fn values<'a>(set: &ResMap, vars: &'a BTreeMap<String, Var>) -> Result<Values<'a>> {
    let mut objects = FxHashMap::default();
    for (_, resource) in set.iter() {
        objects.extend(resource.vars.iter().map(|name| (name.as_str(), resource)));
    }
    let mut values = Values::default();
    for (name, var) in vars {
        let Some(object) = objects.get(name.as_str()) else {
            let message = format!("the var `{name}` reads no object");
            let fix = "correct `objref`; its `apiVersion` must match too";
            return Err(invalid(message, fix).at(var.location.clone()));
        };
        let value = match edit::lookup(&object.node, &parts(&var.path)) {
            Ok(Some(Node { value: Value::Scalar(scalar), .. })) => var_value(scalar),
            Ok(Some(_)) => continue,
            _ => None,
        };
        let Some(value) = value else {
            let message = format!("{} has no `{}` for the var `{name}`", object.id, var.path);
            return Err(invalid(message, "correct `fieldPath`").at(var.location.clone()));
        };
        values.insert(name, value);
    }
    Ok(values)
}

/// Spells a field's value as Go prints it. Returns `None` for a number that Go cannot parse.
fn var_value(Scalar { text, kind, .. }: &Scalar) -> Option<Scalar> {
    Some(match kind {
        Kind::Int => Scalar::plain(text.parse::<i64>().ok()?.to_string()),
        Kind::Float => Scalar::plain(edit::go_float(text.parse().ok()?)),
        Kind::Bool => Scalar::plain(text.to_ascii_lowercase()),
        Kind::Null | Kind::String => Scalar::string(text.clone()),
    })
}

/// Splits a var's `fieldPath`, in which `ports[0]` is allowed too.
fn parts(path: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for part in edit::split_dotted(path) {
        match part.strip_suffix(']').and_then(|open| open.rsplit_once('[')) {
            Some((key, at)) if at.parse::<usize>().is_ok() => parts.extend([key.into(), at.into()]),
            _ => parts.push(part),
        }
    }
    parts
}

fn expand_field(field: &Node, values: &Values) -> Edit {
    match &field.value {
        Value::Scalar(_) => Ok(expand_scalar(field, values)),
        Value::Map(_) => edit::children(field, |_, value| Ok(expand_scalar(value, values))),
        Value::List(_) => edit::children(field, |_, item| match item.as_scalar() {
            Some(scalar) if scalar.kind == Kind::String => Ok(expand_scalar(item, values)),
            _ => Err(invalid(
                "with `vars`, every item of this list must be text",
                "put numbers and booleans in quotes",
            )),
        }),
    }
}

fn expand_scalar(node: &Node, values: &Values) -> Option<Node> {
    let old = node.as_scalar().filter(|scalar| scalar.kind == Kind::String)?;
    if !old.text.contains('$') && !old.marks.is_folded && !old.marks.is_untyped {
        return None;
    }
    let whole = old.text.strip_prefix("$(").and_then(|rest| values.get(rest.strip_suffix(')')?));
    let new = whole.cloned().unwrap_or_else(|| Scalar::string(substitute(&old.text, values)));
    let marks = Marks { twin: old.marks.twin, is_ahead: true, ..Marks::NONE };
    Some(Scalar { marks, ..new }.into())
}

/// Replaces each `$(NAME)` in `text`. `$$` stands for `$`, and an unknown name stays.
fn substitute(mut text: &str, values: &Values) -> String {
    let mut result = String::new();
    while let Some((before, after)) = text.split_once('$') {
        result.push_str(before);
        let reference = after.strip_prefix('(').and_then(|open| open.split_once(')'));
        text = match reference {
            Some((name, rest)) => {
                match values.get(name) {
                    Some(value) => result.push_str(&value.text),
                    None => result.extend(["$(", name, ")"]),
                }
                rest
            }
            None => {
                result.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    result + text
}
