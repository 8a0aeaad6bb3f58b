//! Takes a stack's kustomization apart into changes that each go to some of its units.

use super::flatten::{Step, StepKind, amends, local_path};
use super::overlay::{FileCopy, Overlay};
use super::selector::Selector;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::kustomize::{Kustomization, is_remote};
use crate::tree::{Item, RepoPath, Tree};
use crate::yaml::{self, Duplicates, Node};

/// The fields that change objects, in the order that kustomize applies them.
const TRANSFORM_FIELDS: [&str; 18] = [
    "openapi",
    "configurations",
    "crds",
    "patchesStrategicMerge",
    "patches",
    "namespace",
    "namePrefix",
    "nameSuffix",
    "commonLabels",
    "labels",
    "commonAnnotations",
    "patchesJson6902",
    "replicas",
    "images",
    "replacements",
    "transformers",
    "vars",
    "buildMetadata",
];

/// One thing that a stack does to its objects, such as a patch or an image override.
#[derive(Debug)]
pub struct StackEdit {
    field: &'static str,
    value: FieldValue,
    copies: Vec<FileCopy>,
    pub scope: EditScope,
    /// A patch's text, in which it may name an image or an object.
    pub text: String,
}

/// What an edit puts into a kustomization's field.
#[derive(Debug)]
enum FieldValue {
    Whole(Node),
    Item(Node),
    Folder(RepoPath),
}

/// The objects that an edit applies to.
#[derive(Debug)]
pub enum EditScope {
    Everything,
    /// `must_match` if kustomize fails when it finds no such object.
    Objects {
        selector: Selector,
        must_match: bool,
    },
    Image {
        name: String,
        renamed_to: Option<String>,
    },
    Replacement {
        source: Option<Selector>,
        targets: Vec<Selector>,
    },
    Unknown,
}

impl StackEdit {
    /// Adds the edit, and the files that it needs, to an overlay.
    pub fn add_to(&self, overlay: &mut Overlay) {
        match &self.value {
            FieldValue::Whole(node) => overlay.fields.insert(self.field, node.clone()),
            FieldValue::Item(node) => overlay.push(self.field, node.clone()),
            FieldValue::Folder(path) => overlay.folders.push((self.field, path.clone())),
        }
        overlay.copies.extend(self.copies.iter().cloned());
    }

    fn new(field: &'static str, value: FieldValue, scope: EditScope) -> Self {
        Self { field, value, copies: Vec::new(), scope, text: String::new() }
    }

    /// Creates an edit that adds `item` to the list in `field`.
    fn item(field: &'static str, item: &Node, scope: EditScope) -> Self {
        Self::new(field, FieldValue::Item(item.clone()), scope)
    }
}

/// Takes a step apart into its edits, in the order that kustomize applies them.
pub fn edits_of(tree: &dyn Tree, step: &Step) -> Result<Vec<StackEdit>> {
    let reader = EditReader { tree, file: &step.kustomization };
    let mut edits = Vec::new();
    match &step.kind {
        StepKind::RemoteComponent(url) => {
            edits.push(StackEdit::item("components", url, EditScope::Unknown));
        }
        StepKind::Generate => {
            for field in ["configMapGenerator", "secretGenerator"] {
                for item in reader.file.fields[field].items().iter().filter(|item| amends(item)) {
                    let kind = generated_kind(field);
                    let selector = Selector::named(kind, &item["name"], &item["namespace"]);
                    let scope = EditScope::Objects { selector, must_match: true };
                    edits.push(StackEdit { scope, ..reader.generator(field, item)? });
                }
            }
        }
        StepKind::Transform => {
            for field in TRANSFORM_FIELDS {
                if let Some(node) = reader.file.fields.get(field) {
                    reader.transform(field, node, &mut edits)?;
                }
            }
        }
    }
    Ok(edits)
}

/// Returns the kind of object that a generator field makes, if that is known.
pub fn generated_kind(field: &str) -> Option<&'static str> {
    match field {
        "configMapGenerator" => Some("ConfigMap"),
        "secretGenerator" => Some("Secret"),
        _ => None,
    }
}

/// Reads the edits of one kustomization, and copies the files that they name.
pub struct EditReader<'a> {
    pub tree: &'a dyn Tree,
    pub file: &'a Kustomization,
}

