//! Builds Flux's `gotk-components.yaml` for another version, as `flux install --export` would.
//!
//! The options of the first installation are read back from the file. To be sure that none is lost, the
//! present version is built too, and must give the file's own objects.

use std::io::Read;
use std::sync::Arc;

use flate2::read::GzDecoder;
use serde_json::{Value as Json, json};

use super::pin::{Pin, Skip};
use super::version::Version;
use crate::diagnostic::{Diagnostic, Result};
use crate::kustomize::{BuildOptions, Renderer};
use crate::registry::Registries;
use crate::tree::{EditedTree, Edits, RepoPath};
use crate::yaml;

const RELEASES: &str = "https://github.com/fluxcd/flux2/releases/download";
/// Several times the size of a release's manifests.
const MAX_BYTES: u64 = 32 << 20;
const CONTAINER: &str = "/spec/template/spec/containers/0";

/// The file as it is.
struct Installed {
    objects: Vec<Json>,
}

/// Returns the file's text at `version`, or why it cannot be made.
pub fn at_version(
    registries: &Registries,
    pin: &Pin,
    version: &str,
) -> Result<Result<String, Skip>> {
    let source = pin.location.source();
    // The comments above the first object name the version.
    let header = &source.text[..source.text.find("\napiVersion:").map_or(0, |end| end + 1)];
    let documents = yaml::parse(source)?;
    let objects = documents.iter().filter(|it| !it.is_null()).map(|it| json!(it)).collect();
    let installed = Installed { objects };
    let release = |version| {
        installed.build(
            &registries.download(&format!("{RELEASES}/{version}/manifests.tar.gz"))?,
            version,
        )
    };
    let old = release(pin.version.as_str())?;
    if installed.with_options(old.clone(), &old) != installed.objects {
        return Ok(Err(Skip::new(
            "it is not as `flux install` writes it; move any edit into a patch",
        )));
    }
    // In Flux's own layout, so that the change shows only what is new.
    let written = |it: &Json| {
        yaml::to_go_string(it).map_or_else(|| yaml::to_string(it), |text| Ok(text + "\n"))
    };
    let objects = installed.with_options(release(version)?, &old);
    let objects = objects.iter().map(written).collect::<Result<Vec<_>>>()?;
    Ok(Ok(header.replace(&pin.version, version) + &objects.join("---\n")))
}

impl Installed {
    /// Builds a release's manifests with the same components, and in the same namespace.
    fn build(&self, archive: &[u8], version: &str) -> Result<Vec<Json>> {
        let namespace = self.of_kind("Namespace").find_map(|it| it["metadata"]["name"].as_str());
        let namespace = namespace.unwrap_or("flux-system");
        let mut files = unpack(archive).map_err(|error| {
            Diagnostic::error(format!("cannot read the manifests of Flux {version}: {error}"))
        })?;
        let roles =
            files.remove(&RepoPath::root().child("rbac.yaml")).flatten().unwrap_or_default();
        let roles = String::from_utf8_lossy(&roles).replace("flux-system", namespace);
        let suffixed = json!({"namespace": namespace, "nameSuffix": format!("-{namespace}"), "resources": ["rbac.yaml"]});
        let warning = json!({"pod-security.kubernetes.io/warn": "restricted", "pod-security.kubernetes.io/warn-version": "latest"});
        let home = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": warning}});
        for (path, text) in [
            ("roles/rbac.yaml", roles),
            ("roles/kustomization.yaml", suffixed.to_string()),
            ("namespace.yaml", home.to_string()),
            ("kustomization.yaml", self.kustomization(namespace, version).to_string()),
        ] {
            files.extend(RepoPath::new(path).map(|path| (path, Some(text.into_bytes()))));
        }
        let options = BuildOptions { offline: true, ..BuildOptions::default() };
        let build =
            Renderer::new(Arc::new(EditedTree::alone(files)), options).build(&RepoPath::root())?;
        Ok(build.objects.iter().map(|object| json!(object.node)).collect())
    }

