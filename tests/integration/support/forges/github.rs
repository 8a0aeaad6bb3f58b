//! A stand-in for GitHub that remembers pull requests and comments, for `acme/platform`.
//!
//! Replies hold only the fields that stackbridge reads. `check_transcript.py` checks the exchanges
//! against GitHub's OpenAPI description.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::server::{parameter, record};
use super::{Server, reply};
use crate::support::Project;

/// Small, so that any list of three is paged.
const PAGE: usize = 2;
const APP_TOKEN: &str = "ghs_installation-token";

pub struct GitHub {
    server: Server,
    state: Arc<Mutex<State>>,
    _folder: tempfile::TempDir,
}

#[derive(Default)]
pub struct State {
    /// Number 1 comes first.
    pub pulls: Vec<Pull>,
    pub comments: Vec<Comment>,
    /// Every accepted write, as `METHOD path`.
    pub writes: Vec<String>,
    /// Refuse writes, as for a pull request from a fork.
    pub read_only: bool,
    /// Refuse drafts, as for a private repository on the free plan.
    pub no_drafts: bool,
    /// Whether branch protection requires a check on `main`.
    pub protects_main: bool,
    /// What the rulesets demand of `main`.
    pub rules: Vec<Value>,
    pub allows_auto_merge: bool,
    /// GraphQL calls that hold this word are refused inside a 200.
    pub refused_call: Option<&'static str>,
    faults: Vec<(String, Answer)>,
    /// Holds the branches.
    bare: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct Pull {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub closed: bool,
    pub from_fork: bool,
    pub labels: Vec<String>,
    /// The commit and the method that auto-merge is on for.
    pub auto_merge: Option<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub pull_request: u64,
    pub author: String,
    pub body: String,
}

struct Answer {
    status: u16,
    body: Value,
    header: Option<(&'static str, String)>,
}

impl GitHub {
    /// Like the token that Actions gives a job: it has no user.
    pub const DEFAULT_TOKEN: &str = "ghs_default-token";
    pub const DEFAULT_LOGIN: &str = "github-actions[bot]";
    /// Belongs to the user `robot`.
    pub const PERSONAL_TOKEN: &str = "ghp_personal-token";

    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let state = State { bare: folder.path().join("platform.git"), ..State::default() };
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        let server = Server::start(move |request| shared.lock().unwrap().serve(request));
        Self { server, state, _folder: folder }
    }

    /// Gives `project` the variables of an Actions job with the default token.
    pub fn job(&self, project: Project) -> Project {
        project
            .with_variable("GITHUB_ACTIONS", "true")
            .with_variable("GITHUB_SERVER_URL", self.server.url())
            .with_variable("GITHUB_API_URL", format!("{}/api/v3", self.server.url()))
            .with_variable("GITHUB_REPOSITORY", "acme/platform")
            .with_variable("GITHUB_TOKEN", Self::DEFAULT_TOKEN)
    }

    /// Like [`Self::job`], and makes `origin` lead to a repository here that holds `main`.
    pub fn host(&self, project: Project) -> Project {
        let bare = self.state().bare.display().to_string();
        project.git(&["init", "-q", "--bare", "-b", "main", &bare]);
        let origin = project.git(&["config", "remote.origin.url"]);
        project.git(&["config", "--global", &format!("url.file://{bare}.insteadOf"), &origin]);
        project.git(&["push", "-q", "origin", "HEAD:refs/heads/main"]);
        self.job(project)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn add_comment(&self, pull_request: u64, author: &str, body: &str) {
        let comment = Comment { pull_request, author: author.into(), body: body.into() };
        self.state().comments.push(comment);
    }

    /// Fails the next request whose `METHOD path` starts with `request`, such as `POST pulls`.
    pub fn fail_once(&self, request: &str, status: u16, message: &str) {
        self.state().faults.push((request.to_owned(), error(status, message)));
    }

    /// As if another run opened its pull requests just after this one had listed them.
    pub fn list_nothing_once(&self) {
        self.state().faults.push(("GET pulls".to_owned(), ok(json!([]))));
    }

    pub fn limit_rate_once(&self, request: &str) {
        let refusal = error(403, "You have exceeded a secondary rate limit.");
        let answer = Answer { header: Some(("retry-after", "0".into())), ..refusal };
        self.state().faults.push((request.to_owned(), answer));
    }
}

impl State {
    fn serve(&mut self, request: &Request) -> ResponseTemplate {
        let path = request.url.path().trim_start_matches("/api").trim_start_matches("/v3");
        let route = path.trim_start_matches("/repos/acme/platform").trim_start_matches('/');
        let line = format!("{} {route}", request.method);
        let sent: Value = request.body_json().unwrap_or_default();
        let is_write = request.method != "GET"
            && !route.starts_with("app/")
            && sent["query"].as_str().is_none_or(|query| query.starts_with("mutation"));
        let answer = match self.faults.iter().position(|(start, _)| line.starts_with(start)) {
            Some(at) => self.faults.remove(at).1,
            None if is_write && self.read_only => denied(),
            None => self.answer(request, route, &sent),
        };
        if is_write && answer.status < 300 && answer.body.get("errors").is_none() {
            self.writes.push(line);
        }
        record("GITHUB_TRANSCRIPT", request, path, answer.status, &answer.body);
        reply(answer.status, answer.body).append_headers(answer.header)
    }

