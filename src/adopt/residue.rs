//! Puts under `set` whatever the named settings do not say.
//!
//! It knows no field: it has the engine write its objects, and takes the difference to the hand-written
//! ones. So a field of a later Flux or Argo CD is kept too.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::majority::{Leaf, is_most, leaves, set_leaf, tally};
use super::settings::{Draft, manifest};
use crate::diagnostic::Result;
use crate::generate;
use crate::k8s::json::{self, patch_between, text};
use crate::model::Unit;

/// What one generated object lacks.
struct Gap<'a> {
    /// The hand-written object's unit.
    unit: &'a Unit,
    /// The keys below the environment that hold a patch for this object alone.
    keys: Vec<String>,
    patch: Json,
}

/// Adds the patches: first what most objects of a kind lack, and then what each still does.
pub fn add(draft: &mut Draft) -> Result<()> {
    let family = draft.engine.family();
    if draft.survey.subject.existing.is_none() {
        let mut by_kind: BTreeMap<&str, Vec<Json>> = BTreeMap::new();
        for gap in gaps(draft)? {
            by_kind.entry(&gap.unit.deployer.id.kind).or_default().push(gap.patch);
        }
        for (kind, patches) in by_kind {
            for (leaf, count) in tally(patches.iter().flat_map(leaves)) {
                if is_most(count, patches.len()) && !is_own(draft, &leaf) {
                    set_leaf(&mut draft.environment[&family]["set"][kind], leaf);
                }
            }
        }
    }
    for Gap { keys, patch, .. } in gaps(draft)? {
        if !json::is_empty(&patch) {
            set_leaf(&mut draft.environment, (keys, patch));
        }
    }
    Ok(())
}

/// Whether the field is one that a unit's own settings write.
fn is_own(draft: &Draft, (path, _): &Leaf) -> bool {
    let pointer: String = path.iter().map(|key| format!("/{}", key.replace('/', "~1"))).collect();
    let mut own = draft.survey.controller.own_fields().iter();
    own.any(|field| format!("{pointer}/").starts_with(&format!("{field}/")))
}

/// Compares each deployer and each set with the one that the draft generates.
fn gaps<'a>(draft: &Draft<'a>) -> Result<Vec<Gap<'a>>> {
    let (survey, controller) = (draft.survey, draft.survey.controller);
    let (workspace, environment) = draft.open()?;
    let manifests = generate::manifests(&workspace, &environment)?;
    let generated: BTreeMap<_, _> =
        manifests.iter().map(|object| (identity(object), object)).collect();
    let mut wanted = BTreeMap::new();
    for (name, &unit) in &draft.units {
        let keys = ["units", name, "set", &unit.deployer.id.kind].map(str::to_owned).to_vec();
        wanted.insert(keys, unit);
        let set = survey.written(unit);
        if set.deployer.policy.is_set {
            wanted.insert(vec![draft.engine.family(), "sets".into(), set.object_name.clone()], set);
        }
    }
    let mut gaps = Vec::new();
    for (keys, unit) in wanted {
        let old = manifest(unit);
        let Some(new) = generated.get(&identity(&old)) else { continue };
        let old = controller.wanted(&old, unit.folder().unwrap_or(&unit.path));
        gaps.push(Gap {
            unit,
            keys,
            patch: patch_between(&controller.canonical(new), &old).into(),
        });
    }
    Ok(gaps)
}

fn identity(object: &Json) -> [String; 3] {
    [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
        .map(|it| text(it).to_owned())
}
