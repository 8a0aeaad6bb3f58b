//! A stand-in for GitLab that remembers merge requests and notes, for `acme/infra/platform`.
//!
//! Replies hold only the fields that stackbridge reads. `check_transcript.py` checks the exchanges
//! against GitLab's OpenAPI description. Like GitLab, it runs quick actions, and merges at once when
//! asked for auto-merge with no pipeline to wait for.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::server::{parameter, record};
use super::{Server, reply};
use crate::support::Project;

/// Small, so that any list of three is paged.
const PAGE: usize = 2;
const PROJECT: &str = "/api/v4/projects/acme%2Finfra%2Fplatform";
/// The commit that a merged results pipeline runs on.
const MERGE_RESULT: &str = "00000000000000000000000000000000000000aa";

type Answer = (u16, Value);

pub struct GitLab {
    pub server: Server,
    state: Arc<Mutex<State>>,
    _folder: tempfile::TempDir,
}

#[derive(Default)]
pub struct State {
    /// Number 1 comes first.
    pub requests: Vec<MergeRequest>,
    /// Each note's author and text.
    pub notes: Vec<(String, String)>,
    /// Every accepted write, as `METHOD path`.
    pub writes: Vec<String>,
    /// The lines of descriptions and notes that were taken for commands.
    pub quick_actions: Vec<String>,
    pub pipelines_must_succeed: bool,
    /// The status of every merge request's pipeline, if they have one.
    pub pipeline: Option<&'static str>,
    pub tests_merged_results: bool,
    /// Answer a call to cancel auto-merge with a success, and leave it on.
    pub ignores_cancelling: bool,
    /// Refuse writes, as for a token with only `read_api`.
    pub read_only: bool,
    /// Holds the branches.
    bare: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct MergeRequest {
    pub branch: String,
    pub title: String,
    pub description: String,
    pub state: &'static str,
    pub from_fork: bool,
    pub labels: Vec<String>,
    /// The commit that auto-merge is set for.
    pub auto_merge: Option<String>,
}

impl GitLab {
    /// Belongs to the user `robot`.
    pub const TOKEN: &str = "glpat-project-token";

    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let state = State { bare: folder.path().join("platform.git"), ..State::default() };
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        let server = Server::start(move |request| shared.lock().unwrap().serve(request));
        Self { server, state, _folder: folder }
    }

