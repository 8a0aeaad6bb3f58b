//! A path into the objects of some kinds. It fans out through every list on its way.

use std::sync::Arc;

use crate::kustomize::builtin::edit::{self, Edit, PathSegment};
use crate::kustomize::builtin::error::{Result, invalid};
use crate::kustomize::builtin::objects::Gvk;
use crate::kustomize::builtin::setting::Setting;
use crate::yaml::{Map, Node, Value};

/// A path to fields in the objects of some kinds.
#[derive(Clone)]
pub struct FieldSpec {
    pub gvk: Gvk,
    pub path: Arc<str>,
    pub creates: bool,
    segments: Arc<[Segment]>,
}

struct Segment {
    key: String,
    /// Written `key[]`. It is never created, but a null there becomes an empty list.
    is_list: bool,
    is_key: bool,
}

/// What a spec with `create: true` puts at the end of its path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Create {
    Nothing,
    Mapping,
    Scalar,
}

impl Segment {
    fn parse(part: &str) -> Self {
        let key = part.strip_suffix("[]").unwrap_or(part).trim();
        let is_key =
            !matches!(key, "" | "-") && matches!(PathSegment::parse(key), Ok(PathSegment::Key(_)));
        Self { key: key.to_owned(), is_list: part.ends_with("[]"), is_key }
    }
}

impl FieldSpec {
    /// Creates a spec that makes no missing field.
    pub fn new(gvk: Gvk, path: &str) -> Self {
        let segments = edit::split(path, '/').iter().map(|part| Segment::parse(part)).collect();
        Self { gvk, path: path.into(), creates: false, segments }
    }

    /// Like [`Self::new`], with `kinds` as for [`filter`].
    pub fn of(kinds: &str, path: &str) -> Self {
        Self::new(filter(kinds), path)
    }

    /// Sets `create: true`.
    pub fn creating(self) -> Self {
        Self { creates: true, ..self }
    }

    /// Reads a list of specs.
    pub fn list(specs: Setting) -> Vec<Self> {
        specs.items().map(Self::read).collect()
    }

    fn read(spec: Setting) -> Self {
        Self { creates: spec.flag("create"), ..Self::new(Gvk::of(spec), spec.text("path")) }
    }

    /// Calls `change` on each field at the path, whatever the object's kind.
    pub fn edit(
        &self,
        object: &Node,
        create: Create,
        change: &mut dyn FnMut(&Node) -> Edit,
    ) -> Edit {
        let create = if self.creates { create } else { Create::Nothing };
        descend(object, &self.segments, create, change)
            .map_err(|error| error.note(format!("on the path `{}`", self.path)))
    }

    /// Like `edit`, in place.
    pub fn apply(
        &self,
        object: &mut Node,
        create: Create,
        change: &mut dyn FnMut(&Node) -> Edit,
    ) -> Result<()> {
        if let Some(changed) = self.edit(object, create, change)? {
            *object = changed;
        }
        Ok(())
    }
}

/// Parses `*`, `Kind`, or `group/version/Kind` with any part left empty.
pub fn filter(kinds: &str) -> Gvk {
    let mut parts = kinds.trim_matches('*').rsplitn(3, '/');
    let [kind, version, group] = [(); 3].map(|()| parts.next().unwrap_or_default().into());
    Gvk { group, version, kind }
}

fn descend(
    node: &Node,
    segments: &[Segment],
    create: Create,
    change: &mut dyn FnMut(&Node) -> Edit,
) -> Edit {
    let Some((segment, rest)) = segments.split_first() else { return change(node) };
    let map = match &node.value {
        Value::Map(map) if segment.is_key => map,
        Value::Map(_) => {
            return Err(invalid(
                format!("`{}` cannot be a step of a field's path", segment.key),
                "name only keys: the path goes through every item of a list",
            ));
        }
        Value::List(_) => {
            return edit::children(node, |_, item| descend(item, segments, create, change));
        }
        Value::Scalar(_) if node.is_null() => return Ok(None),
        Value::Scalar(_) => return Err(edit::expected("a mapping or a list", node)),
    };
    let found = map.get(&segment.key);
    let made: Option<Node> = match (found, create) {
        (Some(child), _) if !child.is_null() => None,
        (Some(_), _) if segment.is_list => Some(Vec::new().into()),
        (_, Create::Nothing) => None,
        _ if segment.is_list => None,
        (_, Create::Scalar) if rest.is_empty() => {
            Some(edit::bare(found.map_or("", edit::raw_text)).into())
        }
        _ => Some(Map::default().into()),
    };
    let Some(child) = made.as_ref().or(found) else { return Ok(None) };
    Ok(descend(child, rest, create, change)?
        .or(made)
        .map(|child| edit::with(node, &segment.key, child)))
}

/// Adds `more` to `specs`. A spec is left out if it covers one that is there already: the narrower
/// one hides it.
pub fn merge(specs: &mut Vec<FieldSpec>, more: &[FieldSpec]) -> Result<()> {
    for new in more {
        match specs.iter().find(|old| old.path == new.path && new.gvk.selects(&old.gvk)) {
            None => specs.push(new.clone()),
            Some(old) if old.creates == new.creates => {}
            Some(_) => {
                let message = format!("two field specs for `{}` disagree on `create`", new.path);
                return Err(invalid(
                    message,
                    "give both the same `create`; one of them may be built into kustomize",
                ));
            }
        }
    }
    Ok(())
}
