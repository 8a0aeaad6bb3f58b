//! Works out which API serves a repository.

use url::Url;

use crate::diagnostic::{Diagnostic, Result};
use crate::forge::settings::{ForgeKind, ForgeSettings};
use crate::forge::site::Site;
use crate::http::{join, secure_url};

/// A reader of environment variables, which tests replace.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Asks a server whether an API of this dialect has its root at the URL.
pub type Probe<'a> = &'a dyn Fn(Dialect, &Url) -> Result<bool>;

/// Which API a forge speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    GitHub,
    Gitea,
    GitLab,
}

/// A repository, and the root of the API that serves it.
#[derive(Debug)]
pub struct Address {
    pub dialect: Dialect,
    pub api: Url,
    /// The account, or on GitLab the path of groups.
    pub owner: String,
    pub name: String,
}

impl Address {
    /// Finds the API from the settings, the CI run or the host. As a last resort, `answers` asks
    /// the server.
    pub fn find(
        settings: &ForgeSettings,
        repository_url: &str,
        variable: Variables,
        answers: Probe,
    ) -> Result<Self> {
        let site = Site::choose(repository_url, settings.api_url.is_some(), variable);
        let site = site.ok_or_else(|| {
            Diagnostic::error(format!("`{repository_url}` does not name a repository on a forge"))
                .fix("point the remote `origin` at a URL such as https://github.com/OWNER/NAME")
        })?;
        let stated = settings.kind.map(|kind| match kind {
            ForgeKind::GitHub => Dialect::GitHub,
            ForgeKind::Gitea | ForgeKind::Forgejo => Dialect::Gitea,
            ForgeKind::GitLab => Dialect::GitLab,
        });
        let api = match (settings.api_url.clone().or_else(|| site.known_api(variable)), stated) {
            (Some(api), _) => secure_url(&api)?,
            (None, Some(dialect)) => secure_url(&site.api(dialect))?,
            (None, None) => probe(&site, answers)?,
        };
        let dialect = stated.unwrap_or(match api.path().trim_end_matches('/') {
            path if path.ends_with("/api/v1") => Dialect::Gitea,
            path if path.ends_with("/api/v4") => Dialect::GitLab,
            _ => Dialect::GitHub,
        });
        Ok(Self { dialect, owner: site.owner(dialect, &api), api, name: site.name })
    }

    /// A route below the API's root.
    pub fn url(&self, segments: &[&str]) -> Url {
        join(self.api.clone(), segments.iter().copied())
    }

    /// A route below this repository. GitLab takes a project's whole path as one segment.
    pub fn repository(&self, segments: &[&str]) -> Url {
        if self.dialect == Dialect::GitLab {
            let project = format!("{}/{}", self.owner, self.name);
            return self.url(&[&["projects", &project], segments].concat());
        }
        self.url(&[&["repos", &self.owner, &self.name], segments].concat())
    }

    /// The GraphQL endpoint. GitHub Enterprise Server keeps it beside `/api/v3`, not below.
    pub fn graphql(&self) -> Url {
        let mut url = self.url(&["graphql"]);
        url.set_path(&url.path().replace("/api/v3/", "/api/"));
        url
    }

    /// Whether the forge's token may be sent to the git server at `url`.
    pub fn hosts(&self, url: &Url) -> bool {
        let api_host = self.api.host_str().unwrap_or_default();
        let hosts = [Some(api_host), api_host.strip_prefix("api.")];
        url.scheme() == self.api.scheme()
            && url.port() == self.api.port()
            && url.host_str().is_some_and(|host| hosts.contains(&Some(host)))
    }
}

