//! Turns what the environment holds into a token.

use serde::Deserialize;
use serde_json::json;

use super::address::{Address, Dialect, Variables};
use super::api::Api;
use crate::diagnostic::{Diagnostic, Result};
use crate::http::github::{GITHUB_TOKENS, github_token_for};

const OWN_TOKEN: &str = "STACKBRIDGE_TOKEN";
const APP_ID: &str = "STACKBRIDGE_APP_ID";
const APP_KEY: &str = "STACKBRIDGE_APP_PRIVATE_KEY";

/// A token, and what is known about its account.
pub struct Session {
    pub token: String,
    /// The account's name, known without asking only for an App.
    pub login: Option<String>,
    /// Whether this is the token that GitHub Actions gives every job.
    pub is_default_token: bool,
}

/// Fails before any server is contacted when there is nothing to sign in with.
pub fn require_any(variable: Variables) -> Result<()> {
    let mut names = [OWN_TOKEN, APP_ID].into_iter().chain(GITHUB_TOKENS);
    if names.any(|name| variable(name).is_some()) { Ok(()) } else { Err(no_token()) }
}

fn no_token() -> Diagnostic {
    Diagnostic::error("there is no token for the forge")
        .fix(format!("set {OWN_TOKEN}, or {APP_ID} and {APP_KEY} for a GitHub App"))
}

/// Gets a token: an App's, else STACKBRIDGE_TOKEN, else GitHub's own.
pub fn sign_in(address: &Address, variable: Variables) -> Result<Session> {
    if let Some(id) = variable(APP_ID).filter(|_| address.dialect == Dialect::GitHub) {
        return sign_in_as_app(address, &id, variable);
    }
    if let Some(token) = variable(OWN_TOKEN) {
        return Ok(Session { token, login: None, is_default_token: false });
    }
    let token = github_token_for(&address.api, variable).ok_or_else(|| {
        no_token().note(format!("GITHUB_TOKEN is not sent to {}: it is not its host", address.api))
    })?;
    let is_default_token = variable("GITHUB_ACTIONS").is_some() && !is_personal(&token);
    Ok(Session { token, login: None, is_default_token })
}

fn is_personal(token: &str) -> bool {
    ["ghp_", "github_pat_"].iter().any(|prefix| token.starts_with(prefix))
}

fn sign_in_as_app(address: &Address, id: &str, variable: Variables) -> Result<Session> {
    #[derive(Deserialize)]
    struct Installation {
        id: u64,
        app_slug: String,
    }
    #[derive(Deserialize)]
    struct Grant {
        token: String,
    }
    let id = id.parse().map_err(|_| {
        Diagnostic::error(format!("{APP_ID} is not a number"))
            .fix("use the App ID from the App's settings, not its client ID")
    })?;
    let pem = variable(APP_KEY).unwrap_or_default().replace("\\n", "\n");
    let key = jsonwebtoken::EncodingKey::from_rsa_pem(pem.as_bytes()).map_err(|_| {
        Diagnostic::error(format!("{APP_KEY} does not hold an RSA private key"))
            .fix("set it to the whole text of the App's .pem file")
    })?;
    let api = Api::as_app(&address.api, id, key)?;
    let reply = api.get(&address.repository(&["installation"]))?;
    let installation: Installation = reply.json().map_err(|error| {
        error.fix("check the App's ID and key, and install the App on this repository")
    })?;
    let route =
        address.url(&["app", "installations", &installation.id.to_string(), "access_tokens"]);
    let grant: Grant = api.post(&route, &json!({"repositories": [address.name]}))?.json()?;
    let login = Some(format!("{}[bot]", installation.app_slug));
    Ok(Session { token: grant.token, login, is_default_token: false })
}