    fn kustomization(&self, namespace: &str, version: &str) -> Json {
        let mut resources = vec!["namespace.yaml".to_owned()];
        resources.extend(self.of_kind("NetworkPolicy").next().map(|_| "policies.yaml".to_owned()));
        resources.push("roles".to_owned());
        let names = self.of_kind("Deployment").filter_map(|it| it["metadata"]["name"].as_str());
        resources.extend(names.map(|name| format!("{name}.yaml")));
        let pairs = json!({
            "app.kubernetes.io/instance": namespace,
            "app.kubernetes.io/part-of": "flux",
            "app.kubernetes.io/version": version,
        });
        let labels_pods = Version::parse(version).is_some_and(|it| it.numbers >= vec![2, 7]);
        json!({
            "namespace": namespace,
            "resources": resources,
            "labels": [{"pairs": pairs, "includeTemplates": labels_pods}],
            "sortOptions": {"order": "fifo"},
        })
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Json> {
        self.objects.iter().filter(move |object| object["kind"] == kind)
    }

    /// Gives each controller what the options made of it. `old` is the present version without them.
    fn with_options(&self, mut objects: Vec<Json>, old: &[Json]) -> Vec<Json> {
        for new in objects.iter_mut().filter(|object| object["kind"] == "Deployment") {
            let is_same = |it: &&Json| {
                it["kind"] == "Deployment" && it["metadata"]["name"] == new["metadata"]["name"]
            };
            if let Some((ours, old)) =
                self.objects.iter().find(is_same).zip(old.iter().find(is_same))
            {
                copy_options(ours, old, new);
            }
        }
        objects
    }
}

/// Copies a Deployment's placement, registry and flags. Returns `None` if it has no container.
fn copy_options(ours: &Json, old: &Json, new: &mut Json) -> Option<()> {
    let pod = new.pointer_mut("/spec/template/spec")?.as_object_mut()?;
    for key in ["nodeSelector", "tolerations", "imagePullSecrets"] {
        pod.extend(
            ours["spec"]["template"]["spec"].get(key).map(|value| (key.to_owned(), value.clone())),
        );
    }
    let (ours, old) = (ours.pointer(CONTAINER)?, old.pointer(CONTAINER)?);
    let new = new.pointer_mut(CONTAINER)?.as_object_mut()?;
    let (registry, _) = ours["image"].as_str()?.rsplit_once('/')?;
    let image = format!("{registry}/{}", new.get("image")?.as_str()?.rsplit('/').next()?);
    let flags = merged_flags(
        &flags_in(&ours["args"]),
        &flags_in(&old["args"]),
        &flags_in(new.get("args")?),
    );
    new.extend([("image".to_owned(), json!(image)), ("args".to_owned(), json!(flags))]);
    Some(())
}

fn flags_in(args: &Json) -> Vec<&str> {
    args.as_array().into_iter().flatten().filter_map(Json::as_str).collect()
}

/// Makes in the `new` flags the changes that lead from the `old` ones to `ours`.
fn merged_flags(ours: &[&str], old: &[&str], new: &[&str]) -> Vec<String> {
    fn like<'a>(flags: &[&'a str], flag: &str) -> Option<&'a str> {
        flags.iter().copied().find(|other| other.split('=').next() == flag.split('=').next())
    }
    let kept = new.iter().filter_map(|flag| match (like(ours, flag), like(old, flag)) {
        (ours, old) if ours == old => Some(*flag),
        (ours, _) => ours,
    });
    let added = ours.iter().copied().filter(|flag| like(old, flag).or(like(new, flag)).is_none());
    kept.chain(added).map(str::to_owned).collect()
}

/// Reads the files of a release, which are all in one folder.
fn unpack(archive: &[u8]) -> std::io::Result<Edits> {
    let mut files = Edits::new();
    for entry in tar::Archive::new(GzDecoder::new(archive).take(MAX_BYTES)).entries()? {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        let name = entry.path()?.file_name().map(|name| name.to_string_lossy().into_owned());
        if let Some(name) = name.filter(|_| entry.header().entry_type().is_file()) {
            entry.read_to_end(&mut bytes)?;
            files.insert(RepoPath::root().child(&name), Some(bytes));
        }
    }
    Ok(files)
}