fn probe(site: &Site, answers: Probe) -> Result<Url> {
    let mut failure = None;
    for (dialect, api) in site.possible_apis() {
        let api = secure_url(&api)?;
        match answers(dialect, &api) {
            Ok(true) => return Ok(api),
            Ok(false) => {}
            Err(error) => failure = Some(error),
        }
    }
    // A proxy or a certificate that is in the way is the thing to fix.
    Err(failure.unwrap_or_else(|| {
        Diagnostic::error(format!("cannot tell which forge serves {}", site.root()))
            .note("pull requests work on GitHub, GitHub Enterprise, GitLab, Gitea and Forgejo")
            .fix("set `forge.kind`, and `forge.apiUrl` if the API is at another address")
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(remote: &str, variables: &[(&str, &str)], route: &str) -> Result<Address> {
        let variable = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
        };
        Address::find(&ForgeSettings::default(), remote, &variable, &|_, api| {
            Ok(api.path() == route)
        })
    }

    #[test]
    fn knows_github_in_every_spelling() {
        for remote in [
            "https://x:secret@github.com/o/r.git",
            "git@github.com:o/r.git",
            "ssh://git@ssh.github.com:443/o/r/",
        ] {
            let address = find(remote, &[], "").unwrap();
            assert_eq!(address.repository(&[]).as_str(), "https://api.github.com/repos/o/r");
        }
    }

    #[test]
    fn asks_an_unknown_host_what_it_is() {
        let gitea = find("https://a.test/git/o/r", &[], "/git/api/v1").unwrap();
        assert_eq!(gitea.dialect, Dialect::Gitea);
        assert_eq!(gitea.repository(&[]).as_str(), "https://a.test/git/api/v1/repos/o/r");
        let enterprise = find("ssh://git@a.test:2222/o/r", &[], "/api/v3").unwrap();
        assert_eq!(enterprise.graphql().as_str(), "https://a.test/api/graphql");
        assert!(find("https://a.test/o/r", &[], "").is_err());
    }

    #[test]
    fn a_run_names_the_api_but_a_checkout_of_another_repository_keeps_its_name() {
        let run = [
            ("GITHUB_SERVER_URL", "https://a.test"),
            ("GITHUB_API_URL", "https://a.test/api/v3"),
            ("GITHUB_REPOSITORY", "ci/run"),
        ];
        let route = |remote| find(remote, &run, "").unwrap().repository(&[]).to_string();
        assert_eq!(route("https://a.test/o/r"), "https://a.test/api/v3/repos/o/r");
        assert_eq!(route("/srv/mirror.git"), "https://a.test/api/v3/repos/ci/run");
        assert_eq!(route("https://github.com/o/r"), "https://api.github.com/repos/o/r");
    }

    #[test]
    fn a_gitlab_project_is_its_whole_path_below_the_server() {
        for (remote, api, root) in [
            ("https://gitlab.com/a/b/c.git", "", "https://gitlab.com"),
            ("ssh://git@altssh.gitlab.com:443/a/b/c", "", "https://gitlab.com"),
            ("git@a.test:a/b/c.git", "/api/v4", "https://a.test"),
            ("https://a.test:8443/lab/a/b/c", "/lab/api/v4", "https://a.test:8443/lab"),
        ] {
            let route = find(remote, &[], api).unwrap().repository(&[]);
            assert_eq!(route.as_str(), format!("{root}/api/v4/projects/a%2Fb%2Fc"));
        }
    }

    #[test]
    fn a_gitlab_job_names_its_own_project_and_no_other_forge() {
        let run = [("CI_SERVER_URL", "https://a.test/lab"), ("CI_PROJECT_PATH", "a/b/c")];
        let route = |remote| find(remote, &run, "/api/v1").unwrap().repository(&[]).to_string();
        for remote in ["", "https://ci:secret@a.test/lab/a/b/c.git", "http://inner/lab/a/b/c.git"] {
            assert_eq!(route(remote), "https://a.test/lab/api/v4/projects/a%2Fb%2Fc");
        }
        assert_eq!(route("git@a.test:lab/r"), "https://a.test/lab/api/v4/projects/lab%2Fr");
        assert_eq!(route("https://b.test/o/r"), "https://b.test/api/v1/repos/o/r");
    }

    #[test]
    fn the_token_is_for_the_forges_own_git_server() {
        let address = find("https://github.com/o/r", &[], "").unwrap();
        let hosts = |url: &str| address.hosts(&url.parse().unwrap());
        assert!(hosts("https://github.com/o/r"));
        assert!(!hosts("http://github.com/o/r") && !hosts("https://a.test/o/r"));
    }
}
