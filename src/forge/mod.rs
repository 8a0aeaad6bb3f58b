//! Pull requests and comments on GitHub, GitHub Enterprise, GitLab, Gitea and Forgejo.

mod address;
mod align;
mod api;
mod auto_merge;
mod comments;
mod credentials;
mod gitlab;
mod publisher;
mod pulls;
pub mod settings;
mod site;

pub use auto_merge::AutoMerge;
pub use comments::Commented;
pub use publisher::{Proposal, Published, Publisher};
pub use pulls::PullRequest;

use serde_json::{Value, json};

use crate::diagnostic::Result;
use crate::env::variable;
use crate::forge::settings::ForgeSettings;
use address::{Address, Dialect};
use api::{Api, Reply};
use credentials::Session;

/// One repository on a forge. Every call blocks.
pub struct Forge {
    address: Address,
    api: Api,
    session: Session,
}

impl Forge {
    /// Finds the forge of `repository_url` and signs in with a token or a GitHub App from the
    /// environment. In the forge's CI, an empty URL means the repository of the run.
    pub fn connect(settings: &ForgeSettings, repository_url: &str) -> Result<Self> {
        credentials::require_any(&variable)?;
        let address = Address::find(settings, repository_url, &variable, &api::answers)?;
        let session = credentials::sign_in(&address, &variable)?;
        let api = Api::with_token(&address.api, &session.token)?;
        Ok(Self { address, api, session })
    }

    /// Calls GitHub's GraphQL API. The reply counts errors inside a 200 as a failure.
    fn graphql(&self, query: &str, variables: Value) -> Result<Reply> {
        self.api.post(&self.address.graphql(), &json!({"query": query, "variables": variables}))
    }

    /// Returns `markdown` as it may be sent: with nothing that this forge would run as a command.
    fn harmless(&self, markdown: &str) -> String {
        match self.address.dialect {
            Dialect::GitLab => crate::markdown::without_quick_actions(markdown),
            Dialect::GitHub | Dialect::Gitea => markdown.to_owned(),
        }
    }
}
