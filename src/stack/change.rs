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

#[derive(Debug)]
pub struct Change {
    field: &'static str,
    value: Value,
    copies: Vec<Copy>,
    pub reach: Reach,
    /// A patch's text, in which it may name an image or an object.
    pub text: String,
}

#[derive(Debug)]
enum Value {
    Whole(Node),
    Item(Node),
    Folder(RepoPath),
}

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
}

pub fn changes_of(tree: &dyn Tree, step: &Step) -> Result<Vec<Change>> {
    let reader = Reader { tree, file: &step.kustomization };
    let mut changes = Vec::new();
    match &step.work {
        Work::RemoteComponent(url) => {
            changes.push(Change::new("components", Value::Item(url.clone()), Reach::Unknown));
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
                    changes.extend(reader.transform(field, node)?);
                }
            }
        }
    }
    Ok(changes)
}

pub fn generated_kind(field: &str) -> Option<&'static str> {
    match field {
        "configMapGenerator" => Some("ConfigMap"),
        "secretGenerator" => Some("Secret"),
        _ => None,
    }
}

pub struct Reader<'a> {
    pub tree: &'a dyn Tree,
    pub file: &'a Kustomization,
}

impl Reader<'_> {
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

    fn transform(&self, field: &'static str, node: &Node) -> Result<Vec<Change>> {
        let each = |change: &dyn Fn(&Node) -> Result<Vec<Change>>| {
            let changes: Result<Vec<_>> = node.items().iter().map(change).collect();
            Ok(changes?.into_iter().flatten().collect())
        };
        let item =
            |item: &Node, reach| Ok(vec![Change::new(field, Value::Item(item.clone()), reach)]);
        let required = |selector| Reach::Objects { selector, must_match: true };
        match field {
            "patchesStrategicMerge" | "patches" | "patchesJson6902" => {
                each(&|patch| self.patches(field, patch))
            }
            "replacements" => each(&|replacement| self.replacements(replacement)),
            "transformers" => each(&|plugin| Ok(vec![self.plugin(field, plugin)?])),
            "configurations" | "crds" => each(&|path| {
                Ok(vec![Change { reach: Reach::Everything, ..self.plugin(field, path)? }])
            }),
            "replicas" => each(&|count| {
                item(count, required(Selector::named(None, &count["name"], &Node::NULL)))
            }),
            "vars" => each(&|var| item(var, required(Selector::of_target(&var["objref"])))),
            "images" => each(&|image| {
                let name = image["name"].text().unwrap_or_default().to_owned();
                let renamed_to = image["newName"].text().map(str::to_owned);
                item(image, Reach::Image { name, renamed_to })
            }),
            _ => {
                let (mut node, mut copies) = (node.clone(), Vec::new());
                let schema = node.as_map_mut().filter(|_| field == "openapi");
                if let Some(path) = schema.and_then(|map| map.get_mut("path")) {
                    self.data(path, &mut copies)?;
                }
                Ok(vec![Change {
                    copies,
                    ..Change::new(field, Value::Whole(node), Reach::Everything)
                }])
            }
        }
    }

    /// One change per document, since each may be meant for another unit.
    fn patches(&self, field: &'static str, item: &Node) -> Result<Vec<Change>> {
        let is_bare = item.as_map().is_none();
        let (path, inline) = match item.text() {
            Some(text) if text.contains(['\n', '{']) => (&Node::NULL, Some(text)),
            Some(_) => (item, None),
            None => (&item["path"], item["patch"].text()),
        };
        if path.text().is_some_and(is_remote) {
            return Ok(vec![Change::new(field, Value::Item(item.clone()), Reach::Unknown)]);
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
        let change = |(number, (part, selector)): (usize, &(&str, Selector))| {
            let own_copy = copy.clone().map(|copy| match parts.len() {
                1 => copy,
                _ => {
                    let (stem, end) = copy.name.rsplit_once('.').unwrap_or((&copy.name, "yaml"));
                    let name = format!("{stem}.{}.{end}", number + 1);
                    Copy { name, content: part.as_bytes().to_vec(), ..copy }
                }
            });
            let (key, value) = own_copy.as_ref().map_or(("patch", *part), |c| ("path", &c.name));
            let mut node = if is_bare { value.into() } else { item.clone() };
            if let Some(map) = node.as_map_mut() {
                map.insert(key, value);
            }
            let reach = Reach::Objects { selector: selector.clone(), must_match: target.is_none() };
            let (copies, text) = (own_copy.into_iter().collect(), part.to_string());
            Change { copies, text, ..Change::new(field, Value::Item(node), reach) }
        };
        Ok(parts.iter().enumerate().map(change).collect())
    }

    fn replacements(&self, item: &Node) -> Result<Vec<Change>> {
        let mut listed = vec![item.clone()];
        if item["path"].text().is_some() {
            listed = yaml::parse(&self.copy(&item["path"])?.source()?)?;
            listed = listed.first().and_then(Node::as_list).map_or(listed.clone(), <[_]>::to_vec);
        }
        let change = |item: Node| {
            let targets = item["targets"].items().iter();
            let reach = Reach::Replacement {
                source: item.get("source").map(Selector::of_target),
                targets: targets.map(|target| Selector::of_target(&target["select"])).collect(),
            };
            Change::new("replacements", Value::Item(item), reach)
        };
        Ok(listed.into_iter().map(change).collect())
    }

    /// An item that may be a file, a folder, a URL, or the configuration itself.
    fn plugin(&self, field: &'static str, item: &Node) -> Result<Change> {
        let text = item.text().unwrap_or_default();
        if text.contains(['\n', '{']) || is_remote(text) {
            return Ok(Change::new(field, Value::Item(item.clone()), Reach::Unknown));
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

pub fn copy_file(tree: &dyn Tree, original: &RepoPath, name: &str) -> Result<Copy> {
    let Some((real, Item::File)) = tree.resolve(original)? else {
        return Err(Diagnostic::error(format!("the file `{original}` does not exist"))
            .fix("correct the path, or add the file"));
    };
    // JSON has no comments.
    let is_data = name.ends_with(".json");
    Ok(Copy {
        name: name.to_owned(),
        original: original.clone(),
        content: tree.bytes(&real)?,
        is_data,
    })
}

/// Each strategic-merge patch in `text`, with its target.
fn documents(text: &str) -> Vec<(&str, Selector)> {
    let mut parts = Vec::new();
    let (mut start, mut end) = (0, 0);
    for line in text.split_inclusive('\n') {
        if line
            .strip_prefix("---")
            .is_some_and(|rest| matches!(rest.trim().as_bytes(), [] | [b'#', ..]))
        {
            parts.extend(text.get(start..end));
            start = end + line.len();
        }
        end += line.len();
    }
    parts.extend(text.get(start..));
    let with_target = |part| match yaml::parse_with(&Source::new("", part), Duplicates::LastWins) {
        Ok(patches) => patches.iter().find(|p| !p.is_null()).map(|p| (part, Selector::of_patch(p))),
        Err(_) => Some((part, Selector::default())),
    };
    parts.into_iter().filter_map(with_target).collect()
}
