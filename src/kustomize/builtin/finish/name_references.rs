//! Makes the fields that name an object follow it to its new name.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::MIN_PER_THREAD;
use crate::kustomize::builtin::edit::{self, Edit};
use crate::kustomize::builtin::error::{Result, invalid};
use crate::kustomize::builtin::fields::{Create, FieldSpec, TransformerConfig};
use crate::kustomize::builtin::objects::{Gvk, NO_NAMESPACE, ResMap, Resource};
use crate::yaml::{Node, Value};

/// Updates every field that names an object which has been renamed.
pub fn follow(set: &mut ResMap, config: &TransformerConfig) -> Result<()> {
    let before: Vec<_> = set.iter().map(|(at, resource)| (at, resource.clone())).collect();
    let index = NameIndex::new(&before);
    let mut specs_by_type = FxHashMap::default();
    for (_, referrer) in &before {
        let (gvk, kind) = (&referrer.id.gvk, referrer.original().kind);
        specs_by_type.entry((gvk, kind)).or_insert_with(|| {
            let all = config
                .references()
                .flat_map(|(target, specs)| specs.iter().map(move |spec| (target, spec)));
            all.filter(|(_, spec)| spec.gvk.selects_as(gvk, kind)).collect::<Vec<_>>()
        });
    }
    let edits = before.par_iter().with_min_len(MIN_PER_THREAD).map(|(_, referrer)| {
        let specs = specs_by_type.get(&(&referrer.id.gvk, referrer.original().kind));
        followed(referrer, specs.map_or(&[], Vec::as_slice), &index)
    });
    for ((at, referrer), edit) in before.iter().zip(edits.collect::<Vec<_>>()) {
        set.edit(*at, |_| edit).map_err(|error| error.at(referrer.origin.clone()))?;
    }
    Ok(())
}

/// Returns the referrer with each of its references brought up to date.
fn followed(referrer: &Resource, specs: &[(&Gvk, &FieldSpec)], index: &NameIndex) -> Edit {
    let subject_namespaces = &subject_namespaces(referrer)?;
    let mut edited: Option<Resource> = None;
    for (target, spec) in specs {
        let role = if spec.path.ends_with("roleRef/name") { role_type(referrer) } else { None };
        let reference = Reference { index, referrer, subject_namespaces, target, role };
        let current = &edited.as_ref().unwrap_or(referrer).node;
        if let Some(node) =
            spec.edit(current, Create::Nothing, &mut |field| reference.update(field))?
        {
            let resource = edited.get_or_insert_with(|| referrer.clone());
            resource.node = node;
            resource.refresh()?;
        }
    }
    Ok(edited.map(|resource| resource.node))
}

/// Returns the group and kind in a binding's `roleRef`.
fn role_type(binding: &Resource) -> Option<Gvk> {
    let role = &binding.node["roleRef"];
    let (group, kind) = (role.get("apiGroup")?, role.get("kind")?);
    Some(Gvk { group: edit::raw_text(group).into(), ..Gvk::new("", edit::raw_text(kind)) })
}

/// Returns the namespaces in which a RoleBinding names service accounts.
fn subject_namespaces(referrer: &Resource) -> Result<Vec<&str>> {
    let subjects =
        if referrer.id.gvk.kind == "RoleBinding" { referrer.node["subjects"].items() } else { &[] };
    let accounts =
        subjects.iter().filter(|subject| subject["kind"].text() == Some("ServiceAccount"));
    let namespaces = accounts.filter_map(|subject| subject.get("namespace")).map(Node::text);
    let mut namespaces = namespaces.collect::<Option<Vec<_>>>().ok_or_else(|| {
        invalid("a subject's `namespace` is blank", "fill it in, or remove the key")
    })?;
    namespaces.sort_unstable();
    namespaces.dedup();
    Ok(namespaces)
}

/// Where an object is looked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Within<'a> {
    Anywhere,
    Now(&'a str),
    Originally(&'a str),
}

#[derive(Default)]
struct NameIndex<'a> {
    by_previous_name: FxHashMap<(&'a str, Within<'a>), Vec<&'a Resource>>,
    /// Each namespace that objects started in, with the places where such objects are now.
    moves: FxHashSet<(&'a str, Within<'a>)>,
}

impl<'a> NameIndex<'a> {
    fn new(resources: &'a [(usize, Arc<Resource>)]) -> Self {
        let mut index = Self::default();
        for (_, resource) in resources {
            let (first, now) = (resource.original().scope, resource.id.scope());
            index.moves.extend([(first, Within::Anywhere), (first, Within::Now(now))]);
            for previous in resource.previous_ids() {
                for within in [Within::Anywhere, Within::Now(now), Within::Originally(first)] {
                    let found = index.by_previous_name.entry((previous.name, within)).or_default();
                    if found.last().is_none_or(|last| !std::ptr::eq(*last, &**resource)) {
                        found.push(resource);
                    }
                }
            }
        }
        index
    }
}

