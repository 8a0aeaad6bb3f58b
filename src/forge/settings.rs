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
}
