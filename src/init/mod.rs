//! Works out a first configuration from what a repository holds. Nothing is written here.

mod adopt;
mod draft;
mod new_stacks;
mod scaffold;
mod stacks;
mod survey;
mod trial;

use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result};
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;
use draft::{Draft, DraftEnvironment};
use survey::Survey;

const WORKFLOWS: [(&str, &str); 2] = [
    (".github/workflows/stackbridge.yaml", include_str!("templates/ci.yaml")),
    (".github/workflows/stackbridge-bump.yaml", include_str!("templates/bump.yaml")),
];

pub struct Wishes {
    /// The stacks to use in place of those that would be found.
    pub stacks: Vec<RepoPath>,
    pub engine: Option<EngineKind>,
    pub repository: Option<String>,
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
}

/// Works out the files of a first configuration.
pub fn propose(workspace: &Workspace, wishes: &Wishes) -> Result<Proposal> {
    let mut proposal = Proposal::default();
    let survey = Survey::of(workspace)?;
    let mut stacks = wishes.stacks.clone();
    if stacks.is_empty() && survey.is_empty() {
        proposal.files = scaffold::files(&workspace.config.home());
        stacks.push(workspace.config.home().child(scaffold::STACK));
    } else if stacks.is_empty() {
        stacks = stacks::find(&survey)?;
    }

    let repository = wishes.repository.clone().or_else(|| workspace.repository());
    let branch = workspace.repo.as_ref().and_then(|repo| repo.home_branch());
    let branch = branch.unwrap_or_else(|| workspace.config.settings.branch.clone());
    let mut groups = adopt::groups(workspace, &survey, repository.as_deref());
    let mut matched = adopt::match_stacks(&survey, &stacks, &mut groups);
    if wishes.stacks.is_empty() {
        adopt::stack_the_rest(workspace, &survey, groups, &mut matched, &mut proposal.files);
    }
    if matched.is_empty() {
        let home = workspace.config.home();
        let stacks = new_stacks::from_overlays(survey.tree, &home, &mut proposal.files);
        matched.extend(stacks.into_iter().map(|stack| (stack, None)));
    }
    if matched.is_empty() {
        return Err(Diagnostic::error("no stack was found")
            .note("a stack is a kustomization.yaml that lists the apps of one environment")
            .fix("write one, such as stacks/dev/kustomization.yaml, or name yours with `--stack DIR`"));
    }

    let adopted: Vec<_> = matched.iter().filter_map(|(_, group)| group.as_ref()).collect();
    let repository = repository.or_else(|| adopted.iter().find_map(|group| group.repository()));
    let fallback = EngineKind::suggested(repository.as_deref());
    let engine =
        wishes.engine.or(adopted.first().map(|group| group.found.engine)).unwrap_or(fallback);
    let mut draft = Draft::new(workspace, repository, branch);
    let names = stacks::environment_names(matched.iter().map(|(stack, _)| stack));
    draft.roots = stacks::roots(&survey, matched.iter().map(|(stack, _)| stack));
    for (name, (stack, group)) in names.into_iter().zip(matched) {
        let engine = group.as_ref().map_or(engine, |group| group.found.engine);
        let mut environment = DraftEnvironment::new(name, stack, engine);
        // Marks would change the objects of an environment that is taken over.
        if group.is_none() && crate::engine::of(engine).facts().has_keep_marks {
            environment.settings["protect"] = "data".into();
        }
        if let Err(error) = trial::settle(workspace, &draft, &mut environment, group, &mut proposal)
        {
            environment.leave_out(&error);
            proposal.findings.push(trial::left_out(&environment, error));
        }
        draft.environments.push(environment);
    }
    if proposal.environments.is_empty() {
        let errors = proposal.findings.into_iter();
        Diagnostic::fail_on(
            errors.map(|error| error.with_severity(crate::diagnostic::Severity::Error)),
        )?;
        return Err(Diagnostic::error("no stack builds"));
    }
    proposal.files.insert(workspace.config.path.clone(), Some(draft.text()?.into_bytes()));
    Ok(proposal)
}

/// Returns the CI and bump workflows that the repository does not have yet.
pub fn workflows(workspace: &Workspace) -> Edits {
    let files = WORKFLOWS.iter().map(|(path, text)| (RepoPath::root().child(path), text));
    let missing = files.filter(|(path, _)| workspace.tree().item(path).is_none());
    missing.map(|(path, text)| (path, Some(text.as_bytes().to_vec()))).collect()
}