/// One kind of reference in one object.
struct Reference<'a> {
    index: &'a NameIndex<'a>,
    referrer: &'a Resource,
    subject_namespaces: &'a [&'a str],
    target: &'a Gvk,
    role: Option<Gvk>,
}

impl<'a> Reference<'a> {
    fn update(&self, field: &Node) -> Edit {
        match &field.value {
            Value::List(_) => edit::children(field, |_, item| match item.as_list() {
                Some(_) => Err(edit::expected("a name", item)),
                None => self.update(item),
            }),
            Value::Scalar(_) if field.is_null() => Ok(None),
            Value::Scalar(name) => match self.choose(&name.text, None, false)? {
                Some(found) if found.id.name != name.text => {
                    edit::overwrite(field, edit::bare(&found.id.name))
                }
                _ => Ok(None),
            },
            Value::Map(map) => {
                let name = map
                    .get("name")
                    .ok_or_else(|| invalid("this reference has no `name`", "add it"))?;
                let namespace = map.get("namespace").map(edit::raw_text);
                let Some(found) = self.choose(edit::raw_text(name), namespace, true)? else {
                    return Ok(None);
                };
                let mut field = field.clone();
                let map = edit::map_mut(&mut field)?;
                edit::set_name(map, &found.id.name);
                if !found.id.namespace.is_empty() {
                    edit::set_namespace(map, &found.id.namespace);
                }
                Ok(Some(field))
            }
        }
    }

    /// Returns the places that the referrer can see.
    fn visible(&self) -> Vec<Within<'a>> {
        if self.referrer.id.is_cluster_scoped {
            return vec![Within::Anywhere];
        }
        let own = self.referrer.id.scope();
        let others = self.subject_namespaces.iter().copied().filter(|other| *other != own);
        [own, NO_NAMESPACE].into_iter().chain(others).map(Within::Now).collect()
    }

    fn can_name(&self, candidate: &Resource) -> bool {
        let (ours, theirs) = (&self.referrer.id, &candidate.id);
        let is_in_reach = ours.is_cluster_scoped
            || theirs.is_cluster_scoped
            || ours.scope() == theirs.scope()
            || (theirs.gvk.kind == "ServiceAccount"
                && self.subject_namespaces.contains(&theirs.namespace.as_str()));
        is_in_reach
            && [self.target].into_iter().chain(&self.role).all(|gvk| {
                candidate.previous_ids().any(|previous| gvk.selects_as(&theirs.gvk, previous.kind))
            })
    }

    /// Finds the object that was once called `name`. None is no error, but several different ones
    /// are.
    fn choose(
        &self,
        name: &str,
        namespace: Option<&str>,
        sets_namespace: bool,
    ) -> Result<Option<&'a Resource>> {
        let visible = self.visible();
        let places = match namespace {
            Some(first) if visible.iter().any(|now| self.index.moves.contains(&(first, *now))) => {
                vec![Within::Originally(first)]
            }
            Some(now) => vec![Within::Now(now)],
            None => visible,
        };
        let by_previous_name: &FxHashMap<(&str, Within), _> = &self.index.by_previous_name;
        let named =
            places.into_iter().filter_map(|within| by_previous_name.get(&(name, within))).flatten();
        let mut found: Vec<&Resource> =
            named.copied().filter(|candidate| self.can_name(candidate)).collect();
        for is_loose in [true, false] {
            if found.len() > 1 {
                found.retain(|candidate| has_same_affixes(candidate, self.referrer, is_loose));
            }
        }
        let Some((first, others)) = found.split_first() else { return Ok(None) };
        let differing = others.iter().find(|other| {
            other.id.name != first.id.name
                || (sets_namespace && other.id.namespace != first.id.namespace)
        });
        let Some(other) = differing else { return Ok(Some(first)) };
        Err(invalid(
            format!("the name `{name}` could mean {} or {}", first.id, other.id),
            "give them different names in their bases, or write the final name here",
        ))
    }
}

/// Whether both got their latest prefixes and suffixes from the same kustomizations.
fn has_same_affixes(a: &Resource, b: &Resource, is_loose: bool) -> bool {
    let (a, b) = (&a.history, &b.history);
    [(&a.prefixes, &b.prefixes), (&a.suffixes, &b.suffixes)].into_iter().all(|(a, b)| {
        match a.is_empty() || b.is_empty() {
            true => is_loose || a.len() == b.len(),
            false => a.ends_with(b) || b.ends_with(a),
        }
    })
}
