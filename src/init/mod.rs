//! Works out a first configuration from what a repository holds. Nothing is written here.

mod adopt;
mod draft;
mod entries;
mod new_stacks;
pub mod sample;
mod scaffold;
mod stacks;
mod survey;
mod trial;
mod workflows;

pub use workflows::{CiSystem, GITLAB_JOBS, GITLAB_PIPELINE, workflows};

use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::stack::{environment_names, object_name};
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;
use adopt::Group;
use draft::{Draft, DraftEnvironment};
use entries::Entry;
use survey::Survey;

pub struct Wishes {
    /// The stacks to use in place of those that would be found.
    pub stacks: Vec<RepoPath>,
    pub engine: Option<EngineKind>,
    pub repository: Option<String>,
    /// Whether every hand-wired cluster stays as it is, and none is taken over.
    pub keeps_wiring: bool,
}

#[derive(Default)]
pub struct Proposal {
    /// Only files that do not exist yet.
    pub files: Edits,
    pub environments: Vec<Proposed>,
    /// Where hand-written objects have drifted, and what was decided for the user.
    pub findings: Vec<Diagnostic>,
}

pub struct Proposed {
    pub name: String,
    pub stack: RepoPath,
    pub engine: EngineKind,
    /// The files with the hand-written objects that the generated ones replace.
    pub replaces: Vec<RepoPath>,
    /// How to replace them so that nothing is created anew.
    pub takeover: Option<String>,
    /// Whether `stack` is an entry, whose objects stay written by hand.
    pub is_entry: bool,
}

/// Works out the files of a first configuration.
pub fn propose(workspace: &Workspace, wishes: &Wishes) -> Result<Proposal> {
    let mut proposal = Proposal::default();
    let mut survey = Survey::of(workspace)?;
    let repository = wishes.repository.clone().or_else(|| workspace.repository());
    // With no URL at hand, the hand-written objects say which repository this is.
    let address = repository.clone().or_else(|| {
        adopt::groups(workspace, &survey, None).iter().find_map(|group| group.repository())
    });
    let entries = entries::find(workspace, address.as_deref())?;
    for (_, object) in &mut survey.engine_objects {
        *object = entries::as_applied(&entries, object).unwrap_or(object).clone();
    }
    let matched = stacks_and_groups(workspace, &survey, &entries, wishes, &mut proposal.files)?;

    let adopted: Vec<_> = matched.iter().filter_map(|(_, group)| group.as_ref()).collect();
    let repository =
        repository.or_else(|| adopted.iter().find_map(|group| group.repository())).or(address);
    let fallback = EngineKind::suggested(repository.as_deref());
    let in_use = adopted.first().map(|group| group.found.engine);
    let in_use =
        in_use.or(entries.first().map(|entry| entry.engine).filter(|_| repository.is_some()));
    let engine = wishes.engine.or(in_use).unwrap_or(fallback);
    let branch = workspace.repo.as_ref().and_then(|repo| repo.home_branch());
    let branch = branch.unwrap_or_else(|| workspace.config.settings.branch.clone());
    let mut draft = Draft::new(workspace, repository, branch);
    let names = environment_names(matched.iter().map(|(stack, _)| stack));
    for (name, (stack, group)) in names.into_iter().zip(matched) {
        let engine = group.as_ref().map_or(engine, |group| group.found.engine);
        let mut environment = DraftEnvironment::new(name, stack, engine);
        // Marks would change the objects of an environment that is taken over.
        if group.is_none() && crate::engine::of(engine).facts().has_keep_marks {
            environment.settings["protect"] = "data".into();
        }
        let is_wired =
            entries.iter().any(|entry| entry.overlaps(&environment.stack, group.as_ref()));
        match trial::settle(workspace, &draft, &mut environment, (group, &entries), &mut proposal) {
            Ok(()) => draft.environments.push(environment),
            Err(error) if is_wired => {
                proposal.files.retain(|path, _| !path.is_within(&environment.stack));
                proposal.findings.push(trial::stays_wired(error));
            }
            Err(error) => {
                environment.leave_out(&error);
                proposal.findings.push(trial::left_out(&environment, error));
                draft.environments.push(environment);
            }
        }
    }
    draft.roots = stacks::roots(&survey, draft.environments.iter().map(|draft| &draft.stack));
    add_entries(&entries, &mut draft, &mut proposal);

    if proposal.environments.is_empty() {
        Diagnostic::fail_on(
            proposal.findings.into_iter().map(|finding| finding.with_severity(Severity::Error)),
        )?;
        return Err(Diagnostic::error("no stack was found")
            .note("a stack is a kustomization.yaml that lists the apps of one environment")
            .fix("write one, such as stacks/dev/kustomization.yaml, or name yours with `--stack DIR`"));
    }
    proposal.files.insert(workspace.config.path.clone(), Some(draft.text()?.into_bytes()));
    Ok(proposal)
}

/// Finds or writes the stacks, each with the hand-written objects that it would take over.
fn stacks_and_groups(
    workspace: &Workspace,
    survey: &Survey,
    entries: &[Entry],
    wishes: &Wishes,
    files: &mut Edits,
) -> Result<Vec<(RepoPath, Option<Group>)>> {
    let (home, mut stacks) = (workspace.config.home(), wishes.stacks.clone());
    if stacks.is_empty() && survey.is_empty() {
        *files = scaffold::files(&home);
        stacks.push(home.child(scaffold::STACK));
    } else if stacks.is_empty() {
        stacks = stacks::find(survey)
            .or_else(|many| if entries.is_empty() { Err(many) } else { Ok(Vec::new()) })?;
    }
    let repository = wishes.repository.clone().or_else(|| workspace.repository());
    let mut groups = adopt::groups(workspace, survey, repository.as_deref());
    let mut matched = adopt::match_stacks(survey, &stacks, &mut groups);
    if wishes.keeps_wiring {
        matched.retain(|(_, group)| group.is_none());
    } else if wishes.stacks.is_empty() {
        adopt::stack_the_rest(workspace, survey, groups, &mut matched, files);
    }
    if wishes.stacks.is_empty() && !entries.is_empty() {
        // Beside hand-wired clusters, any other kustomization is a part of one, or is not in use.
        matched.retain(|(stack, group)| group.is_some() || stack.parent().name() == "stacks");
    } else if matched.is_empty() && entries.is_empty() {
        matched.extend(
            new_stacks::from_overlays(survey.tree, &home, files)
                .into_iter()
                .map(|stack| (stack, None)),
        );
    }
    Ok(matched)
}

/// Adds an `entry` environment for each entry that still deploys something by hand.
fn add_entries(entries: &[Entry], draft: &mut Draft, proposal: &mut Proposal) {
    let replaced: Vec<_> =
        proposal.environments.iter().flat_map(|proposed| proposed.replaces.clone()).collect();
    let staying: Vec<_> = entries.iter().filter(|entry| !entry.is_replaced_by(&replaced)).collect();
    let names = environment_names(staying.iter().map(|entry| &entry.path));
    for (mut name, entry) in names.into_iter().zip(staying) {
        if draft.environments.iter().any(|other| other.name == name) {
            name = object_name(&name, "-wiring");
        }
        proposal.findings.extend(entry.staying_note(&name, &replaced));
        let (stack, engine) = (entry.path.clone(), entry.engine);
        let mut environment = DraftEnvironment::new(name.clone(), stack.clone(), engine);
        environment.is_entry = true;
        draft.environments.push(environment);
        proposal.environments.push(Proposed {
            name,
            stack,
            engine,
            replaces: Vec::new(),
            takeover: None,
            is_entry: true,
        });
    }
}