impl EditReader<'_> {
    /// Reads one item of a generator field.
    pub fn generator(&self, field: &'static str, item: &Node) -> Result<StackEdit> {
        if field == "generators" {
            return self.plugin(field, item);
        }
        let (mut item, mut copies) = (item.clone(), Vec::new());
        for key in ["files", "envs", "valuesFile", "additionalValuesFiles"] {
            let Some(node) = item.as_map_mut().and_then(|map| map.get_mut(key)) else { continue };
            match node.as_list_mut() {
                Some(paths) => paths.iter_mut().try_for_each(|p| self.data(p, &mut copies))?,
                None => self.data(node, &mut copies)?,
            }
        }
        Ok(StackEdit {
            copies,
            ..StackEdit::new(field, FieldValue::Item(item), EditScope::Everything)
        })
    }

    /// Copies the file that `[key=]path` names, and points `listed` at the copy.
    fn data(&self, listed: &mut Node, copies: &mut Vec<FileCopy>) -> Result<()> {
        let Some(text) = listed.text().filter(|text| !is_remote(text)) else { return Ok(()) };
        let (key, path) = text.split_at(text.find('=').map_or(0, |at| at + 1));
        let copy = self.copy(&Node { span: listed.span, ..path.into() })?;
        *listed = format!("{key}{}", copy.name).as_str().into();
        copies.push(FileCopy { is_data: true, ..copy });
        Ok(())
    }

    /// Adds the edits of one transformer field to `changes`.
    fn transform(
        &self,
        field: &'static str,
        node: &Node,
        edits: &mut Vec<StackEdit>,
    ) -> Result<()> {
        let items = node.items().iter();
        match field {
            "patchesStrategicMerge" | "patches" | "patchesJson6902" => {
                for item in items {
                    edits.extend(self.patches(field, item)?);
                }
            }
            "replacements" => {
                for item in items {
                    edits.extend(self.replacements(item)?);
                }
            }
            "transformers" | "configurations" | "crds" => {
                for item in items {
                    let scope = if field == "transformers" {
                        EditScope::Unknown
                    } else {
                        EditScope::Everything
                    };
                    edits.push(StackEdit { scope, ..self.plugin(field, item)? });
                }
            }
            "replicas" | "vars" | "images" => {
                edits.extend(
                    items.map(|item| StackEdit::item(field, item, item_scope(field, item))),
                );
            }
            _ => {
                let (mut node, mut copies) = (node.clone(), Vec::new());
                let schema = node.as_map_mut().filter(|_| field == "openapi");
                if let Some(path) = schema.and_then(|map| map.get_mut("path")) {
                    self.data(path, &mut copies)?;
                }
                let edit = StackEdit::new(field, FieldValue::Whole(node), EditScope::Everything);
                edits.push(StackEdit { copies, ..edit });
            }
        }
        Ok(())
    }

    /// Returns one edit per document, since each may be meant for another unit.
    fn patches(&self, field: &'static str, item: &Node) -> Result<Vec<StackEdit>> {
        let is_bare = item.as_map().is_none();
        let (path, inline) = match item.text() {
            Some(text) if text.contains(['\n', '{']) => (&Node::NULL, Some(text)),
            Some(_) => (item, None),
            None => (&item["path"], item["patch"].text()),
        };
        if path.text().is_some_and(is_remote) {
            return Ok(vec![StackEdit::item(field, item, EditScope::Unknown)]);
        }
        let copy =
            path.text().filter(|path| !path.is_empty()).map(|_| self.copy(path)).transpose()?;
        let text = match &copy {
            Some(copy) => copy.source()?.text.clone(),
            None => inline.unwrap_or_default().to_owned(),
        };
        let target = item.get("target").filter(|target| !target.is_null());
        let parts = match target {
            Some(target) => vec![(text.as_str(), Selector::of_target(target))],
            None => documents(&text),
        };
        let mut edits = Vec::new();
        for (number, (part, selector)) in (1..).zip(&parts) {
            let mut own_copy = copy.clone();
            if let Some(copy) = own_copy.as_mut().filter(|_| parts.len() > 1) {
                let (stem, extension) = copy.name.rsplit_once('.').unwrap_or((&copy.name, "yaml"));
                copy.name = format!("{stem}.{number}.{extension}");
                copy.content = part.as_bytes().to_vec();
            }
            let (key, value) = own_copy.as_ref().map_or(("patch", *part), |c| ("path", &c.name));
            let mut node = if is_bare { value.into() } else { item.clone() };
            if let Some(map) = node.as_map_mut() {
                map.insert(key, value);
            }
            let scope =
                EditScope::Objects { selector: selector.clone(), must_match: target.is_none() };
            let (copies, text) = (own_copy.into_iter().collect(), part.to_string());
            edits.push(StackEdit {
                copies,
                text,
                ..StackEdit::new(field, FieldValue::Item(node), scope)
            });
        }
        Ok(edits)
    }

    fn replacements(&self, item: &Node) -> Result<Vec<StackEdit>> {
        let mut listed = vec![item.clone()];
        if item["path"].text().is_some() {
            listed = yaml::parse(&self.copy(&item["path"])?.source()?)?;
            listed = listed.first().and_then(Node::as_list).map_or(listed.clone(), <[_]>::to_vec);
        }
        let field = "replacements";
        Ok(listed
            .iter()
            .map(|item| StackEdit::item(field, item, item_scope(field, item)))
            .collect())
    }

    /// Reads an item that may be a file, a folder, a URL, or the configuration itself.
    fn plugin(&self, field: &'static str, item: &Node) -> Result<StackEdit> {
        let text = item.text().unwrap_or_default();
        if text.contains(['\n', '{']) || is_remote(text) {
            return Ok(StackEdit::item(field, item, EditScope::Unknown));
        }
        let path = local_path(self.file, item)?;
        if matches!(self.tree.resolve(&path)?, Some((_, Item::Folder))) {
            return Ok(StackEdit::new(field, FieldValue::Folder(path), EditScope::Unknown));
        }
        let copy = self.copy(item)?;
        // A trial build would take a file that is not text for a plugin without effect.
        copy.source()?;
        let edit =
            StackEdit::new(field, FieldValue::Item(copy.name.as_str().into()), EditScope::Unknown);
        Ok(StackEdit { copies: vec![copy], ..edit })
    }

    fn copy(&self, listed: &Node) -> Result<FileCopy> {
        let original = local_path(self.file, listed)?;
        let name = original.strip_prefix(&self.file.path.parent()).unwrap_or(original.as_str());
        copy_file(self.tree, &original, name).map_err(|error| error.at(self.file.locate(listed)))
    }
}

