//! Takes a stack's kustomization apart into changes that each go to some of its units.

use super::flatten::{Step, Work, amends, local_path};
use super::overlay::{Copy, Overlay};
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
pub struct Change {
    field: &'static str,
    value: Value,
    copies: Vec<Copy>,
    pub reach: Reach,
    /// A patch's text, in which it may name an image or an object.
    pub text: String,
}

/// What an edit puts into a kustomization's field.
#[derive(Debug)]
enum Value {
    Whole(Node),
    Item(Node),
    Folder(RepoPath),
}

/// The objects that an edit applies to.
#[derive(Debug)]
pub enum Reach {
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

impl Change {
    /// Adds the edit, and the files that it needs, to an overlay.
    pub fn add_to(&self, overlay: &mut Overlay) {
        match &self.value {
            Value::Whole(node) => overlay.fields.insert(self.field, node.clone()),
            Value::Item(node) => overlay.push(self.field, node.clone()),
            Value::Folder(path) => overlay.folders.push((self.field, path.clone())),
        }
        overlay.copies.extend(self.copies.iter().cloned());
    }

    fn new(field: &'static str, value: Value, reach: Reach) -> Self {
        Self { field, value, copies: Vec::new(), reach, text: String::new() }
    }

    /// Creates an edit that adds `item` to the list in `field`.
    fn item(field: &'static str, item: &Node, reach: Reach) -> Self {
        Self::new(field, Value::Item(item.clone()), reach)
    }
}

/// Takes a step apart into its edits, in the order that kustomize applies them.
pub fn changes_of(tree: &dyn Tree, step: &Step) -> Result<Vec<Change>> {
    let reader = Reader { tree, file: &step.kustomization };
    let mut changes = Vec::new();
    match &step.work {
        Work::RemoteComponent(url) => {
            changes.push(Change::item("components", url, Reach::Unknown));
        }
        Work::Generate => {
            for field in ["configMapGenerator", "secretGenerator"] {
                for item in reader.file.fields[field].items().iter().filter(|item| amends(item)) {
                    let kind = generated_kind(field);
                    let selector = Selector::named(kind, &item["name"], &item["namespace"]);
                    let reach = Reach::Objects { selector, must_match: true };
                    changes.push(Change { reach, ..reader.generator(field, item)? });
                }
            }
        }
        Work::Transform => {
            for field in TRANSFORM_FIELDS {
                if let Some(node) = reader.file.fields.get(field) {
                    reader.transform(field, node, &mut changes)?;
                }
            }
        }
    }
    Ok(changes)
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
pub struct Reader<'a> {
    pub tree: &'a dyn Tree,
    pub file: &'a Kustomization,
}

impl Reader<'_> {
    /// Reads one item of a generator field.
    pub fn generator(&self, field: &'static str, item: &Node) -> Result<Change> {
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
        Ok(Change { copies, ..Change::new(field, Value::Item(item), Reach::Everything) })
    }

    /// Copies the file that `[key=]path` names, and points `listed` at the copy.
    fn data(&self, listed: &mut Node, copies: &mut Vec<Copy>) -> Result<()> {
        let Some(text) = listed.text().filter(|text| !is_remote(text)) else { return Ok(()) };
        let (key, path) = text.split_at(text.find('=').map_or(0, |at| at + 1));
        let copy = self.copy(&Node { span: listed.span, ..path.into() })?;
        *listed = format!("{key}{}", copy.name).as_str().into();
        copies.push(Copy { is_data: true, ..copy });
        Ok(())
    }

    /// Adds the edits of one transformer field to `changes`.
    fn transform(&self, field: &'static str, node: &Node, changes: &mut Vec<Change>) -> Result<()> {
        let items = node.items().iter();
        match field {
            "patchesStrategicMerge" | "patches" | "patchesJson6902" => {
                for item in items {
                    changes.extend(self.patches(field, item)?);
                }
            }
            "replacements" => {
                for item in items {
                    changes.extend(self.replacements(item)?);
                }
            }
            "transformers" | "configurations" | "crds" => {
                for item in items {
                    let reach =
                        if field == "transformers" { Reach::Unknown } else { Reach::Everything };
                    changes.push(Change { reach, ..self.plugin(field, item)? });
                }
            }
            "replicas" | "vars" | "images" => {
                changes
                    .extend(items.map(|item| Change::item(field, item, item_reach(field, item))));
            }
            _ => {
                let (mut node, mut copies) = (node.clone(), Vec::new());
                let schema = node.as_map_mut().filter(|_| field == "openapi");
                if let Some(path) = schema.and_then(|map| map.get_mut("path")) {
                    self.data(path, &mut copies)?;
                }
                let change = Change::new(field, Value::Whole(node), Reach::Everything);
                changes.push(Change { copies, ..change });
            }
        }
        Ok(())
    }

