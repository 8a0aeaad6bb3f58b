//! The stack that lists the adopted folders, and the names of its units.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::files::{self, Editor, kustomization_of};
use super::settings::Draft;
use super::survey::Survey;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{UNIT_LABEL, is_generated_for};
use crate::k8s::json::set;
use crate::model::Unit;
use crate::stack::{is_in_stacks, valid_name};
use crate::tree::RepoPath;

/// Returns the name of the unit whose generated deployer this is.
pub fn generated_name(unit: &Unit) -> &str {
    unit.manifest().and_then(|object| object.labels()[UNIT_LABEL].text()).unwrap_or_default()
}

/// Lists the units that an earlier adoption has made.
pub fn earlier<'a>(survey: &'a Survey) -> impl Iterator<Item = &'a Unit> {
    let existing = survey.subject.existing.as_ref();
    survey
        .wired
        .units
        .iter()
        .filter(move |unit| existing.is_some_and(|it| is_generated_for(unit, it)))
}

/// Names each unit after its deployer, without the environment's name. So a unit has one name in all
/// environments, which `promote` needs.
pub fn names<'a>(survey: &Survey, units: &[&'a Unit]) -> BTreeMap<String, &'a Unit> {
    let environment = &survey.subject.name;
    let spellings = |unit: &Unit| {
        let id = &unit.deployer.id;
        let short = id.name.strip_prefix(&format!("{environment}-"));
        let short = short.or(id.name.strip_suffix(&format!("-{environment}"))).unwrap_or(&id.name);
        [short, &id.name, &format!("{}-{short}", id.namespace)].map(valid_name)
    };
    let taken: BTreeSet<_> = earlier(survey).map(generated_name).collect();
    let all: Vec<_> = units.iter().map(|unit| spellings(unit)).collect();
    let mut named = BTreeMap::new();
    for (unit, own) in units.iter().zip(&all) {
        let is_unique = |turn: &usize| all.iter().filter(|it| it[*turn] == own[*turn]).count() == 1;
        let unique = (0..own.len()).filter(is_unique).map(|turn| own[turn].clone());
        let numbered = (1..).map(|number| valid_name(&format!("{}-{number}", own[0])));
        let is_free = |name: &String| !named.contains_key(name) && !taken.contains(name.as_str());
        let name = unique.chain(numbered).find(is_free).unwrap_or_default();
        named.insert(name, *unit);
    }
    named
}

/// Writes or extends the stack. Returns its folder, and the entry that stands for each unit. A folder
/// that several units deploy is listed through a nested stack for each.
pub fn write(
    survey: &Survey,
    units: &BTreeMap<String, &Unit>,
    editor: &mut Editor,
) -> Result<(RepoPath, BTreeMap<String, RepoPath>)> {
    let stack = match &survey.subject.existing {
        Some(existing) => existing.stack.clone(),
        None => free_folder(survey)?,
    };
    let all = units.values().copied().chain(earlier(survey));
    let folders: Vec<_> = all.filter_map(Unit::folder).collect();
    let mut entries = BTreeMap::new();
    for (name, unit) in units {
        let Some(folder) = unit.folder() else { continue };
        editor
            .edits
            .extend(files::new_kustomization(unit)?.into_iter().map(|(path, it)| (path, Some(it))));
        let mut entry = folder.clone();
        if folders.iter().filter(|other| **other == folder).count() > 1 {
            entry = stack.child(name);
            editor.add_kustomization(&entry, std::slice::from_ref(folder))?;
        }
        entries.insert(name.clone(), entry);
    }
    let listed: Vec<_> = entries.values().cloned().collect();
    match kustomization_of(survey.tree(), &stack) {
        Some(file) => editor.list(&file, &listed)?,
        None => editor.add_kustomization(&stack, &listed)?,
    }
    Ok((stack, entries))
}

fn free_folder(survey: &Survey) -> Result<RepoPath> {
    let (home, name) = (survey.workspace.config.home(), &survey.subject.name);
    let choices = ["", "-adopted"].map(|ending| home.child(&format!("stacks/{name}{ending}")));
    let free = choices.iter().find(|folder| survey.tree().item(folder).is_none());
    free.cloned().ok_or_else(|| {
        Diagnostic::error(format!("`{}` and `{}` both exist", choices[0], choices[1]))
            .fix("move one of them, so that the new stack has a folder")
    })
}

/// Gives `paths` to each unit that the stack would name otherwise. One unit's name can change another's,
/// so this is repeated until none does.
pub fn pin_names(draft: &mut Draft) -> Result<()> {
    let home = draft.survey.workspace.config.home();
    let mut pinned = BTreeSet::new();
    loop {
        let (workspace, environment) = draft.open()?;
        let layout = workspace.layout(&environment)?;
        let mut is_settled = true;
        for (name, unit) in &draft.units {
            let (Some(folder), Some(entry)) = (unit.folder(), draft.entries.get(name)) else {
                continue;
            };
            let slot = layout.units.iter().find(|slot| slot.name == *name);
            let is_right =
                entry == folder && slot.is_some_and(|it| layout.keys(it) == [folder.to_string()]);
            if !is_right && pinned.insert(name.clone()) {
                set(
                    &mut draft.environment,
                    &["units", name, "paths"],
                    json!([entry.relative_to(&home)]),
                );
                if is_in_stacks(folder) && entry == folder {
                    set(&mut draft.environment, &["units", name, "split"], false);
                }
                is_settled = false;
            }
        }
        if is_settled {
            return Ok(());
        }
    }
}
