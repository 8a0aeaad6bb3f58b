//! `diff`: what a change does to each environment.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::Outcome;
use super::options::{Format, Global, StackOptions};
use crate::ci;
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::{self, Detail, Report, Version};
use crate::env::variable;
use crate::forge::{Commented, Forge};
use crate::git::{Base, CommitId, Repo};
use crate::markdown::{COMMENT_LIMIT, code};
use crate::output::print;
use crate::tree::{RepoPath, RevertedTree, Tree};
use crate::workspace::Workspace;

/// Show what a change does to each environment
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge diff                              This branch, with uncommitted changes
  stackbridge diff prod --base v1.4.0           What prod has gained since a tag
  stackbridge diff --fail-on danger             Exit 1 if data could be lost
  stackbridge diff --format github --comment    In a pull request's workflow

Formats: text, json, markdown, github.")]
pub struct Args {
    /// The environments to compare [default: all]
    #[arg(value_name = "ENV")]
    environments: Vec<String>,
    /// Compare with where HEAD left this branch, tag or commit [default: the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Exit 1 on finding this
    #[arg(long, value_enum, value_name = "WHAT")]
    fail_on: Option<FailOn>,
    /// Cut and fold nothing, and print added objects whole
    #[arg(long)]
    full: bool,
    /// Keep the report in one comment on the pull request
    #[arg(long)]
    comment: bool,
    /// The pull request to comment on [default: that of the CI run]
    #[arg(long, requires = "comment", value_name = "NUMBER")]
    pull_request: Option<u64>,
    #[command(flatten)]
    stack: StackOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    /// A change that loses data or that the API server refuses
    Danger,
    /// Any change to an environment
    Change,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[Format::Markdown, Format::Github])?;
    let pull_request = args.comment.then(|| args.pull_request()).transpose()?;
    let workspace = global.workspace()?;
    let repo = workspace.repo.as_ref().ok_or_else(|| {
        Diagnostic::error("there is no git repository here, and so nothing to compare with")
            .fix("run this in a clone, or name one with `-C`")
    })?;
    let commit = merge_base(args, &workspace, repo)?;
    // One handle does one thing at a time, so the scan of the working tree gets its own.
    let (unstaged, (staged, earlier)) = rayon::join(
        || Repo::open(&workspace.root)?.unstaged(),
        || (repo.staged_since(commit), repo.tree(commit)),
    );
    let changed = &staged? | &unstaged?;
    let before = workspace_before(args, &workspace, Arc::new(earlier?), &changed)?;
    let (old, new) = args.environments(&before, &workspace)?;
    let report = diff::compare(
        Version { workspace: &before, environments: &old },
        Version { workspace: &workspace, environments: &new },
        &changed,
    );

    print::diagnostics(workspace.notices());
    print::diagnostics(report.shared_problems().iter().map(|it| it.item.clone()));
    let detail = if args.full { Detail::Full } else { Detail::Brief };
    let page =
        Page { report: &report, detail, base: commit.to_string(), marker: args.marker(&new) };
    page.print(format)?;
    if let Some(number) = pull_request {
        page.comment(&workspace, number, format)?;
    }
    super::leave_to_exit((before, workspace));
    Ok(match args.fail_on {
        _ if report.is_broken() => Outcome::Failed,
        Some(FailOn::Danger) if report.dangers().next().is_some() => Outcome::Found,
        Some(FailOn::Change) if report.affected().next().is_some() => Outcome::Found,
        _ => Outcome::Fine,
    })
}

impl Args {
    fn pull_request(&self) -> Result<u64> {
        self.pull_request.or_else(ci::pull_request).ok_or_else(|| {
            Diagnostic::error("there is no pull request to comment on")
                .fix("run this in a pull request's workflow, or give `--pull-request NUMBER`")
        })
    }

    /// Those before and after the change. A name need only exist on one side.
    fn environments(
        &self,
        before: &Workspace,
        after: &Workspace,
    ) -> Result<(Vec<Environment>, Vec<Environment>)> {
        let names = &self.environments;
        if self.stack.stack.is_some() {
            let new = self.stack.environments(after, names, None)?;
            let existed = |it: &&Environment| before.tree().item(&it.stack).is_some();
            return Ok((new.iter().filter(existed).cloned().collect(), new));
        }
        let [old, new] = [before, after].map(|side| {
            let all = side.config.environments.iter();
            all.filter(|it| names.is_empty() || names.contains(&it.name))
                .cloned()
                .collect::<Vec<_>>()
        });
        let unknown = names.iter().filter(|name| before.config.environment(name).is_err());
        let unknown: Vec<String> = unknown.cloned().collect();
        if old.is_empty() || !unknown.is_empty() {
            after.environments(&unknown)?;
        }
        Ok((old, new))
    }

