//! Turns what the environment holds into a token.

use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::address::{Address, Dialect, Variables};
use super::api::Api;
use crate::diagnostic::{Diagnostic, Result};
use crate::http::github::{GITHUB_TOKENS, github_token_for};

const OWN_TOKEN: &str = "STACKBRIDGE_TOKEN";
const GITLAB_TOKEN: &str = "GITLAB_TOKEN";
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
    let mut names = [OWN_TOKEN, APP_ID, GITLAB_TOKEN].into_iter().chain(GITHUB_TOKENS);
    if names.any(|name| variable(name).is_some()) {
        return Ok(());
    }
    Err(if variable("CI_JOB_TOKEN").is_some() { no_gitlab_token() } else { no_token() })
}

fn no_gitlab_token() -> Diagnostic {
    Diagnostic::error("there is no token for GitLab")
        .note("a job's CI_JOB_TOKEN can neither open a merge request nor comment on one")
        .fix(format!("set {OWN_TOKEN} to an access token with the `api` scope"))
}

fn no_token() -> Diagnostic {
    Diagnostic::error("there is no token for the forge")
        .fix(format!("set {OWN_TOKEN}, or {APP_ID} and {APP_KEY} for a GitHub App"))
}

/// Gets a token: an App's, else STACKBRIDGE_TOKEN, else the forge's own variable.
pub fn sign_in(address: &Address, variable: Variables) -> Result<Session> {
    if let Some(id) = variable(APP_ID).filter(|_| address.dialect == Dialect::GitHub) {
        return sign_in_as_app(address, &id, variable);
    }
    if let Some(token) = variable(OWN_TOKEN) {
        return Ok(Session { token, login: None, is_default_token: false });
    }
    if address.dialect == Dialect::GitLab {
        let token = gitlab_token_for(&address.api, variable)?;
        return Ok(Session { token, login: None, is_default_token: false });
    }
    let token = github_token_for(&address.api, variable).ok_or_else(|| {
        no_token()
            .note(format!("GITHUB_TOKEN is not sent to {}: it is for another host", address.api))
    })?;
    let is_default_token = variable("GITHUB_ACTIONS").is_some() && !is_personal(&token);
    Ok(Session { token, login: None, is_default_token })
}

/// Returns GITLAB_TOKEN if it belongs to `api`: the server that GITLAB_HOST names, else that of the
/// CI job, else gitlab.com.
fn gitlab_token_for(api: &Url, variable: Variables) -> Result<String> {
    let token = variable(GITLAB_TOKEN).ok_or_else(no_gitlab_token)?;
    let home = ["GITLAB_HOST", "CI_API_V4_URL", "CI_SERVER_URL"].into_iter().find_map(variable);
    let home = home.unwrap_or_else(|| "gitlab.com".to_owned());
    let home = if home.contains("://") { home } else { format!("https://{home}") };
    if Url::parse(&home).is_ok_and(|home| home.origin() == api.origin()) {
        return Ok(token);
    }
    let server = api.origin().ascii_serialization();
    Err(Diagnostic::error(format!(
        "{GITLAB_TOKEN} is not sent to {server}: it is for another host"
    ))
    .fix(format!("set GITLAB_HOST to that server if the token is for it, or set {OWN_TOKEN}")))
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
