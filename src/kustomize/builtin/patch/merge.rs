//! Strategic merge. It walks the whole object, not only what the patch names, and on its way drops
//! keys without a value and repeated items of merged lists.

use super::lists;
use super::schema::Schema;
use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::error::{Result, invalid};
use crate::yaml::{Entry, KeyStyle, Keyed, Map, Node, Scalar, Style, Value};

/// The key under which a patch says how to merge.
pub const DIRECTIVE: &str = "$patch";

/// The merged node, or `None` if it is removed.
pub type Merged = Result<Option<Node>>;

/// What a part of a patch meets.
#[derive(Clone, Copy)]
pub enum Old<'a> {
    Missing,
    Present(&'a Node),
    /// The part above was taken from the patch, so the patch is merged with itself.
    Itself,
}

/// A value of `$patch`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Directive {
    Merge,
    Replace,
    Delete,
}

impl Directive {
    /// Reads a mapping's directive, if it has one.
    pub fn of(map: &Node) -> Result<Option<Self>> {
        map.get(DIRECTIVE)
            .map(|value| match edit::raw_text(value) {
                "merge" => Ok(Self::Merge),
                "replace" => Ok(Self::Replace),
                "delete" => Ok(Self::Delete),
                other => Err(invalid(
                    format!("`$patch: {other}` is unknown"),
                    "use `merge`, `replace` or `delete`",
                )),
            })
            .transpose()
    }
}

/// Merges a patch into a whole object, which becomes null if the patch deletes it.
pub fn object(node: &mut Node, patch: &Node) -> Result<()> {
    *node = merge(Old::Present(node), Some(patch), Schema::Unknown)?.unwrap_or(Node::NULL);
    Ok(())
}

/// Merges one part of a patch into what it meets.
pub fn merge(old: Old, patch: Option<&Node>, schema: Schema) -> Merged {
    let old = match (old, patch) {
        (_, Some(patch)) if patch.is_null() => return Ok(None),
        (Old::Present(old), None) if old.is_null() => {
            return Ok((!edit::raw_text(old).is_empty()).then(|| old.clone()));
        }
        (Old::Present(old), None) if is_settled(old, schema) => return Ok(Some(old.clone())),
        (Old::Present(old), Some(Node { value: Value::Scalar(new), .. })) if old.is_null() => {
            return edit::overwrite(old, new.clone());
        }
        (Old::Present(old), _) if old.is_null() => Old::Missing,
        (Old::Present(old), Some(patch)) if edit::describe(old) != edit::describe(patch) => {
            let (theirs, ours) = (edit::describe(patch), edit::describe(old));
            let message = format!("the patch has {theirs} where the object has {ours}");
            let fix = "correct the patch, or use a JSON patch to change the field's shape";
            return Err(invalid(message, fix));
        }
        (old, _) => old,
    };
    let present = if let Old::Present(old) = old { Some(old) } else { None };
    let Some(either) = patch.or(present) else { return Ok(None) };
    match (&either.value, schema, present) {
        (Value::Map(_), ..) => {
            let schema = match schema {
                Schema::Unknown => {
                    present.and_then(Schema::of).or_else(|| Schema::of(either)).unwrap_or(schema)
                }
                known => known,
            };
            mapping(old, patch, schema)
        }
        (Value::List(_), Schema::Merged(keys, item), _) => {
            lists::merge(old, patch, keys, Schema::Fields(item))
        }
        (Value::Scalar(new), _, Some(old)) if patch.is_some() => edit::overwrite(old, new.clone()),
        (Value::Scalar(same), ..) if edit::gains_quotes(same) => {
            Ok(Some(Scalar { style: Style::DoubleQuoted, ..same.clone() }.into()))
        }
        _ => Ok(Some(either.clone())),
    }
}

/// Whether the walk would leave a node as it is, so that it can stay shared.
fn is_settled(node: &Node, schema: Schema) -> bool {
    match (&node.value, schema) {
        (Value::Scalar(scalar), _) if node.is_null() => !scalar.text.is_empty(),
        (Value::Scalar(scalar), _) => !edit::gains_quotes(scalar),
        (Value::List(items), Schema::Merged(keys, item)) => {
            lists::has_distinct_keys(items, keys)
                && items.iter().all(|each| is_settled(each, Schema::Fields(item)))
        }
        (Value::List(_), _) => true,
        (Value::Map(_), _) => {
            let schema = match schema {
                Schema::Unknown => Schema::of(node).unwrap_or(schema),
                known => known,
            };
            node.entries().all(|(key, value)| is_settled(value, schema.field(key)))
        }
    }
}

fn mapping(old: Old, patch: Option<&Node>, schema: Schema) -> Merged {
    let directive = match (patch.map(Directive::of), old) {
        (Some(Err(_)), Old::Missing) | (None, _) => None,
        (Some(directive), _) => directive?,
    };
    let mut patch = patch.cloned().unwrap_or(Node::NULL);
    if directive.is_some() {
        edit::map_mut(&mut patch)?.remove(DIRECTIVE);
    }
    let kept = match (old, directive) {
        (_, Some(Directive::Delete)) => return Ok(None),
        (Old::Present(old), None | Some(Directive::Merge)) => Some(old),
        _ => None,
    };
    let start = kept.unwrap_or(&patch);
    let is_flow = start
        .entries()
        .any(|(_, value)| value.as_scalar().is_some_and(|scalar| scalar.marks.is_bare_in_flow));
    let mut entries = Vec::with_capacity(start.entries().count());
    let [in_start, in_patch] = [start, &patch].map(|map| Keyed::new(map.map_entries()));
    let own = start
        .map_entries()
        .iter()
        .map(|entry| (entry, kept.map_or(Old::Itself, |_| Old::Present(&entry.value))));
    let added = patch.map_entries().iter().filter(|entry| {
        entry.key_style != KeyStyle::Repeated && in_start.get(&entry.key).is_none()
    });
    for (entry, old) in own.chain(added.map(|entry| (entry, Old::Missing))) {
        let merged = match entry.key_style {
            KeyStyle::Repeated => Some(entry.value.clone()),
            _ => merge(old, in_patch.get(&entry.key), schema.field(&entry.key))
                .map_err(|error| error.below(&entry.key))?,
        };
        let Some(mut value) = merged else { continue };
        if let Value::Scalar(scalar) = &mut value.value {
            scalar.marks.is_bare_in_flow = is_flow;
        }
        entries.push(Entry { key: entry.key.clone(), value, ..*entry });
    }
    Ok(Some(Node { span: start.span, ..Map(entries).into() }))
}