    /// Runs over different environments, as in a job matrix, each keep a comment of their own.
    fn marker(&self, environments: &[Environment]) -> String {
        let is_all = self.environments.is_empty() && self.stack.stack.is_none();
        let names = environments.iter().filter(|_| !is_all).map(|it| format!("{} ", it.name));
        format!("<!-- stackbridge diff {}-->", names.collect::<String>())
    }
}

fn merge_base(args: &Args, workspace: &Workspace, repo: &Repo) -> Result<CommitId> {
    let find = |base: Base| repo.merge_base(base, workspace.is_offline());
    match (&args.base, variable("GITHUB_BASE_REF")) {
        (Some(revision), _) => find(Base::Revision(revision)),
        (None, Some(target)) => find(Base::Branch(&target)),
        (None, None) => find(Base::Branch(&workspace.config.settings.branch)).or_else(|error| {
            let other = repo.default_branch().filter(|_| !repo.is_shallow());
            other.map_or(Err(error), |branch| find(Base::Branch(&branch)))
        }),
    }
}

fn workspace_before(
    args: &Args,
    workspace: &Workspace,
    earlier: Arc<dyn Tree>,
    changed: &BTreeSet<RepoPath>,
) -> Result<Workspace> {
    let reverting = |paths| {
        let tree = RevertedTree::new(Arc::clone(workspace.tree()), Arc::clone(&earlier), paths);
        workspace.with_tree(Arc::new(tree))
    };
    let is_usable = |it: &Workspace| it.config.source.is_some() && args.stack.stack.is_none();
    reverting(changed.clone()).ok().filter(is_usable).map(Ok).unwrap_or_else(|| {
        // The change that adds or mends the configuration did not add every environment.
        let own = [workspace.config.path.clone(), workspace.config.lock_path()];
        reverting(changed.iter().filter(|path| !own.contains(path)).cloned().collect())
    })
}

struct Page<'a> {
    report: &'a Report,
    detail: Detail,
    base: String,
    marker: String,
}

impl Page<'_> {
    fn print(&self, format: Format) -> Result<()> {
        let Self { report, detail, base, .. } = self;
        let is_changed = report.affected().next().is_some();
        if !is_changed {
            print::say(&format!("No environment changes since {base:.7}."));
        }
        match format {
            Format::Json => print::json(&diff::json(report, base)),
            Format::Markdown => print::data(&self.markdown(COMMENT_LIMIT)),
            Format::Github => {
                let text = anstream::adapter::strip_str(&diff::text(report, *detail)).to_string();
                print::data(&(ci::verbatim(&text) + &self.annotations()))?;
                ci::set_output("changed", &json!(is_changed))?;
                ci::set_output("matrix", &json!(diff::json(report, base).matrix))?;
                ci::add_to_summary(&self.markdown(ci::SUMMARY_LIMIT))
            }
            _ => print::styled(&diff::text(report, *detail)),
        }
    }

    fn markdown(&self, limit: usize) -> String {
        let title =
            format!("### What this changes since {}\n\n", code(&format!("{:.7}", self.base)));
        let room = limit.saturating_sub(self.marker.len() + title.len() + 1);
        title + &diff::markdown(self.report, self.detail, room)
    }

    fn annotations(&self) -> String {
        let problems = (self.report.shared_problems().into_iter())
            .map(|it| ci::annotation(&format!("build of {}", it.place()), it.item));
        let dangers = self.report.shared_dangers().into_iter().map(|it| {
            let title = format!("{} in {}", it.item.kind.id(), it.place());
            ci::annotation(&title, &it.item.diagnostic)
        });
        problems.chain(dangers).collect()
    }

    fn comment(&self, workspace: &Workspace, number: u64, format: Format) -> Result<()> {
        let origin = workspace.repo.as_ref().and_then(|repo| repo.remote_url("origin"));
        let forge = Forge::connect(&workspace.config.settings.forge, &origin.unwrap_or_default())?;
        let body = self.markdown(COMMENT_LIMIT);
        if forge.upsert_comment(number, &self.marker, &body)? != Commented::ReadOnly {
            print::say(&format!("The comment on pull request {number} is up to date."));
            return Ok(());
        }
        print::diagnostics([Diagnostic::warning("the token may not comment on the pull request")
            .note("in a CI job, the report is in the job's summary instead")
            .fix("grant `pull-requests: write`; a pull request from a fork never gets it")]);
        if format == Format::Github {
            return Ok(());
        }
        ci::add_to_summary(&self.markdown(ci::SUMMARY_LIMIT))
    }
}
