//! What a remote's URL and a CI run's variables say about where a repository is.

use url::Url;

use super::address::{Dialect, Variables};
use crate::git::GitUrl;

/// A repository as a browser would reach it.
pub struct Site {
    /// The scheme, host and port of the forge's web server.
    origin: String,
    host: String,
    /// The segments before the name: any path that the forge is served below, then the owner, which
    /// on GitLab may be nested groups.
    folders: Vec<String>,
    /// Whether the address is the web server's. An SSH path does not tell what the forge is below.
    is_web: bool,
    pub name: String,
}

impl Site {
    /// Reads a remote's URL. `None` unless it has a host, an owner and a name.
    pub fn of(remote: &str) -> Option<Self> {
        let url = GitUrl::new(remote);
        let (host, address) = (url.host()?, url.address());
        let host = match host.as_str() {
            "ssh.github.com" => "github.com".to_owned(),
            "altssh.gitlab.com" => "gitlab.com".to_owned(),
            _ => host,
        };
        let (rest, name) = address.trim_end_matches('/').rsplit_once('/')?;
        let (authority, folders) = rest.split_once('/')?;
        // An SSH port is not the web's.
        let origin = match url.web_scheme() {
            Some(scheme) => format!("{scheme}://{authority}"),
            None => format!("https://{host}"),
        };
        let folders = folders.split('/').filter(|it| !it.is_empty()).map(str::to_owned).collect();
        let name = name.strip_suffix(".git").unwrap_or(name).to_owned();
        Some(Self { origin, host, folders, is_web: url.web_scheme().is_some(), name })
    }

    /// Chooses between the remote and the repository of the CI run. A remote that is a mirror or a
    /// local path says nothing about where the run's forge is.
    pub fn choose(remote: &str, is_api_stated: bool, variable: Variables) -> Option<Self> {
        let (actions, gitlab) = (Self::of_actions_run(variable), Self::of_gitlab_run(variable));
        let Some(remote) = Self::of(remote) else { return actions.or(gitlab) };
        if is_api_stated || remote.known_api(variable).is_some() || remote.is_actions_host(variable)
        {
            return Some(remote);
        }
        // A GitLab runner may clone from another host name, but keeps the project's path.
        let is_same_project = |run: &Self| run.folders == remote.folders && run.name == remote.name;
        actions.or(gitlab.filter(is_same_project)).or(Some(remote))
    }

    fn of_actions_run(variable: Variables) -> Option<Self> {
        Self::of(&format!("{}/{}", actions_server(variable), variable("GITHUB_REPOSITORY")?))
    }

    fn of_gitlab_run(variable: Variables) -> Option<Self> {
        let (server, path) = (variable("CI_SERVER_URL")?, variable("CI_PROJECT_PATH")?);
        Self::of(&format!("{}/{path}", server.trim_end_matches('/')))
    }

    fn is_at(&self, server: &str) -> bool {
        Url::parse(server).is_ok_and(|url| url.host_str() == Some(&self.host))
    }

    fn is_actions_host(&self, variable: Variables) -> bool {
        self.is_at(&actions_server(variable))
    }

    /// The API's root, if the CI run or the host's name tells it.
    pub fn known_api(&self, variable: Variables) -> Option<String> {
        if let Some(api) = variable("GITHUB_API_URL").filter(|_| self.is_actions_host(variable)) {
            return Some(api);
        }
        if let Some(server) = variable("CI_SERVER_URL").filter(|server| self.is_at(server)) {
            let usual = format!("{}/api/v4", server.trim_end_matches('/'));
            return variable("CI_API_V4_URL").or(Some(usual));
        }
        match self.host.as_str() {
            "codeberg.org" | "gitea.com" => Some(self.api(Dialect::Gitea)),
            "gitlab.com" => Some(self.api(Dialect::GitLab)),
            host if host == "github.com" || host.ends_with(".ghe.com") => {
                Some(format!("https://api.{host}"))
            }
            _ => None,
        }
    }

    /// Where a forge of this kind usually has its API.
    pub fn api(&self, dialect: Dialect) -> String {
        match dialect {
            Dialect::GitHub => format!("{}/api/v3", self.root()),
            Dialect::Gitea => format!("{}/api/v1", self.root()),
            Dialect::GitLab => format!("{}/api/v4", self.origin),
        }
    }

    /// Every place at which the API may be, in the order to ask. GitLab comes first, because it
    /// asks for a login at the others' routes as if it had them.
    pub fn possible_apis(&self) -> Vec<(Dialect, String)> {
        let mut apis = Vec::new();
        for depth in 0..=self.deepest_root() {
            apis.push((Dialect::GitLab, format!("{}/api/v4", self.below(depth))));
        }
        apis.extend([Dialect::Gitea, Dialect::GitHub].map(|dialect| (dialect, self.api(dialect))));
        apis
    }

    /// The forge's URL if the owner is one segment, with no slash at the end.
    pub fn root(&self) -> String {
        self.below(self.deepest_root())
    }

    fn deepest_root(&self) -> usize {
        if self.is_web { self.folders.len().saturating_sub(1) } else { 0 }
    }

    fn below(&self, depth: usize) -> String {
        let path: String = self.folders.iter().take(depth).map(|it| format!("/{it}")).collect();
        format!("{}{path}", self.origin)
    }

    /// The account, or on GitLab the whole path of groups, that holds the repository.
    pub fn owner(&self, dialect: Dialect, api: &Url) -> String {
        if dialect != Dialect::GitLab {
            return self.folders.last().cloned().unwrap_or_default();
        }
        let path = self.folders.join("/");
        let served_below = api.path().trim_matches('/').strip_suffix("api/v4");
        let groups = served_below.filter(|_| self.is_web).and_then(|it| path.strip_prefix(it));
        groups.unwrap_or(&path).to_owned()
    }
}

fn actions_server(variable: Variables) -> String {
    let server = variable("GITHUB_SERVER_URL");
    server.as_deref().unwrap_or("https://github.com").trim_end_matches('/').to_owned()
}
