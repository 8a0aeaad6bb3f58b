//! Keeps one comment on a pull request up to date.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Forge;
use super::address::Dialect;
use crate::diagnostic::Result;

/// What became of a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commented {
    Created,
    Updated,
    Unchanged,
    /// The token may not write, as on a pull request from a fork.
    ReadOnly,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    /// The author, missing once the account is deleted.
    #[serde(alias = "author")]
    user: Option<User>,
}

#[derive(Deserialize)]
struct User {
    login: Option<String>,
    /// GitLab's word for it. Gitea sends both.
    username: Option<String>,
}

impl User {
    fn name(&self) -> Option<&str> {
        self.login.as_deref().or(self.username.as_deref())
    }
}

impl Forge {
    /// Writes `body` as this account's one comment that starts with `marker`, a whole HTML comment
    /// such as `<!-- stackbridge diff -->`. The marker and a line end are put before the body
    /// unless it starts with them, and count towards the forge's size limit.
    pub fn upsert_comment(&self, pull_request: u64, marker: &str, body: &str) -> Result<Commented> {
        let text =
            if body.starts_with(marker) { body.to_owned() } else { format!("{marker}\n{body}") };
        let text = self.harmless(&text);
        let is_gitlab = self.address.dialect == Dialect::GitLab;
        let comments = match is_gitlab {
            true => self.merge_request_url(pull_request, &["notes"]),
            false => self.address.repository(&["issues", &pull_request.to_string(), "comments"]),
        };
        let mut marked: Vec<Comment> = self.api.list(&self.with_full_pages(comments.clone()))?;
        marked.retain(|comment| comment.body.as_ref().is_some_and(|body| body.starts_with(marker)));
        let login = if marked.is_empty() { None } else { Some(self.login()?) };
        let own = marked.into_iter().find(|comment| {
            comment.user.as_ref().is_some_and(|user| user.name() == login.as_deref())
        });
        let payload = json!({"body": text});
        let (reply, outcome) = match own {
            Some(own) if same_text(own.body.as_deref().unwrap_or_default(), &text) => {
                return Ok(Commented::Unchanged);
            }
            Some(own) if is_gitlab => {
                let url = self.merge_request_url(pull_request, &["notes", &own.id.to_string()]);
                (self.api.put(&url, &payload)?, Commented::Updated)
            }
            Some(own) => {
                let url = self.address.repository(&["issues", "comments", &own.id.to_string()]);
                (self.api.patch(&url, &payload)?, Commented::Updated)
            }
            None => (self.api.post(&comments, &payload)?, Commented::Created),
        };
        if reply.is_denied() {
            return Ok(Commented::ReadOnly);
        }
        reply.succeeded().map(|()| outcome)
    }

    fn login(&self) -> Result<String> {
        if let Some(login) = &self.session.login {
            return Ok(login.clone());
        }
        let reply = self.api.get(&self.address.url(&["user"]))?;
        if !reply.is_denied() || self.address.dialect != Dialect::GitHub {
            let user: User = reply.json().map_err(|e| e.fix("let the token read its user"))?;
            return Ok(user.name().unwrap_or_default().to_owned());
        }
        // An App's token, the default one in Actions included, has no user. GraphQL still names it.
        let viewer: Value = match self.graphql("{ viewer { login } }", json!({}))?.json() {
            Ok(viewer) => viewer,
            Err(_) if self.session.is_default_token => Value::Null,
            Err(error) => return Err(error),
        };
        let name = viewer["data"]["viewer"]["login"].as_str().unwrap_or("github-actions");
        Ok(format!("{}[bot]", name.trim_end_matches("[bot]")))
    }
}

/// Whether two texts are equal but for outer space and line ends. Forges trim what they store, and
/// a browser that saves it changes the line ends.
pub(super) fn same_text(a: &str, b: &str) -> bool {
    a.trim().lines().eq(b.trim().lines())
}
