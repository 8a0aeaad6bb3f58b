//! Builds an environment of the draft, so that `generate` will work with no editing.

use serde_json::json;

use super::adopt::{self, Group};
use super::draft::{Draft, DraftEnvironment};
use super::entries::{self, Entry};
use super::{Proposal, Proposed};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::model::Unit;
use crate::tree::Edits;
use crate::workspace::{ChartDepth, Resolved, Wired, Workspace};

/// Adds the settings that the stack and its hand-written objects call for.
pub fn settle(
    workspace: &Workspace,
    draft: &Draft,
    environment: &mut DraftEnvironment,
    (group, entries): (Option<Group>, &[Entry]),
    proposal: &mut Proposal,
) -> Result<()> {
    let mut findings = Vec::new();
    let mut proposed = Proposed {
        name: environment.name.clone(),
        stack: environment.stack.clone(),
        engine: environment.engine,
        replaces: Vec::new(),
        takeover: None,
        is_entry: false,
    };
    // The settings come first, since they may put two objects of one name into different namespaces.
    if let Some(group) = &group {
        adopt::rename_namesake(
            &outlines(workspace, draft, environment, &proposal.files)?,
            group,
            draft,
            environment,
        );
        let units = outlines(workspace, draft, environment, &proposal.files)?;
        let adoption = adopt::adopt(workspace, draft, &units, group, environment)?;
        findings.extend(adoption.drift);
        (proposed.replaces, proposed.takeover) = (adoption.replaces, Some(adoption.takeover));
    }
    let first_settings = environment.settings.clone();
    let mut resolved = resolve(workspace, draft, environment, &proposal.files)?;
    if resolved.differences.len() > resolved.leaks.len() {
        environment.settings["source"] = json!("rendered");
        environment
            .comments
            .push("Its entries change each other, so the engine gets rendered YAML.".into());
        let message = format!(
            "`{}` gets `source: rendered`: its stack cannot be split exactly",
            environment.name
        );
        let reason = resolved
            .differences
            .iter()
            .take(1)
            .map(|error| error.message.clone())
            .collect::<String>();
        findings.push(Diagnostic::new(Severity::Note, message).note(reason));
    } else if !resolved.leaks.is_empty() {
        environment.settings["acceptDifferences"] = json!(resolved.leaks);
        findings.extend(resolved.leaks.iter().map(|leak| {
            Diagnostic::new(Severity::Note, format!("`{}` accepts a difference: {leak}", environment.name))
                .note("the app names one of its own objects there, and the whole stack renames that to another app's")
                .note("the engine will deploy what the app says")
        }));
    }

    if let Some(group) = &group {
        findings.extend(adopt::keep_order(&**workspace.tree(), &resolved, group, environment));
    }
    if environment.settings != first_settings {
        resolved = resolve(workspace, draft, environment, &proposal.files)?;
        Diagnostic::fail_on(resolved.differences.clone())?;
    }
    if Wired::is_needed_for(&resolved.units, ChartDepth::Releases) {
        findings.extend(inspect_charts(workspace, draft, environment, &proposal.files).err());
    }
    group.iter().try_for_each(|group| entries::check_kept(workspace, entries, group, &resolved))?;
    entries::check_sole_owner(entries, group.as_ref(), &resolved)?;
    proposal.findings.extend(findings);
    proposal.environments.push(proposed);
    Ok(())
}

/// Sets `inspectCharts` if the stack has charts and can have them all. Fails with a note that says
/// why it cannot.
fn inspect_charts(
    workspace: &Workspace,
    draft: &Draft,
    environment: &mut DraftEnvironment,
    new_files: &Edits,
) -> Result<()> {
    let mut trial = environment.clone();
    trial.settings["inspectCharts"] = true.into();
    let resolved = resolve(workspace, draft, &trial, new_files);
    let units = resolved.and_then(|all| Diagnostic::fail_on(all.uninspected).map(|()| all.units));
    let units = units.map_err(|cause| {
        let message = format!("the order of `{}` will not come from its charts", environment.name);
        Diagnostic::new(Severity::Note, message)
            .note(first_of(cause).to_string())
            .fix("once every chart can be had, set `inspectCharts: true` for the environment")
    })?;
    if units.iter().any(|unit| !unit.releases.is_empty()) {
        *environment = trial;
    }
    Ok(())
}

/// Says why hand-written objects are not taken over.
pub fn stays_wired(error: Diagnostic) -> Diagnostic {
    first_of(error)
        .with_severity(Severity::Note)
        .note("so those objects stay written by hand, and are only read")
}

pub fn left_out(environment: &DraftEnvironment, error: Diagnostic) -> Diagnostic {
    first_of(error)
        .with_severity(Severity::Warning)
        .note(format!("so the stack `{}` is left out", environment.stack))
}

fn first_of(error: Diagnostic) -> Diagnostic {
    error.clone().flatten().into_iter().next().unwrap_or(error)
}

/// Opens the repository with the new files, and a configuration of just this environment.
fn open(
    workspace: &Workspace,
    draft: &Draft,
    environment: &DraftEnvironment,
    new_files: &Edits,
) -> Result<Workspace> {
    let mut alone = draft.clone();
    alone.environments = vec![environment.clone()];
    let mut files = new_files.clone();
    files.insert(workspace.config.path.clone(), Some(alone.text()?.into_bytes()));
    workspace.with_edits(files)
}

fn outlines(
    workspace: &Workspace,
    draft: &Draft,
    environment: &DraftEnvironment,
    new_files: &Edits,
) -> Result<Vec<Unit>> {
    let workspace = open(workspace, draft, environment, new_files)?;
    Ok(workspace.view(workspace.config.environment(&environment.name)?)?.outlines())
}

fn resolve(
    workspace: &Workspace,
    draft: &Draft,
    environment: &DraftEnvironment,
    new_files: &Edits,
) -> Result<Resolved> {
    let workspace = open(workspace, draft, environment, new_files)?;
    workspace.resolve(workspace.config.environment(&environment.name)?)
}
