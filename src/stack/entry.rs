//! One thing that a stack lists.

use std::sync::Arc;

use super::names::without_versions;
use crate::diagnostic::{Location, without_credentials};
use crate::kustomize::{Kustomization, RemoteBase};
use crate::tree::RepoPath;
use crate::yaml::Node;

/// A folder, file, URL or generator that a stack lists.
#[derive(Clone, Debug)]
pub struct Entry {
    pub target: EntryTarget,
    /// What `paths` knows it by. A new version of a remote base has the same key.
    pub key: String,
    pub location: Location,
    /// The folders of the stacks that lead to it, outermost first.
    pub stacks: Arc<[RepoPath]>,
}

/// Between an entry's key and each nested stack that leads to it.
const VIA: &str = " via ";

impl Entry {
    /// Returns the key under which the lock records the entry. Two nested stacks may list one
    /// folder, and the lock must tell those entries apart.
    pub fn lock_key(&self) -> String {
        let nested = self.stacks.iter().skip(1).rev();
        nested.fold(self.key.clone(), |key, stack| format!("{key}{VIA}{stack}"))
    }
}

/// Splits a key of the lock into the entry's own key and the nested stacks that lead to it.
pub fn split_lock_key(lock_key: &str) -> (&str, &str) {
    lock_key.split_once(VIA).unwrap_or((lock_key, ""))
}

/// What an entry names.
#[derive(Clone, Debug)]
pub enum EntryTarget {
    Folder(RepoPath),
    File(RepoPath),
    Remote(String),
    /// An item of `configMapGenerator`, or of another field that makes objects.
    Generator {
        kustomization: Arc<Kustomization>,
        field: &'static str,
        item: Node,
    },
}

impl EntryTarget {
    /// Returns the text by which `paths` names it.
    pub fn key(&self) -> String {
        match self {
            Self::Folder(path) | Self::File(path) => path.to_string(),
            Self::Remote(url) => remote_key(url),
            Self::Generator { kustomization, field, item } => {
                let listed = item.text().filter(|text| !text.contains('\n'));
                let name = item["releaseName"].text().or(item["name"].text()).or(listed);
                let parts = [Some(*field), item["namespace"].text(), name];
                let parts: Vec<_> = parts.into_iter().flatten().collect();
                format!("{}/{}", kustomization.path.parent(), parts.join("/"))
            }
        }
    }
}

/// Returns a URL without its credentials and its version.
pub fn remote_key(url: &str) -> String {
    let url = without_credentials(url);
    match RemoteBase::parse(&url).filter(|base| base.surely_git) {
        Some(base) => {
            let repository = base.repository.trim_end_matches('/').trim_end_matches(".git");
            format!("{repository}/{}", base.path).trim_end_matches('/').to_owned()
        }
        None => without_versions(url.split('?').next().unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_keeps_its_key_across_versions_and_spellings() {
        for url in [
            "https://git.example.test/o/r//apps/web/base?ref=v1.0.0",
            "https://user:token@git.example.test/o/r.git/apps/web/base?ref=v2.0.0",
        ] {
            assert_eq!(remote_key(url), "https://git.example.test/o/r/apps/web/base");
        }
        let asset = |v| format!("https://example.test/o/op/releases/download/{v}/op-{v}.yaml");
        assert_eq!(remote_key(&asset("v0.3.0")), remote_key(&asset("v0.10.1")));
    }
}
