//! A real Gitea, with the user `bot` and the repository `bot/platform`.

use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Outcome, Project, program};

const NOBODY: u32 = 65_534;

pub struct Gitea {
    /// `127.0.0.1:PORT`
    pub host: String,
    pub token: String,
    process: Child,
    _folder: tempfile::TempDir,
}

impl Gitea {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (home, port) = (folder.path(), free_port());
        let settings = format!(
            "[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL=http://127.0.0.1:{port}/\n\
             OFFLINE_MODE=true\nDISABLE_SSH=true\n[database]\nDB_TYPE=sqlite3\n\
             [security]\nINSTALL_LOCK=true\n[cron.update_checker]\nENABLED=false\n"
        );
        std::fs::write(home.join("app.ini"), settings).unwrap();
        // Gitea refuses to run as root.
        if home.metadata().unwrap().uid() == 0 {
            for path in [home, &home.join("app.ini")] {
                std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        let process = command(home, "web").stdout(Stdio::null()).spawn().unwrap();
        let (home, host) = (home.to_owned(), format!("127.0.0.1:{port}"));
        let mut gitea = Self { host, token: String::new(), process, _folder: folder };
        wait_until("Gitea is healthy", || {
            assert_eq!(gitea.process.try_wait().unwrap(), None, "Gitea stopped");
            let health = gitea.request("GET", "api/healthz").send();
            health.is_ok_and(|reply| reply.status().is_success())
        });
        let user = "admin user create --admin --username bot --random-password --email bot@example.test \
                    --must-change-password=false";
        Outcome::of(&mut command(&home, user)).ok();
        let token = "admin user generate-access-token -u bot --scopes all --raw";
        gitea.token = Outcome::of(&mut command(&home, token)).ok().stdout.trim().to_owned();
        let repository = json!({"name": "platform", "default_branch": "main", "private": true});
        gitea.send(gitea.request("POST", "api/v1/user/repos").json(&repository));
        gitea
    }

    /// Makes `bot/platform` the project's `origin`, pushes `main`, and gives stackbridge the token.
    /// Git gets no credentials of its own: use [`Self::git`] to reach the repository.
    pub fn host(&self, project: Project) -> Project {
        let url = format!("http://{}/bot/platform.git", self.host);
        project.git(&["remote", "set-url", "origin", &url]);
        self.git(&project, &["push", "-q", "origin", "HEAD:refs/heads/main"]);
        // Gitea learns of a first push a moment later, and until then denies pull requests.
        wait_until("the push is noticed", || self.api("GET", "", None)["empty"] == false);
        project.with_variable("STACKBRIDGE_TOKEN", &self.token)
    }

    #[track_caller]
    pub fn git(&self, project: &Project, args: &[&str]) -> String {
        let mut git = project.command("git");
        git.env("HEADER", format!("Authorization: token {}", self.token));
        git.arg("--config-env=http.extraHeader=HEADER").args(args);
        Outcome::of(&mut git).ok().stdout.trim().to_owned()
    }

    /// Calls a route below the repository, such as `/pulls?state=all`, which must succeed.
    #[track_caller]
    pub fn api(&self, method: &str, route: &str, body: Option<Value>) -> Value {
        let request = self.request(method, &format!("api/v1/repos/bot/platform{route}"));
        let text = self.send(request.json(&body));
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// Squashes a pull request, once Gitea has worked out that it can.
    pub fn merge(&self, number: u64) {
        let route = format!("api/v1/repos/bot/platform/pulls/{number}/merge");
        wait_until("the pull request is merged", || {
            let request = self.request("POST", &route).basic_auth("bot", Some(&self.token));
            request.json(&json!({"Do": "squash"})).send().unwrap().status().is_success()
        });
    }

    /// Protects `main`, so that a pull request needs the status `check`. Pushes stay allowed.
    pub fn require_check(&self, check: &str) {
        let rule = json!({
            "rule_name": "main", "enable_push": true,
            "enable_status_check": true, "status_check_contexts": [check],
        });
        self.api("POST", "/branch_protections", Some(rule));
    }

    /// Gives a pull request's last commit a status, such as `pending` or `success`.
    pub fn post_status(&self, number: u64, check: &str, state: &str) {
        let pull = || self.api("GET", &format!("/pulls/{number}"), None);
        // A status that comes while Gitea looks for conflicts starts no merge.
        wait_until("the pull request is checked", || {
            let pull = pull();
            pull["mergeable"] == true || pull["draft"] == true
        });
        let route = format!("/statuses/{}", pull()["head"]["sha"].as_str().unwrap());
        self.api("POST", &route, Some(json!({"context": check, "state": state})));
    }

    pub fn is_merged(&self, number: u64) -> bool {
        self.api("GET", &format!("/pulls/{number}"), None)["merged"] == true
    }

    /// Waits for a merge that Gitea does by itself, a moment after the last check has passed.
    pub fn wait_until_merged(&self, number: u64) {
        wait_until("the pull request merges by itself", || self.is_merged(number));
    }

    /// Gitea deletes a merged branch a moment later. A push that meets that loses its lease.
    pub fn wait_until_only_main_is_left(&self) {
        let branches = || self.api("GET", "/branches", None).as_array().unwrap().len();
        wait_until("the merged branch is deleted", || branches() == 1);
    }

    pub fn request(&self, method: &str, path: &str) -> reqwest::blocking::RequestBuilder {
        let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        client.request(method.parse().unwrap(), format!("http://{}/{path}", self.host))
    }

    /// Sends `request` as `bot`. It must succeed.
    #[track_caller]
    pub fn send(&self, request: reqwest::blocking::RequestBuilder) -> String {
        let reply = request.basic_auth("bot", Some(&self.token)).send().unwrap();
        let (status, text) = (reply.status(), reply.text().unwrap());
        assert!(status.is_success(), "{status}: {text}");
        text
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn command(home: &Path, line: &str) -> Command {
    let mut command = Command::new(program("gitea"));
    command.arg("-w").arg(home).arg("-c").arg(home.join("app.ini")).args(line.split_whitespace());
    command.current_dir(home).env_clear().env("HOME", home);
    command.env("PATH", std::env::var_os("PATH").unwrap());
    if home.metadata().unwrap().uid() == NOBODY {
        command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
    }
    command
}

/// Below the ephemeral range, where no outgoing connection can take it before Gitea does.
fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || std::process::id().wrapping_mul(16) + TRIED.fetch_add(1, Ordering::Relaxed);
    let mut ports = std::iter::repeat_with(|| (20_000 + next() % 10_000) as u16);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    for _ in 0..1200 {
        if is_done() {
            return;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    panic!("gave up waiting until {what}");
}