    fn answer(&mut self, request: &Request, route: &str, sent: &Value) -> Answer {
        let header = request.headers.get("authorization").map(|value| value.to_str().unwrap());
        let token = header.unwrap_or_default().trim_start_matches("Bearer ");
        let is_jwt = token.split('.').count() == 3;
        let login = match (token, route) {
            (_, "installation") if is_jwt => return ok(json!({"id": 7, "app_slug": "bumper"})),
            (_, "app/installations/7/access_tokens") if is_jwt => {
                return created(json!({"token": APP_TOKEN, "expires_at": "2100-01-01T00:00:00Z"}));
            }
            (GitHub::DEFAULT_TOKEN, _) => GitHub::DEFAULT_LOGIN,
            (GitHub::PERSONAL_TOKEN, _) => "robot",
            (APP_TOKEN, _) => "bumper[bot]",
            _ => return error(401, "Bad credentials"),
        };
        let text = |key: &str| sent[key].as_str().map(str::to_owned);
        if text("body").is_some_and(|body| body.chars().count() > 65_536) {
            return invalid("Body is too long (maximum is 65536 characters)");
        }
        let index = |number: &str| number.parse::<usize>().unwrap() - 1;
        match (request.method.as_str(), &route.split('/').collect::<Vec<_>>()[..]) {
            ("GET", ["user"]) if login.ends_with("[bot]") => denied(),
            ("GET", ["user"]) => ok(json!({"login": login})),
            ("POST", ["graphql"]) => self.graphql(login, sent),
            ("GET", ["pulls"]) => self.list_pulls(request),
            ("GET", ["pulls", number]) => ok(self.pull(index(number))),
            ("GET", ["rules", "branches", "main"]) => ok(json!(self.rules)),
            ("GET", ["branches", "main"]) => {
                let contexts = Vec::from_iter(self.protects_main.then_some("ci"));
                let required =
                    json!({"enforcement_level": "everyone", "contexts": contexts, "checks": []});
                ok(json!({"protection": {"required_status_checks": required}}))
            }
            ("POST", ["pulls"]) => self.open_pull(sent),
            ("PATCH", ["pulls", number]) => {
                let pull = &mut self.pulls[index(number)];
                pull.title = text("title").unwrap_or(pull.title.clone());
                pull.body = text("body").unwrap_or(pull.body.clone());
                pull.closed = text("state").map_or(pull.closed, |state| state == "closed");
                ok(self.pull(index(number)))
            }
            ("POST", ["issues", number, "labels"]) => {
                let labels = &mut self.pulls[index(number)].labels;
                *labels = serde_json::from_value(sent["labels"].clone()).unwrap();
                ok(labels.iter().map(|name| json!({"name": name})).collect())
            }
            ("GET", ["issues", number, "comments"]) => {
                let is_on_it = |at: &usize| self.comments[*at].pull_request.to_string() == *number;
                page(request, (0..self.comments.len()).filter(is_on_it).map(|at| self.comment(at)))
            }
            ("POST", ["issues", number, "comments"]) => {
                let (pull_request, body) = (number.parse().unwrap(), text("body").unwrap());
                self.comments.push(Comment { pull_request, author: login.into(), body });
                created(self.comment(self.comments.len() - 1))
            }
            ("PATCH", ["issues", "comments", id]) => {
                self.comments[index(id)].body = text("body").unwrap();
                ok(self.comment(index(id)))
            }
            _ => error(404, "Not Found"),
        }
    }

