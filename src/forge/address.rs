//! Works out which API serves a repository.

use url::Url;

use crate::diagnostic::{Diagnostic, Result};
use crate::forge::settings::{ForgeKind, ForgeSettings};
use crate::git::GitUrl;
use crate::http::{join, secure_url};

/// A reader of environment variables, which tests replace.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Which API a forge speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    GitHub,
    Gitea,
}

/// A repository, and the root of the API that serves it.
#[derive(Debug)]
pub struct Address {
    pub dialect: Dialect,
    pub api: Url,
    pub owner: String,
    pub name: String,
}

impl Address {
    /// Finds the API from the settings, the CI run or the host. As a last resort, `answers` asks
    /// the server whether it has a route.
    pub fn find(
        settings: &ForgeSettings,
        repository_url: &str,
        variable: Variables,
        answers: &dyn Fn(&Url) -> bool,
    ) -> Result<Self> {
        let remote = Site::of(repository_url);
        let run = Site::of_run(variable);
        // A remote that is a mirror or a local path says nothing about where the run's forge is.
        let site = match (remote, run) {
            (Some(remote), Some(run))
                if settings.api_url.is_none() && !remote.is_known(variable) =>
            {
                run
            }
            (Some(site), _) | (None, Some(site)) => site,
            (None, None) => {
                let message = format!("`{repository_url}` does not name a repository on a forge");
                return Err(Diagnostic::error(message).fix(
                    "point the remote `origin` at a URL such as https://github.com/OWNER/NAME",
                ));
            }
        };
        let stated = settings.kind.map(|kind| match kind {
            ForgeKind::GitHub => Dialect::GitHub,
            ForgeKind::Gitea | ForgeKind::Forgejo => Dialect::Gitea,
        });
        let api = settings
            .api_url
            .clone()
            .or_else(|| variable("GITHUB_API_URL").filter(|_| site.is_run(variable)))
            .or_else(|| site.well_known());
        let api = match (api, stated) {
            (Some(api), _) => secure_url(&api)?,
            (None, Some(dialect)) => secure_url(&site.api(dialect))?,
            (None, None) => site.probe(answers)?,
        };
        let is_gitea = api.path().trim_end_matches('/').ends_with("/api/v1");
        let dialect = stated.unwrap_or(if is_gitea { Dialect::Gitea } else { Dialect::GitHub });
        Ok(Self { dialect, api, owner: site.owner, name: site.name })
    }

    /// A route below the API's root.
    pub fn url(&self, segments: &[&str]) -> Url {
        join(self.api.clone(), segments.iter().copied())
    }

    /// A route below this repository.
    pub fn repository(&self, segments: &[&str]) -> Url {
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

/// A repository as a browser would reach it.
struct Site {
    /// The forge's URL, with no slash at the end. It has a path when the forge is served below one.
    root: String,
    host: String,
    owner: String,
    name: String,
}

impl Site {
    fn of(remote: &str) -> Option<Self> {
        let url = GitUrl::new(remote);
        let (host, address) = (url.host()?, url.address());
        let host = if host == "ssh.github.com" { "github.com".to_owned() } else { host };
        let (rest, name) = address.trim_end_matches('/').rsplit_once('/')?;
        let (root, owner) = rest.rsplit_once('/')?;
        // An SSH port or path is not the web's.
        let root =
            url.web_scheme().map_or(format!("https://{host}"), |web| format!("{web}://{root}"));
        let name = name.strip_suffix(".git").unwrap_or(name).to_owned();
        Some(Self { root, host, owner: owner.to_owned(), name })
    }

    fn of_run(variable: Variables) -> Option<Self> {
        Self::of(&format!("{}/{}", run_server(variable), variable("GITHUB_REPOSITORY")?))
    }

    fn is_run(&self, variable: Variables) -> bool {
        Url::parse(&run_server(variable)).is_ok_and(|url| url.host_str() == Some(&self.host))
    }

    fn is_known(&self, variable: Variables) -> bool {
        self.well_known().is_some() || self.is_run(variable)
    }

    fn well_known(&self) -> Option<String> {
        match self.host.as_str() {
            "codeberg.org" | "gitea.com" => Some(self.api(Dialect::Gitea)),
            host if host == "github.com" || host.ends_with(".ghe.com") => {
                Some(format!("https://api.{host}"))
            }
            _ => None,
        }
    }

    fn api(&self, dialect: Dialect) -> String {
        match dialect {
            Dialect::GitHub => format!("{}/api/v3", self.root),
            Dialect::Gitea => format!("{}/api/v1", self.root),
        }
    }

    fn probe(&self, answers: &dyn Fn(&Url) -> bool) -> Result<Url> {
        for (dialect, route) in [(Dialect::Gitea, "version"), (Dialect::GitHub, "meta")] {
            let api = self.api(dialect);
            if answers(&secure_url(&format!("{api}/{route}"))?) {
                return secure_url(&api);
            }
        }
        Err(Diagnostic::error(format!("cannot tell which forge serves {}", self.root))
            .note("pull requests work on GitHub, GitHub Enterprise, Gitea and Forgejo")
            .fix("set `forge.kind`, and `forge.apiUrl` if the API is at another address"))
    }
}

fn run_server(variable: Variables) -> String {
    let server = variable("GITHUB_SERVER_URL");
    server.as_deref().unwrap_or("https://github.com").trim_end_matches('/').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(remote: &str, variables: &[(&str, &str)], route: &str) -> Result<Address> {
        let variable = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
        };
        Address::find(&ForgeSettings::default(), remote, &variable, &|url| url.path() == route)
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
        let gitea = find("https://a.test/git/o/r", &[], "/git/api/v1/version").unwrap();
        assert_eq!(gitea.dialect, Dialect::Gitea);
        assert_eq!(gitea.repository(&[]).as_str(), "https://a.test/git/api/v1/repos/o/r");
        let enterprise = find("ssh://git@a.test:2222/o/r", &[], "/api/v3/meta").unwrap();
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
    fn the_token_is_for_the_forges_own_git_server() {
        let address = find("https://github.com/o/r", &[], "").unwrap();
        let hosts = |url: &str| address.hosts(&url.parse().unwrap());
        assert!(hosts("https://github.com/o/r"));
        assert!(!hosts("http://github.com/o/r") && !hosts("https://a.test/o/r"));
    }
}
