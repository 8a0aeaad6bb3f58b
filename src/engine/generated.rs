//! An environment's generated files, and the engine's objects among them.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::placing::FLAT_ENDING;
use super::{Posture, ROOT_FILE, ReadContext, controller_of, installer_of};
use crate::diagnostic::{Result, Source};
use crate::k8s::json::without_empty;
use crate::lock::LockedEnvironment;
use crate::lock::charts::Installer;
use crate::lock::handover::{EngineObject, KINDS, Role};
use crate::model::Deployer;
use crate::tree::RepoPath;
use crate::yaml;

/// The files of an environment's output folder.
#[derive(Default)]
pub struct GeneratedFiles {
    /// By their path in the folder, with no header.
    pub texts: BTreeMap<String, String>,
    objects: BTreeMap<String, (EngineObject, Json)>,
}

impl GeneratedFiles {
    /// Parses the objects among a controller's files. Hydrated YAML is the user's, even where it
    /// holds a Kustomization or an Application.
    pub fn read(folder: &RepoPath, texts: BTreeMap<String, String>) -> Result<Self> {
        let own = texts.par_iter().filter(|(name, _)| is_engines(name));
        let objects = own.map(|(name, text)| {
            // The empty line stands for the header, so that an error has the file's line.
            let source = Source::new(folder.child(name).as_str(), format!("\n{text}"));
            let object = serde_json::to_value(yaml::parse(&source)?.first()).unwrap_or_default();
            Ok(EngineObject::of(&object).map(|id| (name.clone(), (id, object))))
        });
        let objects = objects.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(Self { texts, objects })
    }

    /// Reads the files of an entry of the lock. Only a controller has objects of its own.
    pub fn read_for(entry: &LockedEnvironment, texts: BTreeMap<String, String>) -> Result<Self> {
        if entry.engine.reads_git() {
            return Self::read(&entry.output, texts);
        }
        Ok(Self { texts, ..Self::default() })
    }

    /// Lists the objects in the order to delete them. The root is first: it would put the others
    /// back.
    pub fn objects(&self) -> Vec<EngineObject> {
        let mut objects: Vec<_> = self.objects.iter().collect();
        objects.sort_by_key(|(name, (id, _))| {
            (*name != ROOT_FILE, KINDS.iter().position(|kind| *kind == id.kind), &id.namespace)
        });
        objects.into_iter().map(|(_, (id, _))| id.clone()).collect()
    }

    /// Lists the objects as they are written, each followed by those that it generates.
    pub fn manifests(&self) -> Vec<Json> {
        let mut all = Vec::new();
        for (id, object) in self.objects.values() {
            all.push(object.clone());
            all.extend(controller_of(id.kind).iter().flat_map(|each| each.members(object)));
        }
        all
    }

    /// Reads every deployer, the root among them. A fleet's copies of one come back as one.
    pub fn deployers(&self, is_tag: &(dyn Fn(&str) -> bool + Sync)) -> Vec<Deployer> {
        let supports = self.objects.values().filter(|(id, _)| id.kind.role == Role::Supports);
        let sources: Vec<&Json> = supports.map(|(_, object)| object).collect();
        let context = ReadContext { sources: &sources, is_tag };
        let mut by_id = BTreeMap::new();
        for (id, object) in self.objects.values() {
            let Some(controller) = controller_of(id.kind) else { continue };
            for deployer in controller.read(object, &context) {
                let clusters = deployer.destination.clusters.clone();
                let first = by_id.entry(deployer.id.clone()).or_insert(deployer);
                first.destination.clusters.extend(clusters);
            }
        }
        by_id.into_values().collect()
    }

    /// Puts the objects in a posture, and has them patch these releases. One that does gets the posture
    /// `of_patchers`. The root stays as it is, since it delivers the change.
    pub fn set_posture(
        &mut self,
        posture: Posture,
        patches: &[(&Installer, Json)],
        of_patchers: Posture,
    ) -> Result<()> {
        for (name, (id, object)) in self.objects.iter_mut().filter(|(name, _)| *name != ROOT_FILE) {
            let mut is_patcher = false;
            for (release, operations) in patches {
                let EngineObject { kind, name, .. } = &release.object;
                let target = json!({"group": kind.group, "kind": kind.name, "name": (!release.is_alone).then_some(name)});
                let patch =
                    json!({"target": without_empty(target), "patch": yaml::to_string(operations)?});
                is_patcher |= installer_of(id.kind).add_patch(object, &release.unit, &patch);
            }
            if is_patcher { of_patchers } else { posture }.put_on(object);
            self.texts.insert(name.clone(), yaml::to_string(object)?);
        }
        Ok(())
    }
}

fn is_engines(name: &str) -> bool {
    !name.starts_with("rendered/")
}

/// Returns the one unit that a controller's file is about, if it is about one.
pub fn unit_of_file(name: &str) -> Option<&str> {
    let Some(parts) = name.split_once('/') else { return name.strip_suffix(FLAT_ENDING) };
    match parts {
        ("parents", rest) => unit_of_file(rest.split_once('/')?.1),
        ("units", file) => file.strip_suffix(".yaml"),
        ("clusters", rest) => rest.split_once('/')?.1.strip_suffix(".yaml"),
        ("rendered", rest) => Some(rest.split_once('/')?.0),
        _ => None,
    }
}
