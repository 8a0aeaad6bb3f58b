//! The `forge:` settings.

use schemars::JsonSchema;
use serde::Deserialize;

/// Where pull requests live. Needed only when the remote's URL does not tell.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ForgeSettings {
    /// Which API the forge speaks. Default: detected.
    pub kind: Option<ForgeKind>,
    /// The API's root, such as `https://git.example.com/api/v1`. Default: from the remote's URL.
    pub api_url: Option<String>,
    /// Labels for the pull requests that stackbridge opens.
    pub labels: Vec<String>,
    /// How auto-merge merges. Default: a method that the repository allows.
    pub merge_method: Option<MergeMethod>,
}

// No doc comment: it would become part of the published schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    /// GitHub or GitHub Enterprise.
    GitHub,
    /// Gitea.
    Gitea,
    /// Forgejo, which is driven through Gitea's API.
    Forgejo,
    /// GitLab, hosted or self-managed.
    GitLab,
}

// No doc comment: it would become part of the published schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MergeMethod {
    /// A merge commit.
    Merge,
    /// One new commit on the base branch.
    Squash,
    /// The pull request's commit, moved onto the base branch.
    Rebase,
}

impl MergeMethod {
    /// The word for it in the settings, which is also GitHub's and Gitea's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Merge => "merge",
            Self::Squash => "squash",
            Self::Rebase => "rebase",
        }
    }
}
