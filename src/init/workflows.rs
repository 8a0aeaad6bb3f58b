//! The files that run stackbridge in a forge's CI.

use crate::forge::settings::ForgeKind;
use crate::git::GitUrl;
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;

const GITHUB: [(&str, &str); 2] = [
    (".github/workflows/stackbridge.yaml", include_str!("templates/ci.yaml")),
    (".github/workflows/stackbridge-bump.yaml", include_str!("templates/bump.yaml")),
];
/// The file that holds the jobs for GitLab.
pub const GITLAB_JOBS: &str = ".gitlab/stackbridge.yml";
/// The only file that GitLab reads by itself. It has to include the jobs.
pub const GITLAB_PIPELINE: &str = ".gitlab-ci.yml";
const GITLAB: [(&str, &str); 2] = [
    (GITLAB_JOBS, include_str!("templates/gitlab.yml")),
    (GITLAB_PIPELINE, "include:\n  - local: .gitlab/stackbridge.yml\n"),
];

/// Which CI system the files are for.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum CiSystem {
    /// GitHub Actions
    Github,
    /// GitLab CI/CD
    Gitlab,
}

impl CiSystem {
    /// Goes by `forge.kind`, then by the repository's host, then by the CI files that exist.
    pub fn of(workspace: &Workspace, repository: Option<&str>) -> Self {
        let url = repository.map(str::to_owned).or_else(|| workspace.repository());
        let host = url.and_then(|url| GitUrl::new(&url).host()).unwrap_or_default();
        let has = |path| workspace.tree().item(&RepoPath::root().child(path)).is_some();
        let is_gitlab = match workspace.config.settings.forge.kind {
            Some(kind) => kind == ForgeKind::GitLab,
            None if host.contains("github") => false,
            None => host.contains("gitlab") || (has(GITLAB_PIPELINE) && !has(".github/workflows")),
        };
        if is_gitlab { Self::Gitlab } else { Self::Github }
    }
}

/// Returns the CI and bump workflows that the repository does not have yet.
pub fn workflows(workspace: &Workspace, system: CiSystem) -> Edits {
    let files = if system == CiSystem::Gitlab { GITLAB } else { GITHUB };
    let files = files.iter().map(|(path, text)| (RepoPath::root().child(path), text));
    let missing = files.filter(|(path, _)| workspace.tree().item(path).is_none());
    missing.map(|(path, text)| (path, Some(text.as_bytes().to_vec()))).collect()
}
