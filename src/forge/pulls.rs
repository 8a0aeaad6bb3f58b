//! Pull requests, the same on either API.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::Forge;
use super::address::Dialect;
use crate::diagnostic::Result;

/// The prefix of a draft on Gitea, which has no draft flag.
const GITEA_DRAFT: &str = "WIP: ";

/// A pull request, open or closed.
#[derive(Clone, Debug)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub branch: String,
    /// The title, without a draft prefix.
    pub title: String,
    pub body: String,
    pub is_draft: bool,
    pub is_merged: bool,
    pub(super) head: String,
    node_id: String,
}

#[derive(Clone, Copy)]
pub(super) struct Content<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub is_draft: bool,
}

#[derive(Deserialize)]
struct PullRequestJson {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    #[serde(default)]
    draft: bool,
    merged_at: Option<String>,
    #[serde(default)]
    node_id: String,
    head: BranchJson,
    base: BranchJson,
}

#[derive(Deserialize)]
struct BranchJson {
    label: Option<String>,
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    repo: Option<Repository>,
}

#[derive(Deserialize, PartialEq)]
struct Repository {
    id: u64,
}

impl Forge {
    pub(super) fn with_full_pages(&self, mut url: Url) -> Url {
        match self.address.dialect {
            Dialect::GitHub => url.query_pairs_mut().append_pair("per_page", "100"),
            Dialect::Gitea => url.query_pairs_mut().append_pair("limit", "50"),
        };
        url
    }

    /// Whether `pull_requests` can be narrowed to one branch by the server.
    pub(super) fn filters_by_branch(&self) -> bool {
        self.address.dialect == Dialect::GitHub
    }

    /// Lists the pull requests into `base` from this repository: a fork's branch of the same name
    /// is not ours.
    pub(super) fn pull_requests(
        &self,
        state: &str,
        base: &str,
        branch: Option<&str>,
    ) -> Result<Vec<PullRequest>> {
        let mut url = self.with_full_pages(self.address.repository(&["pulls"]));
        let base_key = if self.address.dialect == Dialect::Gitea { "base_branch" } else { "base" };
        url.query_pairs_mut().append_pair("state", state).append_pair(base_key, base);
        if let Some(branch) = branch {
            url.query_pairs_mut().append_pair("head", &format!("{}:{branch}", self.address.owner));
        }
        let mut listed: Vec<PullRequestJson> = self.api.list(&url)?;
        listed.retain(|json| json.head.repo == json.base.repo && json.base.branch == base);
        let pulls = listed.into_iter().map(|json| self.decode(json));
        Ok(pulls.filter(|pull| branch.is_none_or(|branch| pull.branch == branch)).collect())
    }

    pub(super) fn open(&self, branch: &str, base: &str, content: Content) -> Result<PullRequest> {
        let url = self.address.repository(&["pulls"]);
        let mut payload = json!({"head": branch, "base": base, "title": self.title(content), "body": content.body});
        if content.is_draft && self.address.dialect == Dialect::GitHub {
            payload["draft"] = true.into();
        }
        let mut reply = self.api.post(&url, &payload)?;
        if reply.complains_of("draft pull requests are not supported") {
            payload["draft"] = false.into();
            reply = self.api.post(&url, &payload)?;
        }
        // Another run may have been quicker, and a server error may hide a success.
        if (reply.complains_of("already exists") || reply.response.status.is_server_error())
            && let Some(existing) = self.pull_requests("open", base, Some(branch))?.pop()
        {
            return Ok(existing);
        }
        reply.json().map(|json| self.decode(json))
    }

    pub(super) fn update(&self, pull: &PullRequest, content: Content) -> Result<PullRequest> {
        if pull.is_draft != content.is_draft && self.address.dialect == Dialect::GitHub {
            self.set_draft(pull, content.is_draft)?;
        }
        self.edit(pull, &json!({"title": self.title(content), "body": content.body}))
    }

    pub(super) fn close(&self, pull: &PullRequest, body: &str) -> Result<()> {
        self.edit(pull, &json!({"state": "closed", "body": body})).map(drop)
    }

    pub(super) fn add_labels(&self, pull: &PullRequest, labels: &[String]) -> Result<()> {
        let url = self.address.repository(&["issues", &pull.number.to_string(), "labels"]);
        self.api.post(&url, &json!({"labels": labels}))?.succeeded()
    }

    fn edit(&self, pull: &PullRequest, payload: &Value) -> Result<PullRequest> {
        let url = self.address.repository(&["pulls", &pull.number.to_string()]);
        self.api.patch(&url, payload)?.json().map(|json| self.decode(json))
    }

    /// Sets the draft flag through GraphQL: GitHub's REST API sets it only on creation.
    fn set_draft(&self, pull: &PullRequest, is_draft: bool) -> Result<()> {
        let mutation =
            if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query = format!(
            "mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        );
        let payload = json!({"query": query, "variables": {"id": pull.node_id}});
        // A plan without drafts refuses with 200 and `errors`, which must not hold back the text.
        self.api.post(&self.address.graphql(), &payload)?.succeeded()
    }

    fn title(&self, content: Content) -> String {
        let is_prefixed = content.is_draft && self.address.dialect == Dialect::Gitea;
        format!("{}{}", if is_prefixed { GITEA_DRAFT } else { "" }, content.title)
    }

    fn decode(&self, json: PullRequestJson) -> PullRequest {
        let is_gitea = self.address.dialect == Dialect::Gitea;
        let plain_title = json.title.strip_prefix(GITEA_DRAFT).filter(|_| is_gitea);
        PullRequest {
            number: json.number,
            url: json.html_url,
            // Once the branch is deleted, Gitea keeps its name only in the label.
            branch: json.head.label.filter(|_| is_gitea).unwrap_or(json.head.branch),
            is_draft: json.draft || plain_title.is_some(),
            title: plain_title.unwrap_or(&json.title).to_owned(),
            body: json.body.unwrap_or_default(),
            is_merged: json.merged_at.is_some(),
            head: json.head.sha,
            node_id: json.node_id,
        }
    }
}