    /// Gives `project` the variables of a CI job with GITLAB_TOKEN, and makes `origin` a repository
    /// here that holds `main`.
    pub fn host(&self, project: Project) -> Project {
        let bare = self.state().bare.display().to_string();
        project.git(&["init", "-q", "--bare", "-b", "main", &bare]);
        let origin = project.git(&["config", "remote.origin.url"]);
        project.git(&["config", "--global", &format!("url.file://{bare}.insteadOf"), &origin]);
        project.git(&["remote", "set-url", "origin", &bare]);
        project.git(&["push", "-q", "origin", "HEAD:refs/heads/main"]);
        project
            .with_variable("CI_SERVER_URL", self.server.url())
            .with_variable("CI_API_V4_URL", format!("{}/api/v4", self.server.url()))
            .with_variable("CI_PROJECT_PATH", "acme/infra/platform")
            .with_variable("CI_JOB_TOKEN", "job-token")
            .with_variable("GITLAB_TOKEN", Self::TOKEN)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn serve(&mut self, request: &Request) -> ResponseTemplate {
        let path = request.url.path();
        if !path.starts_with("/api/v4/") {
            return ResponseTemplate::new(403).set_body_string("Git is not served here.");
        }
        let sent: Value = request.body_json().unwrap_or_default();
        let route = path.strip_prefix(PROJECT).map_or(path, |it| it.trim_start_matches('/'));
        let login = request.headers.get("authorization").map(|value| value.to_str().unwrap());
        let is_write = request.method != "GET";
        let (status, mut body) = if login != Some(&format!("Bearer {}", GitLab::TOKEN)) {
            error(401, "401 Unauthorized")
        } else if is_write && self.read_only {
            (403, json!({"error": "insufficient_scope"}))
        } else {
            self.answer(request, route, &sent)
        };
        if is_write && status < 300 {
            self.writes.push(format!("{} {route}", request.method));
        }
        let next = keep_one_page(request, &mut body);
        record("GITLAB_TRANSCRIPT", request, path, status, &body);
        reply(status, body).insert_header("x-next-page", next)
    }

    fn answer(&mut self, request: &Request, route: &str, sent: &Value) -> Answer {
        let index = |number: &str| number.parse::<usize>().unwrap() - 1;
        match (request.method.as_str(), &route.split('/').collect::<Vec<_>>()[..]) {
            ("GET", ["", "api", "v4", "user"]) => (200, json!({"username": "robot"})),
            ("GET", [""]) => {
                let required = self.pipelines_must_succeed;
                let squash = "default_on";
                (
                    200,
                    json!({"only_allow_merge_if_pipeline_succeeds": required, "squash_option": squash}),
                )
            }
            ("GET", ["repository", "commits", MERGE_RESULT]) => (
                200,
                json!({"parent_ids": [self.head("main"), self.head(&self.requests[0].branch)]}),
            ),
            ("GET", ["merge_requests"]) => self.list(request),
            ("POST", ["merge_requests"]) => self.open(sent),
            ("GET", ["merge_requests", number]) => (200, self.in_full(index(number))),
            ("PUT", ["merge_requests", number]) => self.edit(index(number), sent),
            ("PUT", ["merge_requests", number, "merge"]) => self.merge(index(number), sent),
            ("POST", ["merge_requests", number, "cancel_merge_when_pipeline_succeeds"]) => {
                if !self.ignores_cancelling {
                    self.requests[index(number)].auto_merge = None;
                }
                (201, self.in_full(index(number)))
            }
            ("GET", ["merge_requests", _, "notes"]) => {
                (200, (0..self.notes.len()).rev().map(|at| self.note(at)).collect())
            }
            ("POST", ["merge_requests", _, "notes"]) => {
                let body = self.interpret(&sent["body"]);
                self.notes.push(("robot".into(), body));
                (201, self.note(self.notes.len() - 1))
            }
            ("PUT", ["merge_requests", _, "notes", id]) => {
                self.notes[index(id)].1 = self.interpret(&sent["body"]);
                (200, self.note(index(id)))
            }
            _ => error(404, "404 Not Found"),
        }
    }

    /// Takes the quick actions out of a text, wherever they are, and returns the rest.
    fn interpret(&mut self, text: &Value) -> String {
        let text = text.as_str().unwrap().replace('\r', "");
        assert!(text.len() <= 1_000_000);
        let (commands, rest): (Vec<_>, Vec<_>) = text.lines().partition(|it| it.starts_with('/'));
        self.quick_actions.extend(commands.into_iter().map(str::to_owned));
        rest.join("\n").trim_end().to_owned()
    }

    fn list(&self, request: &Request) -> Answer {
        let wanted = |at: &usize| {
            let MergeRequest { state, branch, .. } = &self.requests[*at];
            parameter(request, "state").is_none_or(|it| it == "all" || it == *state)
                && parameter(request, "source_branch").is_none_or(|it| it == *branch)
        };
        (200, (0..self.requests.len()).rev().filter(wanted).map(|at| self.in_brief(at)).collect())
    }

    fn open(&mut self, sent: &Value) -> Answer {
        let branch = sent["source_branch"].as_str().unwrap().to_owned();
        let is_same =
            |it: &MergeRequest| it.branch == branch && it.state == "opened" && !it.from_fork;
        if self.requests.iter().any(is_same) {
            let reason = "Another open merge request already exists for this source branch: !1";
            return (409, json!({"message": [reason]}));
        }
        self.requests.push(MergeRequest { branch, state: "opened", ..MergeRequest::default() });
        (201, self.edit(self.requests.len() - 1, sent).1)
    }

    fn edit(&mut self, at: usize, sent: &Value) -> Answer {
        if let Some(text) = sent.get("description") {
            self.requests[at].description = self.interpret(text);
        }
        let request = &mut self.requests[at];
        if let Some(title) = sent["title"].as_str() {
            assert!(title.chars().count() <= 255);
            request.title = title.to_owned();
        }
        if sent["state_event"] == "close" {
            request.state = "closed";
        }
        let labels = sent["add_labels"].as_array().into_iter().flatten();
        request.labels.extend(labels.map(|label| label.as_str().unwrap().to_owned()));
        (200, self.in_full(at))
    }

    fn merge(&mut self, at: usize, sent: &Value) -> Answer {
        let head = self.head(&self.requests[at].branch);
        if sent["sha"] != head {
            return error(409, "SHA does not match HEAD of source branch");
        }
        match self.pipeline {
            Some("running") if sent["auto_merge"] == true => {
                self.requests[at].auto_merge = Some(head)
            }
            Some("failed") => return error(405, "405 Method Not Allowed"),
            _ => self.requests[at].state = "merged",
        }
        (200, self.in_full(at))
    }

    fn head(&self, branch: &str) -> String {
        let hash = std::fs::read_to_string(self.bare.join("refs/heads").join(branch));
        hash.unwrap_or_default().trim().to_owned()
    }

    fn in_brief(&self, at: usize) -> Value {
        let request = &self.requests[at];
        json!({
            "iid": at + 1, "title": request.title, "description": request.description,
            "web_url": format!("https://git.example.test/acme/infra/platform/-/merge_requests/{}", at + 1),
            "state": request.state, "draft": request.title.starts_with("Draft:"),
            "source_branch": request.branch, "target_branch": "main",
            "source_project_id": if request.from_fork { 2 } else { 1 }, "target_project_id": 1,
            "sha": self.head(&request.branch), "labels": request.labels,
            "merge_when_pipeline_succeeds": request.auto_merge.is_some(),
            "detailed_merge_status": "ci_still_running",
        })
    }

    fn in_full(&self, at: usize) -> Value {
        let mut json = self.in_brief(at);
        let (sha, reference) = match self.tests_merged_results {
            true => (json!(MERGE_RESULT), format!("refs/merge-requests/{}/merge", at + 1)),
            false => (json["sha"].clone(), format!("refs/merge-requests/{}/head", at + 1)),
        };
        if let Some(status) = self.pipeline {
            json["head_pipeline"] = json!({"sha": sha, "ref": reference, "status": status});
        }
        json
    }

    fn note(&self, at: usize) -> Value {
        let (author, body) = &self.notes[at];
        json!({"id": at + 1, "body": body, "author": {"username": author}})
    }
}

/// Cuts a list down to the page that was asked for, and returns the next one's number, or nothing.
fn keep_one_page(request: &Request, body: &mut Value) -> String {
    let Some(items) = body.as_array_mut() else { return String::new() };
    let number: usize = parameter(request, "page").map_or(1, |number| number.parse().unwrap());
    let has_more = items.len() > number * PAGE;
    *items = items.drain(..).skip((number - 1) * PAGE).take(PAGE).collect();
    if has_more { (number + 1).to_string() } else { String::new() }
}

fn error(status: u16, message: &str) -> Answer {
    (status, json!({"message": message}))
}
