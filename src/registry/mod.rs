//! Asks git servers, OCI registries, Helm repositories and GitHub which versions exist.

mod catalog;
mod git;
mod github;
mod helm;
mod http;
mod image;
mod oci;
pub mod protocol;

pub use catalog::{Catalog, Listing, Notes};
pub use image::{ImageName, ImageReference};

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::diagnostic::Result;
use http::Http;

/// Blocks, is safe to share between threads, and asks for each list once.
pub struct Registries {
    http: Http,
    mirrors: BTreeMap<String, String>,
    /// Git runs here, so that the repository's own settings and credentials apply.
    folder: PathBuf,
    listings: Once<Catalog, Result<Arc<Listing>>>,
    indexes: Once<String, Result<Arc<helm::Index>>>,
    sessions: Once<ImageName, Result<Arc<oci::Repository>>>,
}

impl Registries {
    pub fn new(mirrors: BTreeMap<String, String>, folder: PathBuf) -> Result<Self> {
        let (listings, indexes, sessions) = Default::default();
        Ok(Self { http: Http::new()?, mirrors, folder, listings, indexes, sessions })
    }

    /// The whole list, or an error: never a part of it.
    pub fn list(&self, catalog: &Catalog) -> Result<Arc<Listing>> {
        self.listings.get(catalog, || {
            let listing = match catalog {
                Catalog::Git(url) => git::list(&self.folder, &self.mirrored(url))?,
                Catalog::Oci(image) => Listing::of(self.oci(image)?.tags(&self.http)?),
                Catalog::Helm { repository, chart } => {
                    let fetch = || helm::Index::fetch(&self.http, &self.mirrored(repository));
                    Listing::of(self.indexes.get(repository, || fetch().map(Arc::new))?.of(chart)?)
                }
                Catalog::GitHubReleases(repository) => {
                    github::list(&self.http, &self.mirrored(protocol::GITHUB_API), repository)?
                }
            };
            Ok(Arc::new(listing))
        })
    }

    /// What `tag` points at now.
    pub fn digest(&self, image: &ImageName, tag: &str) -> Result<String> {
        self.oci(image)?.digest(&self.http, tag)
    }

    /// Whether there is a file at `url`.
    pub fn exists(&self, url: &str) -> Result<bool> {
        self.http.exists(&protocol::secure_url(&self.mirrored(url))?)
    }

    /// The notes of one release, if the catalog is on GitHub and has them.
    pub fn notes(&self, catalog: &Catalog, tag: &str) -> Result<Option<Notes>> {
        let Some(repository) = catalog.github_repository() else { return Ok(None) };
        github::notes(&self.http, &self.mirrored(protocol::GITHUB_API), &repository, tag)
    }

    fn oci(&self, image: &ImageName) -> Result<Arc<oci::Repository>> {
        self.sessions.get(image, || {
            let url = mirror_of(&self.mirrors, &image.to_string()).unwrap_or_else(|| image.url());
            oci::Repository::at(&url).map(Arc::new)
        })
    }

    fn mirrored(&self, url: &str) -> String {
        mirror_of(&self.mirrors, &catalog::address(url)).unwrap_or_else(|| url.to_owned())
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

/// Computes each key's value once, while other threads that want it wait.
struct Once<K, V>(Mutex<BTreeMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Once<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Ord, V: Clone> Once<K, V> {
    fn get(&self, key: &K, compute: impl FnOnce() -> V) -> V {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cell = Arc::clone(cells.entry(key.clone()).or_default());
        drop(cells);
        cell.get_or_init(compute).clone()
    }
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
