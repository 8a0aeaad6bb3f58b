//! An environment's generated files, and the engine's objects among them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::posture::Posture;
use crate::config::OnRemoval;
use crate::diagnostic::{Result, Source};
use crate::engine::{ROOT_FILE, UNIT_LABEL};
use crate::k8s::json::{items, text};
use crate::lock::LockedEnvironment;
use crate::lock::handover::{EngineObject, KINDS};
use crate::tree::RepoPath;
use crate::yaml;

pub struct Folder {
    /// By their path in the folder, with no header.
    pub texts: BTreeMap<String, String>,
    objects: BTreeMap<String, (EngineObject, Value)>,
}

impl Folder {
    pub fn read(environment: &LockedEnvironment, texts: BTreeMap<String, String>) -> Result<Self> {
        let mut objects = BTreeMap::new();
        // Hydrated YAML is the user's, even where it holds a Kustomization or an Application.
        let is_engines =
            |name: &str| environment.engine.reads_git() && !name.starts_with("rendered/");
        for (name, text) in texts.iter().filter(|(name, _)| is_engines(name)) {
            // The empty line stands for the header, so that an error has the file's line.
            let source = Source::new(environment.output.child(name).as_str(), format!("\n{text}"));
            let document = yaml::parse(&source)?.into_iter().next();
            let object = serde_json::to_value(document).unwrap_or_default();
            objects.extend(EngineObject::of(&object).map(|id| (name.clone(), (id, object))));
        }
        Ok(Self { texts, objects })
    }

    /// In the order to delete them. The root is first: it would put the others back.
    pub fn objects(&self) -> Vec<EngineObject> {
        let mut objects: Vec<_> = self.objects.iter().collect();
        objects.sort_by_key(|(name, (id, _))| {
            (*name != ROOT_FILE, KINDS.iter().position(|kind| *kind == id.kind))
        });
        objects.into_iter().map(|(_, (id, _))| id.clone()).collect()
    }

    /// The objects that deploy workloads, an ApplicationSet's Applications among them.
    pub fn deployers(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for (_, object) in self.objects.values().filter(|(_, one)| one["kind"] != "GitRepository") {
            let [kind, namespace, name] =
                [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
                    .map(text);
            names.insert(format!("{kind}/{namespace}/{name}"));
            let lists = items(&object["spec"]["generators"])
                .flat_map(|one| items(&one["list"]["elements"]));
            names.extend(lists.map(|one| format!("Application/{namespace}/{}", text(&one["app"]))));
        }
        names
    }

    /// The root stays as it is, since it delivers the change.
    pub fn put_in(&mut self, posture: Posture) -> Result<()> {
        for (name, (_, object)) in self.objects.iter_mut().filter(|(name, _)| *name != ROOT_FILE) {
            posture.put_on(object);
            self.texts.insert(name.clone(), yaml::to_string(object)?);
        }
        Ok(())
    }

    /// The folder that a unit was built from, and what the engine does when the unit goes.
    pub fn unit(&self, name: &str) -> Option<(RepoPath, OnRemoval)> {
        let has_finalizer = |application: &Value| {
            let mut finalizers = items(&application["metadata"]["finalizers"]).map(text);
            finalizers.any(|name| name.starts_with(super::posture::FINALIZER_PREFIX))
        };
        let (path, deletes) = self.objects.values().find_map(|(_, object)| {
            let spec = &object["spec"];
            if let Some(element) = element_of(&spec["generators"], name) {
                Some((
                    &element["path"],
                    has_finalizer(&element["patch"]) || has_finalizer(&spec["template"]),
                ))
            } else if object["metadata"]["labels"][UNIT_LABEL] != name {
                None
            } else if spec["path"].is_string() {
                let deletes = match spec["deletionPolicy"].as_str() {
                    None | Some("MirrorPrune") => spec["prune"] == true,
                    Some(policy) => policy != "Orphan",
                };
                Some((&spec["path"], deletes))
            } else {
                Some((&spec["source"]["path"], has_finalizer(object)))
            }
        })?;
        let fate = if deletes { OnRemoval::Delete } else { OnRemoval::Orphan };
        Some((RepoPath::new(path.as_str()?)?, fate))
    }
}

fn element_of<'a>(generators: &'a Value, unit: &str) -> Option<&'a Value> {
    items(generators).find_map(|generator| {
        let own = items(&generator["list"]["elements"]).find(|element| element["unit"] == unit);
        own.or_else(|| element_of(&generator["matrix"]["generators"], unit))
    })
}
