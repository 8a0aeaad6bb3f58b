//! A kustomization file, with its old spellings folded away.

use std::sync::Arc;

use super::shape::KUSTOMIZATION;
use crate::diagnostic::{Diagnostic, Location, Result, Source};
use crate::tree::{Item, RepoPath, Tree};
use crate::yaml::{self, Duplicates, Map, Node, Oddity};

/// A parsed kustomization file.
#[derive(Clone, Debug)]
pub struct Kustomization {
    /// The file.
    pub path: RepoPath,
    /// The file that `path` leads to, which is another if that is a link.
    pub real_path: RepoPath,
    pub source: Arc<Source>,
    /// Keys in their usual case and none of them null; `bases` is part of `resources`, `imageTags`
    /// of `images`, and `env` of `envs`. Nothing else is checked.
    pub fields: Node,
    pub(super) oddity: Option<Oddity>,
}

impl Kustomization {
    /// The names that kustomize looks for.
    pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

    /// Loads the kustomization in `folder`, if it has one.
    pub fn load(tree: &dyn Tree, folder: &RepoPath) -> Result<Option<Self>> {
        match tree.resolve(folder)? {
            Some((real, Item::Folder)) => Self::load_named(tree, &real, |path| tree.name_of(path)),
            _ => Ok(None),
        }
    }

    /// Like [`Self::load`]. `folder` holds no link. `name` says how messages show a path.
    pub(super) fn load_named(
        tree: &dyn Tree,
        folder: &RepoPath,
        name: impl Fn(&RepoPath) -> String,
    ) -> Result<Option<Self>> {
        let mut found: Option<Self> = None;
        for path in Self::FILE_NAMES.map(|name| folder.child(name)) {
            let Some((real, Item::File)) = tree.resolve_below(folder, &path)? else { continue };
            let source = Source::from_bytes(name(&path), tree.bytes(&real)?)?;
            if let Some(first) = found {
                let message = format!("`{}` has two kustomization files", name(folder));
                let fix = format!("keep either `{}` or `{}`", first.path.name(), path.name());
                return Err(Diagnostic::error(message).at(source.locate(0..0)).fix(fix));
            }
            let (documents, oddity) = yaml::parse_for_kustomize(&source, Duplicates::LastWins)?;
            let fields = read_fields(&source, documents.into_iter().next())?;
            found = Some(Self { path, real_path: real, source, fields, oddity });
        }
        Ok(found)
    }

    /// Whether kustomize knows a key of that spelling at the top of the file.
    pub fn has_key(key: &str) -> bool {
        KUSTOMIZATION.fields().any(|(known, _)| known == key)
    }

    /// Returns where one of the file's nodes is written.
    pub fn locate(&self, node: &Node) -> Location {
        self.source.locate(node.span.bytes())
    }
}

fn read_fields(source: &Arc<Source>, first: Option<Node>) -> Result<Node> {
    let mut fields = first.unwrap_or_else(|| Map::default().into());
    KUSTOMIZATION.tidy(&mut fields);
    let span = fields.span;
    let Some(map) = fields.as_map_mut() else {
        return Err(Diagnostic::error("a kustomization must be a mapping")
            .at(source.locate(span.bytes()))
            .fix("start with `resources:` and list the files and folders below it"));
    };
    fold(map, "bases", "resources", |old| old.as_list().map(<[Node]>::to_vec));
    fold(map, "imageTags", "images", |old| old.as_list().map(<[Node]>::to_vec));
    for key in ["configMapGenerator", "secretGenerator"] {
        let generators = map.get_mut(key).and_then(Node::as_list_mut).into_iter().flatten();
        for generator in generators.filter_map(Node::as_map_mut) {
            fold(generator, "env", "envs", |old| {
                old.text().map(|path| if path.is_empty() { Vec::new() } else { vec![old.clone()] })
            });
        }
    }
    Ok(fields)
}

/// Moves the items of `old` to the end of `new`. Values of the wrong type stay, to be reported.
fn fold(map: &mut Map, old: &str, new: &str, items_of: impl Fn(&Node) -> Option<Vec<Node>>) {
    let Some(items) = map.get(old).and_then(items_of) else { return };
    match map.get_mut(new).map(Node::as_list_mut) {
        Some(None) => return,
        Some(Some(list)) => list.extend(items),
        None if items.is_empty() => {}
        None => {
            if let Some(entry) = map.0.iter_mut().find(|entry| entry.key == old) {
                entry.key = new.into();
                entry.value = Node { span: entry.value.span, ..items.into() };
            }
        }
    }
    map.remove(old);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::EditedTree;

    fn load(files: &[(&str, &str)]) -> Result<Option<Kustomization>> {
        Kustomization::load(&EditedTree::of(files), &RepoPath::new("app").unwrap())
    }

    #[test]
    fn old_spellings_and_odd_case_are_folded_away() {
        let text = "bases: [b]\nResources: [a]\nnamespace:\nsecretGenerator: [{Env: x.env}]\n";
        let fields = load(&[("app/kustomization.yml", text)]).unwrap().unwrap().fields;
        let expected = "{resources: [a, b], secretGenerator: [{envs: [x.env]}]}";
        assert_eq!(fields, yaml::parse(&Source::new("", expected)).unwrap()[0]);
    }

    #[test]
    fn a_folder_has_at_most_one() {
        assert!(load(&[("app/other.yaml", "")]).unwrap().is_none());
        let error = load(&[("app/kustomization.yaml", ""), ("app/Kustomization", "")]).unwrap_err();
        assert_eq!(error.message, "`app` has two kustomization files");
    }
}
