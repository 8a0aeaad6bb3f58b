//! Places that list versions.

use std::collections::BTreeSet;

use super::ImageName;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Catalog {
    /// The tags of the repository at this URL.
    Git(String),
    Oci(ImageName),
    Helm {
        repository: String,
        chart: String,
    },
    /// `owner/name` on github.com.
    GitHubReleases(String),
}

#[derive(Debug, Default)]
pub struct Listing {
    pub versions: Vec<String>,
    /// Versions that their publisher calls pre-releases, whatever they look like.
    pub unstable: BTreeSet<String>,
    /// A git repository's branches, which can look like versions.
    pub branches: BTreeSet<String>,
}

impl Listing {
    pub fn of(versions: Vec<String>) -> Self {
        Self { versions, ..Self::default() }
    }
}

/// What the publisher wrote about a release. Not to be trusted as Markdown.
pub struct Notes(pub String);

impl Catalog {
    /// A chart in a Helm repository or, with `oci://`, in a registry.
    pub fn chart(repository: &str, chart: &str) -> Option<Self> {
        let repository = repository.trim_end_matches('/');
        match repository.strip_prefix("oci://") {
            Some(path) => ImageName::parse(&format!("{path}/{chart}")).map(Self::Oci),
            None => Some(Self::Helm { repository: repository.into(), chart: chart.into() }),
        }
    }

    /// The same for every spelling of the address, and free of credentials.
    pub fn name(&self) -> String {
        match self {
            Self::Git(url) => address(url).trim_end_matches('/').trim_end_matches(".git").into(),
            Self::Oci(image) => image.to_string(),
            Self::Helm { repository, chart } => format!("{}/{chart}", address(repository)),
            Self::GitHubReleases(repository) => format!("github.com/{repository}"),
        }
    }

    pub fn github_repository(&self) -> Option<String> {
        let name = self.name();
        let repository = name.strip_prefix("github.com/").filter(|it| it.split('/').count() == 2);
        repository.filter(|_| !matches!(self, Self::Helm { .. })).map(str::to_owned)
    }

    /// The page that compares two tags. GitHub, Gitea and GitLab share this route.
    pub fn compare_url(&self, from: &str, to: &str) -> Option<String> {
        let scheme = match self {
            Self::Git(url) if url.starts_with("http://") => "http",
            Self::Git(url) if url.starts_with("file://") || url.contains("/_git/") => return None,
            Self::Git(_) | Self::GitHubReleases(_) => "https",
            Self::Oci(_) | Self::Helm { .. } => return None,
        };
        let mut url = url::Url::parse(&format!("{scheme}://{}", self.name())).ok()?;
        url.set_path(&format!("{}/compare/{from}...{to}", url.path()));
        Some(url.into())
    }
}

/// `host/path`: the URL without its scheme, its user and an SSH port.
pub fn address(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default();
    match (scheme, host.split_once(':')) {
        ("", Some((host, first))) => format!("{}/{first}{path}", host.to_lowercase()),
        ("ssh", Some((host, _))) => format!("{}{path}", host.to_lowercase()),
        _ => format!("{}{path}", host.to_lowercase()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_repository_has_one_name() {
        for url in [
            "https://bot:secret@Git.test/o/r.git",
            "git@git.test:o/r",
            "ssh://git@git.test:2222/o/r.git/",
        ] {
            assert_eq!(Catalog::Git(url.into()).name(), "git.test/o/r");
        }
    }
}
