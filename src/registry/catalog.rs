//! Places that list versions.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::ImageName;
use crate::git::GitUrl;

/// Where a dependency's versions are listed: what Renovate calls a datasource, with the package's
/// name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Catalog {
    /// The tags of the repository at this URL.
    Git(String),
    Oci(ImageName),
    Helm {
        repository: String,
        chart: String,
    },
    /// The releases of `owner/name` on github.com.
    GitHubReleases(String),
}

/// The versions that a catalog lists.
#[derive(Debug, Default)]
pub struct Listing {
    pub versions: Vec<String>,
    /// Versions that their publisher calls pre-releases, whatever they look like.
    pub unstable: BTreeSet<String>,
    /// A git repository's branches, which can look like versions.
    pub branches: BTreeSet<String>,
    /// The commit of each of a git repository's tags and branches. Of two with one name, the tag's.
    pub commits: BTreeMap<String, String>,
    /// When each version came out, where the list says so.
    pub published: BTreeMap<String, Timestamp>,
    /// Whether the server may have more versions than it gives.
    pub is_partial: bool,
}

impl Listing {
    /// A listing of stable versions.
    pub fn of(versions: Vec<String>) -> Self {
        Self { versions, ..Self::default() }
    }
}

impl Catalog {
    /// A chart in a Helm repository or, with `oci://`, in a registry.
    pub fn chart(repository: &str, chart: &str) -> Option<Self> {
        let repository = repository.trim_end_matches('/');
        match repository.strip_prefix("oci://") {
            Some(path) => ImageName::parse(&format!("{path}/{chart}")).map(Self::Oci),
            None => Some(Self::Helm { repository: repository.into(), chart: chart.into() }),
        }
    }

    /// The dependency's name: the same for every spelling of the address, and free of credentials.
    pub fn name(&self) -> String {
        match self {
            Self::Git(url) => {
                GitUrl::new(url).address().trim_end_matches('/').trim_end_matches(".git").into()
            }
            Self::Oci(image) => image.to_string(),
            Self::Helm { repository, chart } => {
                format!("{}/{chart}", GitUrl::new(repository).address())
            }
            Self::GitHubReleases(repository) => format!("github.com/{repository}"),
        }
    }

    /// The `owner/name` of a catalog on github.com.
    pub fn github_repository(&self) -> Option<String> {
        let name = self.name();
        let repository =
            name.strip_prefix("github.com/").filter(|path| path.split('/').count() == 2);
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