    fn graphql(&mut self, login: &str, sent: &Value) -> Answer {
        let (query, variables) = (sent["query"].as_str().unwrap(), &sent["variables"]);
        let refuse = |message: &str| ok(json!({"data": null, "errors": [{"message": message}]}));
        let makes_draft = query.contains("convertPullRequestToDraft");
        if self.refused_call.is_some_and(|word| query.contains(word)) {
            return refuse("Resource not accessible by integration");
        } else if makes_draft && self.no_drafts {
            return refuse("Draft pull requests are not supported in this repository.");
        } else if query.contains("viewer") {
            return ok(json!({"data": {"viewer": {"login": login}}}));
        } else if query.contains("autoMergeAllowed") {
            return ok(json!({"data": {"repository": {
                "autoMergeAllowed": self.allows_auto_merge, "squashMergeAllowed": true,
                "rebaseMergeAllowed": false, "mergeCommitAllowed": true,
            }}}));
        }
        let text = |key: &str| variables[key].as_str().unwrap().to_owned();
        let at: usize = text("id").trim_start_matches("PR_").parse().unwrap();
        if query.contains("enablePullRequestAutoMerge") {
            if self.head(&self.pulls[at].branch) != Some(text("commit")) {
                return refuse("Head branch was modified.");
            }
            self.pulls[at].auto_merge = Some((text("commit"), text("method")));
        } else if query.contains("disablePullRequestAutoMerge") {
            self.pulls[at].auto_merge = None;
        } else {
            self.pulls[at].draft = makes_draft;
        }
        ok(json!({"data": {}}))
    }

    fn list_pulls(&self, request: &Request) -> Answer {
        let wanted = |at: &usize| {
            let pull = &self.pulls[*at];
            let fits = |key, value: &str| parameter(request, key).is_none_or(|it| it == value);
            fits("state", if pull.closed { "closed" } else { "open" })
                && fits("base", &pull.base)
                && fits("head", &label(pull))
        };
        page(request, (0..self.pulls.len()).rev().filter(wanted).map(|at| self.pull(at)))
    }

    fn open_pull(&mut self, sent: &Value) -> Answer {
        let [branch, base, title, body] =
            ["head", "base", "title", "body"].map(|key| sent[key].as_str().unwrap().to_owned());
        let draft = sent["draft"] == true;
        if self.pulls.iter().any(|pull| pull.branch == branch && !pull.closed && !pull.from_fork) {
            return invalid(&format!("A pull request already exists for acme:{branch}."));
        } else if self.head(&branch).is_none() {
            return invalid("head is invalid");
        } else if draft && self.no_drafts {
            return invalid("Draft pull requests are not supported in this repository.");
        }
        self.pulls.push(Pull { branch, base, title, body, draft, ..Pull::default() });
        created(self.pull(self.pulls.len() - 1))
    }

    fn head(&self, branch: &str) -> Option<String> {
        let hash = std::fs::read_to_string(self.bare.join("refs/heads").join(branch)).ok()?;
        Some(hash.trim().to_owned())
    }

    fn pull(&self, at: usize) -> Value {
        let pull = &self.pulls[at];
        let end = |label: String, branch: &str, id: u8| {
            let sha = self.head(branch).unwrap_or_default();
            json!({"label": label, "ref": branch, "sha": sha, "repo": {"id": id}})
        };
        json!({
            "number": at + 1, "node_id": format!("PR_{at}"), "title": pull.title,
            "html_url": format!("https://git.example.test/acme/platform/pull/{}", at + 1),
            "body": pull.body, "draft": pull.draft, "merged_at": null,
            "auto_merge": pull.auto_merge.as_ref().map(|(_, how)| json!({"merge_method": how.to_lowercase()})),
            "state": if pull.closed { "closed" } else { "open" },
            "head": end(label(pull), &pull.branch, if pull.from_fork { 2 } else { 1 }),
            "base": end(format!("acme:{}", pull.base), &pull.base, 1),
        })
    }

    fn comment(&self, at: usize) -> Value {
        let comment = &self.comments[at];
        json!({"id": at + 1, "body": comment.body, "user": {"login": comment.author}})
    }
}

fn label(pull: &Pull) -> String {
    format!("{}:{}", if pull.from_fork { "stranger" } else { "acme" }, pull.branch)
}

fn page(request: &Request, items: impl Iterator<Item = Value>) -> Answer {
    let number = parameter(request, "page").map_or(1, |number| number.parse().unwrap());
    let mut rest = items.skip((number - 1) * PAGE);
    let answer = ok(rest.by_ref().take(PAGE).collect());
    let others = request.url.query().unwrap().split("&page=").next().unwrap();
    let host = request.headers["host"].to_str().unwrap();
    let next = format!("http://{host}{}?{others}&page={}", request.url.path(), number + 1);
    Answer { header: rest.next().map(|_| ("link", format!("<{next}>; rel=\"next\""))), ..answer }
}

fn ok(body: Value) -> Answer {
    Answer { status: 200, body, header: None }
}

fn created(body: Value) -> Answer {
    Answer { status: 201, ..ok(body) }
}

fn error(status: u16, message: &str) -> Answer {
    Answer { status, ..ok(json!({"message": message, "documentation_url": "https://docs.test"})) }
}

fn denied() -> Answer {
    error(403, "Resource not accessible by integration")
}

fn invalid(reason: &str) -> Answer {
    let mut answer = error(422, "Validation Failed");
    answer.body["errors"] =
        json!([{"resource": "PullRequest", "code": "custom", "message": reason}]);
    answer
}
