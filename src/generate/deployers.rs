//! Warns of what Kluctl, kpt, k0s or a template's deployer will delete. They act only when a person
//! runs them or copies their files, so no commit can disarm them.

use std::collections::BTreeSet;

use crate::config::{EngineKind, Environment};
use crate::diagnostic::Diagnostic;
use crate::lock::LockedEnvironment;

/// `dropped_files` gives those of `before`'s folder that are no longer written, by their paths in it.
pub fn warnings(
    environment: &Environment,
    before: &LockedEnvironment,
    after: &LockedEnvironment,
    dropped_files: impl FnOnce() -> Vec<String>,
) -> Vec<Diagnostic> {
    let (name, old, new) = (&environment.name, before.engine, after.engine);
    let warn = |message: String, note: &str| {
        Diagnostic::warning(message).at(environment.location.clone()).note(note)
    };
    let is_ours = |engine: EngineKind| !engine.reads_git() && engine != EngineKind::Plain;
    if old != new && (is_ours(old) || is_ours(new)) {
        return vec![warn(format!("`{name}` goes from `{old}` to `{new}`"), when_left(old))];
    }
    let names = |one: &LockedEnvironment| (one.root_name.clone(), one.name_prefix.clone());
    let is_renamed = |unit: &String| before.object_names.get(unit) != after.object_names.get(unit);
    let mut staying = before.units.keys().filter(|unit| after.units.contains_key(*unit));
    if is_ours(old) && (names(before) != names(after) || staying.any(is_renamed)) {
        let message =
            format!("`{name}` changes its names, so `{old}` will see a second deployment");
        return vec![warn(message, when_left(old))];
    }

    let note = match old {
        EngineKind::Kluctl => {
            "`kluctl deploy --prune` deletes its objects, but for those marked `kluctl.io/skip-delete`"
        }
        EngineKind::Kpt => {
            "its objects stay until you run `kpt live destroy` on the package as git last had it"
        }
        EngineKind::K0s => when_left(old),
        EngineKind::Template => {
            "the deployer that reads the template's files may delete its objects"
        }
        _ => return Vec::new(),
    };
    // k0s also loses the folder of a unit that stays in the stack but is no longer `once`.
    let gone: BTreeSet<String> = match old {
        EngineKind::K0s => dropped_files()
            .iter()
            .filter_map(|path| path.split('/').next())
            .map(str::to_owned)
            .collect(),
        _ => before.units.keys().filter(|unit| !after.units.contains_key(*unit)).cloned().collect(),
    };
    gone.into_iter().map(|unit| warn(format!("`{name}` no longer writes `{unit}`"), note)).collect()
}

/// What the engine deletes once the environment has left it.
fn when_left(engine: EngineKind) -> &'static str {
    match engine {
        EngineKind::Flux | EngineKind::ArgoAppOfApps | EngineKind::ArgoApplicationset => {
            "unless it is disarmed first, the old engine deletes every `onRemoval: delete` unit; \
             nothing checks that the new one has deployed, so run it before the handover's last steps"
        }
        EngineKind::Plain => {
            "nothing is deleted now, but `stackbridge delete` would delete each object that `apply` \
             created and the new engine has not marked as its own"
        }
        EngineKind::Kluctl => {
            "`kluctl prune`, `kluctl delete` or a KluctlDeployment of the old target deletes every \
             object with its `kluctl.io/discriminator` label: stop running them"
        }
        EngineKind::Kpt => {
            "`kpt live destroy` on an old package deletes its objects, and no other package can adopt \
             them: delete the ResourceGroups with kubectl, and remove the annotation \
             `config.k8s.io/owning-inventory`"
        }
        EngineKind::K0s => {
            "when a folder leaves /var/lib/k0s/manifests, k0s deletes its objects, Namespaces and CRDs \
             included: first remove their label `k0s.k0sproject.io/stack`"
        }
        EngineKind::Template => {
            "the deployer that reads the old files may delete their objects when they go; Rancher Fleet \
             uninstalls each bundle that was not deployed with `keepResources`"
        }
    }
}
