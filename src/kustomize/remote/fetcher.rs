//! Fetches each repository and each file once, however many builds ask.

use std::sync::Arc;

use super::{RemoteBase, http};
use crate::diagnostic::{Result, without_credentials};
use crate::git::remote_cache;
use crate::kustomize::load::Repository;
use crate::memo::OnceMemo;

/// Fetches remote bases and files, each once.
pub struct Fetcher {
    offline: bool,
    repositories: OnceMemo<(String, Option<String>), Result<Arc<Repository>>>,
    files: OnceMemo<String, Result<Arc<[u8]>>>,
}

impl Fetcher {
    /// Creates a fetcher, which reads only the cache if `offline`.
    pub fn new(offline: bool) -> Self {
        Self { offline, repositories: OnceMemo::default(), files: OnceMemo::default() }
    }

    /// Fetches the repository of a remote base.
    pub fn repository(&self, base: &RemoteBase) -> Result<Arc<Repository>> {
        self.repositories.once((base.repository.clone(), base.reference.clone()), || {
            let reference = base.reference.as_deref();
            let tree = remote_cache::fetch(&base.repository, reference, self.offline)?;
            let name =
                (without_credentials(&base.repository), reference.unwrap_or("HEAD").to_owned());
            Ok(Arc::new(Repository::new(Arc::new(tree), Some(name))))
        })
    }

    /// Fetches a file from a web server.
    pub fn file(&self, url: &str) -> Result<Arc<[u8]>> {
        self.files.once(url.to_owned(), || http::fetch(url, self.offline).map(Arc::from))
    }
}
