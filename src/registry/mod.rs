//! Asks git servers, OCI registries, Helm repositories and GitHub which versions exist, and
//! downloads charts.

mod api;
mod catalog;
mod challenge;
mod git;
mod github;
mod helm;
mod image;
mod logins;
mod oci;

pub use catalog::{Catalog, Listing};
pub use image::{ImageName, ImageReference};

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use http::{Method, StatusCode};
use jiff::Timestamp;

use crate::diagnostic::{Diagnostic, Result};
use crate::git::{GitUrl, remote_cache};
use crate::http::github::GITHUB_API;
use crate::http::{Client, secure_url};
use crate::memo::OnceMemo;

/// A packed chart.
pub struct ChartArchive {
    pub bytes: Vec<u8>,
    /// The digest of its manifest, if it came from a registry.
    pub manifest_digest: Option<String>,
}

/// A client for every kind of catalog. It blocks, is safe to share between threads, and asks for
/// each list once.
pub struct Registries {
    client: Client,
    mirrors: BTreeMap<String, String>,
    /// Where git runs, so that the repository's own settings and credentials apply.
    folder: PathBuf,
    listings: OnceMemo<Catalog, Result<Arc<Listing>>>,
    indexes: OnceMemo<String, Result<Arc<helm::Index>>>,
    sessions: OnceMemo<ImageName, Result<Arc<oci::Repository>>>,
}

impl Registries {
    /// Creates a client that asks `mirrors` in place of the addresses that they stand for.
    pub fn new(mirrors: BTreeMap<String, String>, folder: PathBuf) -> Result<Self> {
        let (listings, indexes, sessions) = Default::default();
        Ok(Self { client: Client::new()?, mirrors, folder, listings, indexes, sessions })
    }

    /// Lists the versions. A list that breaks off is a failure, and one that the server cuts short says so.
    pub fn list(&self, catalog: &Catalog) -> Result<Arc<Listing>> {
        self.listings.once(catalog.clone(), || {
            let listing = match catalog {
                Catalog::Git(url) => git::list(&self.folder, &self.mirrored(url))?,
                Catalog::Oci(image) => self.oci(image)?.tags(&self.client)?,
                Catalog::Helm { repository, chart } => self.index(repository)?.versions(chart)?,
                Catalog::GitHubReleases(repository) => {
                    github::list(&self.client, &self.mirrored(GITHUB_API), repository)?
                }
            };
            Ok(Arc::new(listing))
        })
    }

    /// Downloads one version of a chart. In a registry, that is a tag or a digest.
    pub fn chart(&self, catalog: &Catalog, version: &str) -> Result<ChartArchive> {
        let (repository, chart) = match catalog {
            Catalog::Oci(image) => return self.oci(image)?.chart(&self.client, version),
            Catalog::Helm { repository, chart } => (repository, chart),
            _ => return Err(Diagnostic::error(format!("{} holds no charts", catalog.name()))),
        };
        let index = self.index(repository)?;
        let release = index.release(chart, version)?;
        // An index may send us on to a registry.
        if let Some(text) = release.url.strip_prefix("oci://")
            && let Some(ImageReference { name, tag, .. }) = ImageReference::parse(text)
        {
            return self.oci(&name)?.chart(&self.client, tag.map_or(version, |tag| &text[tag]));
        }
        let url = if release.url.contains("://") {
            self.mirrored(&release.url)
        } else {
            release.url.clone()
        };
        let bytes = index.download(&self.client, &url, release)?;
        Ok(ChartArchive { bytes, manifest_digest: None })
    }

    /// Looks up the digest that `tag` points at now, if there is that tag.
    pub fn digest(&self, image: &ImageName, tag: &str) -> Result<Option<String>> {
        self.oci(image)?.digest(&self.client, tag)
    }

    /// Looks up when a version came out, or a branch's last commit, as far as its publisher says.
    pub fn published(&self, catalog: &Catalog, tag: &str) -> Result<Option<Timestamp>> {
        match catalog {
            Catalog::Oci(image) => self.oci(image)?.created(&self.client, tag),
            Catalog::Git(url) => {
                Ok(Timestamp::from_second(remote_cache::made_at(&self.mirrored(url), tag)?).ok())
            }
            Catalog::Helm { .. } | Catalog::GitHubReleases(_) => {
                Ok(self.list(catalog)?.published.get(tag).copied())
            }
        }
    }

    /// Downloads the file at `url`.
    pub fn download(&self, url: &str) -> Result<Vec<u8>> {
        let url = secure_url(&self.mirrored(url))?;
        Ok(api::error_for_status(api::send(&self.client, Method::GET, &url, |it| it)?)?.body)
    }

    /// Whether there is a file at `url`.
    pub fn exists(&self, url: &str) -> Result<bool> {
        let url = secure_url(&self.mirrored(url))?;
        let response = api::send(&self.client, Method::HEAD, &url, |request| request)?;
        Ok(response.status != StatusCode::NOT_FOUND
            && api::error_for_status(response).map(|_| true)?)
    }

    /// Fetches the notes of one release, if the catalog is on GitHub and has them. They are not to
    /// be trusted as Markdown.
    pub fn notes(&self, catalog: &Catalog, tag: &str) -> Result<Option<String>> {
        let Some(repository) = catalog.github_repository() else { return Ok(None) };
        github::notes(&self.client, &self.mirrored(GITHUB_API), &repository, tag)
    }

    fn index(&self, repository: &str) -> Result<Arc<helm::Index>> {
        self.indexes.once(repository.to_owned(), || {
            helm::Index::fetch(&self.client, &self.mirrored(repository)).map(Arc::new)
        })
    }

    fn oci(&self, image: &ImageName) -> Result<Arc<oci::Repository>> {
        self.sessions.once(image.clone(), || {
            let url = mirror_of(&self.mirrors, &image.to_string()).unwrap_or_else(|| image.url());
            oci::Repository::at(&url).map(Arc::new)
        })
    }

    fn mirrored(&self, url: &str) -> String {
        mirror_of(&self.mirrors, &GitUrl::new(url).address()).unwrap_or_else(|| url.to_owned())
    }
}

/// Replaces the longest start of `address` that has a mirror. Only whole segments match.
fn mirror_of(mirrors: &BTreeMap<String, String>, address: &str) -> Option<String> {
    mirrors.iter().rev().find_map(|(start, mirror)| {
        let rest = address.strip_prefix(start.trim_end_matches('/'))?;
        let scheme = if mirror.contains("://") { "" } else { "https://" };
        let is_whole = matches!(rest, "" | ".git") || rest.starts_with('/');
        is_whole.then(|| format!("{scheme}{}{rest}", mirror.trim_end_matches('/')))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_whole_prefix_picks_the_mirror() {
        let mirrors = [("a.test", "m.test/all/"), ("a.test/team", "http://localhost:1")];
        let mirrors = mirrors.map(|(start, url)| (start.to_owned(), url.to_owned())).into();
        let of = |address| mirror_of(&mirrors, address);
        assert_eq!(of("a.test/team/web").unwrap(), "http://localhost:1/web");
        assert_eq!(of("a.test/teams/web").unwrap(), "https://m.test/all/teams/web");
        assert_eq!(of("a.test.other/web"), None);
    }
}