    /// Returns one edit per document, since each may be meant for another unit.
    fn patches(&self, field: &'static str, item: &Node) -> Result<Vec<Change>> {
        let is_bare = item.as_map().is_none();
        let (path, inline) = match item.text() {
            Some(text) if text.contains(['\n', '{']) => (&Node::NULL, Some(text)),
            Some(_) => (item, None),
            None => (&item["path"], item["patch"].text()),
        };
        if path.text().is_some_and(is_remote) {
            return Ok(vec![Change::item(field, item, Reach::Unknown)]);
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
        let mut changes = Vec::new();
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
            let reach = Reach::Objects { selector: selector.clone(), must_match: target.is_none() };
            let (copies, text) = (own_copy.into_iter().collect(), part.to_string());
            changes.push(Change { copies, text, ..Change::new(field, Value::Item(node), reach) });
        }
        Ok(changes)
    }

    fn replacements(&self, item: &Node) -> Result<Vec<Change>> {
        let mut listed = vec![item.clone()];
        if item["path"].text().is_some() {
            listed = yaml::parse(&self.copy(&item["path"])?.source()?)?;
            listed = listed.first().and_then(Node::as_list).map_or(listed.clone(), <[_]>::to_vec);
        }
        let field = "replacements";
        Ok(listed.iter().map(|item| Change::item(field, item, item_reach(field, item))).collect())
    }

    /// Reads an item that may be a file, a folder, a URL, or the configuration itself.
    fn plugin(&self, field: &'static str, item: &Node) -> Result<Change> {
        let text = item.text().unwrap_or_default();
        if text.contains(['\n', '{']) || is_remote(text) {
            return Ok(Change::item(field, item, Reach::Unknown));
        }
        let path = local_path(self.file, item)?;
        if matches!(self.tree.resolve(&path)?, Some((_, Item::Folder))) {
            return Ok(Change::new(field, Value::Folder(path), Reach::Unknown));
        }
        let copy = self.copy(item)?;
        // A trial build would take a file that is not text for a plugin without effect.
        copy.source()?;
        let change = Change::new(field, Value::Item(copy.name.as_str().into()), Reach::Unknown);
        Ok(Change { copies: vec![copy], ..change })
    }

    fn copy(&self, listed: &Node) -> Result<Copy> {
        let original = local_path(self.file, listed)?;
        let name = original.strip_prefix(&self.file.path.parent()).unwrap_or(original.as_str());
        copy_file(self.tree, &original, name).map_err(|error| error.at(self.file.locate(listed)))
    }
}

/// Returns what an item of `replacements`, `images`, `replicas` or `vars` applies to.
fn item_reach(field: &str, item: &Node) -> Reach {
    match field {
        "replacements" => Reach::Replacement {
            source: item.get("source").map(Selector::of_target),
            targets: (item["targets"].items().iter())
                .map(|target| Selector::of_target(&target["select"]))
                .collect(),
        },
        "images" => Reach::Image {
            name: item["name"].text().unwrap_or_default().to_owned(),
            renamed_to: item["newName"].text().map(str::to_owned),
        },
        "replicas" => {
            let selector = Selector::named(None, &item["name"], &Node::NULL);
            Reach::Objects { selector, must_match: true }
        }
        _ => Reach::Objects { selector: Selector::of_target(&item["objref"]), must_match: true },
    }
}

/// Reads `original`, for an overlay to hold as `name`.
pub fn copy_file(tree: &dyn Tree, original: &RepoPath, name: &str) -> Result<Copy> {
    let Some((real, Item::File)) = tree.resolve(original)? else {
        return Err(Diagnostic::error(format!("the file `{original}` does not exist"))
            .fix("correct the path, or add the file"));
    };
    // JSON has no comments.
    let is_data = name.ends_with(".json");
    let content = tree.bytes(&real)?;
    Ok(Copy { name: name.to_owned(), original: original.clone(), content, is_data })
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
