//! Pull requests, the same on every API. GitLab's own routes and fields are in `gitlab`.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::Forge;
use super::address::Dialect;
use super::api::Reply;
use super::auto_merge::AutoMerge;
use super::gitlab::{self, MergeRequest};
use crate::diagnostic::{Diagnostic, Result, listed};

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
    pub auto_merge: AutoMerge,
    /// What the forge refused to do to it in this run.
    pub warnings: Vec<Diagnostic>,
    pub(super) head: String,
    pub(super) node_id: String,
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
    auto_merge: Option<Value>,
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
            Dialect::GitHub | Dialect::GitLab => {
                url.query_pairs_mut().append_pair("per_page", "100")
            }
            Dialect::Gitea => url.query_pairs_mut().append_pair("limit", "50"),
        };
        url
    }

    /// Whether `pull_requests` can be narrowed to one branch by the server.
    pub(super) fn filters_by_branch(&self) -> bool {
        self.address.dialect != Dialect::Gitea
    }

    /// Lists the pull requests into `base` from this repository: a fork's branch of the same name
    /// is not ours.
    pub(super) fn pull_requests(
        &self,
        state: &str,
        base: &str,
        branch: Option<&str>,
    ) -> Result<Vec<PullRequest>> {
        if self.is_gitlab() {
            return self.merge_requests(state == "open", base, branch);
        }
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

    /// Reads one pull request as it is now.
    pub(super) fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.read(&self.api.get(&self.pull_url(number))?)
    }

    pub(super) fn open(&self, branch: &str, base: &str, content: Content) -> Result<PullRequest> {
        let reply = match self.is_gitlab() {
            true => self.post_merge_request(branch, base, content)?,
            false => self.post_pull_request(branch, base, content)?,
        };
        // Another run may have been quicker, and a server error may hide a success.
        if (reply.complains_of("already exists") || reply.response.status.is_server_error())
            && let Some(existing) = self.pull_requests("open", base, Some(branch))?.pop()
        {
            return Ok(existing);
        }
        self.read(&reply)
    }

    fn post_pull_request(&self, branch: &str, base: &str, content: Content) -> Result<Reply> {
        let url = self.address.repository(&["pulls"]);
        let mut payload = json!({"head": branch, "base": base, "title": self.title(content), "body": content.body});
        if content.is_draft && self.address.dialect == Dialect::GitHub {
            payload["draft"] = true.into();
        }
        let reply = self.api.post(&url, &payload)?;
        if !reply.complains_of("draft pull requests are not supported") {
            return Ok(reply);
        }
        payload["draft"] = false.into();
        self.api.post(&url, &payload)
    }

    /// Sets the title and the text. On GitHub, a draft takes [`Self::set_draft`] too.
    pub(super) fn update(&self, pull: &PullRequest, content: Content) -> Result<PullRequest> {
        self.edit(pull, json!({"title": self.title(content)}), content.body)
    }

    pub(super) fn set_text(&self, pull: &PullRequest, body: &str) -> Result<PullRequest> {
        self.edit(pull, json!({}), body)
    }

    pub(super) fn close(&self, pull: &PullRequest, body: &str) -> Result<()> {
        let change = match self.is_gitlab() {
            true => json!({"state_event": "close"}),
            false => json!({"state": "closed"}),
        };
        self.edit(pull, change, body).map(drop)
    }

    /// Adds labels, and returns the forge's refusal if there is one. Labels that it drops without
    /// a word, as Gitea does with unknown ones, are named in `warnings`.
    pub(super) fn add_labels(
        &self,
        pull: &PullRequest,
        labels: &[String],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Diagnostic>> {
        const FIX: &str = "create the labels and let the token set them, or change `forge.labels`";
        let reply = if self.is_gitlab() {
            self.put_merge_request(pull.number, &json!({"add_labels": labels}))?
        } else {
            let url = self.address.repository(&["issues", &pull.number.to_string(), "labels"]);
            self.api.post(&url, &json!({"labels": labels}))?
        };
        if let Some(refusal) = reply.refusal()? {
            return Ok(Some(refusal.note("the labels were not set").fix(FIX)));
        }
        let json: Value = reply.json()?;
        let set = json.as_array().or(json["labels"].as_array()).into_iter().flatten();
        let set = set.filter_map(|label| label.as_str().or(label["name"].as_str()));
        let set: Vec<String> = set.map(str::to_lowercase).collect();
        let dropped: Vec<_> =
            labels.iter().filter(|it| !set.contains(&it.to_lowercase())).collect();
        if !dropped.is_empty() {
            let message = format!("the forge did not set the labels {}", listed(&dropped));
            warnings.push(Diagnostic::warning(message).fix(FIX));
        }
        Ok(None)
    }

    fn edit(&self, pull: &PullRequest, mut change: Value, body: &str) -> Result<PullRequest> {
        if self.is_gitlab() {
            change["description"] = self.harmless(body).into();
            return self.read(&self.put_merge_request(pull.number, &change)?);
        }
        change["body"] = body.into();
        self.read(&self.api.patch(&self.pull_url(pull.number), &change)?)
    }

    /// Sets GitHub's draft flag, which its REST API sets only on creation, and returns the refusal
    /// if there is one. On the other forges the title makes a draft.
    pub(super) fn set_draft(
        &self,
        pull: &PullRequest,
        is_draft: bool,
    ) -> Result<Option<Diagnostic>> {
        if self.address.dialect != Dialect::GitHub {
            return Ok(None);
        }
        let (mutation, note, fix) = match is_draft {
            true => (
                "convertPullRequestToDraft",
                "the pull request should be a draft and is not",
                "read its text before you merge it; drafts need a token and a plan that allow them",
            ),
            false => (
                "markPullRequestReadyForReview",
                "the pull request is still a draft",
                "mark it as ready by hand, or give the token write access to contents",
            ),
        };
        let query = format!(
            "mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        );
        let refusal = self.graphql(&query, json!({"id": pull.node_id}))?.refusal()?;
        Ok(refusal.map(|refusal| refusal.note(note).fix(fix)))
    }

    /// The title as the forge is to store it.
    pub(super) fn title(&self, content: Content) -> String {
        let prefix = match self.address.dialect {
            Dialect::Gitea if content.is_draft => GITEA_DRAFT,
            Dialect::GitLab if content.is_draft => gitlab::DRAFT_PREFIX,
            _ => "",
        };
        format!("{prefix}{}", content.title)
    }

    fn is_gitlab(&self) -> bool {
        self.address.dialect == Dialect::GitLab
    }

    fn pull_url(&self, number: u64) -> Url {
        match self.is_gitlab() {
            true => self.merge_request_url(number, &[]),
            false => self.address.repository(&["pulls", &number.to_string()]),
        }
    }

    /// Reads the pull request that a reply holds.
    pub(super) fn read(&self, reply: &Reply) -> Result<PullRequest> {
        match self.is_gitlab() {
            true => reply.json::<MergeRequest>().map(PullRequest::from),
            false => reply.json().map(|json| self.decode(json)),
        }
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
            auto_merge: AutoMerge::on_if(json.auto_merge.is_some_and(|it| it.is_object())),
            warnings: Vec::new(),
            head: json.head.sha,
            node_id: json.node_id,
        }
    }
}