/// Returns what an item of `replacements`, `images`, `replicas` or `vars` applies to.
fn item_scope(field: &str, item: &Node) -> EditScope {
    match field {
        "replacements" => EditScope::Replacement {
            source: item.get("source").map(Selector::of_target),
            targets: (item["targets"].items().iter())
                .map(|target| Selector::of_target(&target["select"]))
                .collect(),
        },
        "images" => EditScope::Image {
            name: item["name"].text().unwrap_or_default().to_owned(),
            renamed_to: item["newName"].text().map(str::to_owned),
        },
        "replicas" => {
            let selector = Selector::named(None, &item["name"], &Node::NULL);
            EditScope::Objects { selector, must_match: true }
        }
        _ => {
            EditScope::Objects { selector: Selector::of_target(&item["objref"]), must_match: true }
        }
    }
}

/// Reads `original`, for an overlay to hold as `name`.
pub fn copy_file(tree: &dyn Tree, original: &RepoPath, name: &str) -> Result<FileCopy> {
    let Some((real, Item::File)) = tree.resolve(original)? else {
        return Err(Diagnostic::error(format!("the file `{original}` does not exist"))
            .fix("correct the path, or add the file"));
    };
    // JSON has no comments.
    let is_data = name.ends_with(".json");
    let content = tree.bytes(&real)?;
    Ok(FileCopy { name: name.to_owned(), original: original.clone(), content, is_data })
}

/// Splits `text` into its strategic-merge patches, each with its target.
fn documents(text: &str) -> Vec<(&str, Selector)> {
    let mut parts = Vec::new();
    let (mut start, mut end) = (0, 0);
    for line in text.split_inclusive('\n') {
        let rest = line.strip_prefix("---").map(str::trim);
        if rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('#')) {
            parts.extend(text.get(start..end));
            start = end + line.len();
        }
        end += line.len();
    }
    parts.extend(text.get(start..));
    parts.into_iter().filter_map(|part| Some((part, patch_target(part)?))).collect()
}

/// Returns the target of one document, or `None` if it is empty. A broken one matches everything,
/// so that the build reports it.
fn patch_target(document: &str) -> Option<Selector> {
    match yaml::parse_with(&Source::new("", document), Duplicates::LastWins) {
        Ok(patches) => patches.first().map(Selector::of_patch),
        Err(_) => Some(Selector::default()),
    }
}
