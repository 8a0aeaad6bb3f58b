//! Pull requests and comments on GitHub, GitHub Enterprise, Gitea and Forgejo.

mod address;
mod api;
mod comments;
mod credentials;
mod publisher;
mod pulls;
pub mod settings;

pub use comments::Commented;
pub use publisher::{Proposal, Published, Publisher};
pub use pulls::PullRequest;

use crate::diagnostic::Result;
use crate::env::variable;
use crate::forge::settings::ForgeSettings;
use address::Address;
use api::Api;
use credentials::Session;

/// One repository on a forge. Every call blocks.
pub struct Forge {
    address: Address,
    api: Api,
    session: Session,
}

impl Forge {
    /// Finds the forge of `repository_url` and signs in with a token or a GitHub App from the
    /// environment. In GitHub's or Gitea's CI, an empty URL means the repository of the run.
    pub fn connect(settings: &ForgeSettings, repository_url: &str) -> Result<Self> {
        credentials::require_any(&variable)?;
        let address = Address::find(settings, repository_url, &variable, &api::answers)?;
        let session = credentials::sign_in(&address, &variable)?;
        let api = Api::with_token(&address.api, &session.token)?;
        Ok(Self { address, api, session })
    }
}
