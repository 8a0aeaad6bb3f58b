//! Paths that cannot leave the repository.

use std::fmt;
use std::path::{Path, PathBuf};

/// A path from the repository's root: `/` between segments, and no `.` or `..` among them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RepoPath(String);

impl RepoPath {
    /// Returns the repository's root.
    pub const fn root() -> Self {
        Self(String::new())
    }

    /// Parses a path from the root. Returns `None` if it is absolute or climbs above the root.
    pub fn new(path: &str) -> Option<Self> {
        Self::root().join(path)
    }

    /// Appends a relative path. Returns `None` if that is absolute or climbs above the root.
    pub fn join(&self, relative: &str) -> Option<Self> {
        // On Windows these would name another drive or hide a `..` from us.
        if relative.starts_with('/') || (cfg!(windows) && relative.contains(['\\', ':'])) {
            return None;
        }
        let mut path = String::with_capacity(self.0.len() + 1 + relative.len());
        path.push_str(&self.0);
        for segment in relative.split('/') {
            match segment {
                "" | "." => {}
                ".." if path.is_empty() => return None,
                ".." => path.truncate(path.rfind('/').unwrap_or(0)),
                _ if path.is_empty() => path.push_str(segment),
                _ => path.extend(["/", segment]),
            }
        }
        Some(Self(path))
    }

    /// Returns a path below this one. Segments that would climb are left out.
    pub fn child(&self, name: &str) -> Self {
        let below = name.split('/').filter(|segment| !matches!(*segment, "" | "." | ".."));
        let mut path = String::with_capacity(self.0.len() + 1 + name.len());
        path.push_str(&self.0);
        for segment in below {
            path.extend([if path.is_empty() { "" } else { "/" }, segment]);
        }
        Self(path)
    }

    /// Returns the path's text, which is empty for the root.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is the repository's root.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the names between the slashes.
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split('/').filter(|segment| !segment.is_empty())
    }

    /// Returns the last segment.
    pub fn name(&self) -> &str {
        self.segments().next_back().unwrap_or_default()
    }

    /// Returns the folder above. The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.0.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned())
    }

    /// Returns this path, its parent, and so on up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |path| (!path.is_root()).then(|| path.parent()))
    }

    /// Returns the rest of this path, if it is `folder` or lies below it.
    pub fn strip_prefix(&self, folder: &Self) -> Option<&str> {
        let rest = self.0.strip_prefix(&folder.0)?;
        if folder.is_root() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }

    /// Whether this path is `folder` or lies below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        self.strip_prefix(folder).is_some()
    }

    /// Returns the path by which a file in `folder` refers to this one.
    pub fn relative_to(&self, folder: &Self) -> String {
        let shared = self.segments().zip(folder.segments()).take_while(|(a, b)| a == b).count();
        let up = folder.segments().skip(shared).map(|_| "..");
        let segments: Vec<_> = up.chain(self.segments().skip(shared)).collect();
        if segments.is_empty() { ".".to_owned() } else { segments.join("/") }
    }

    /// Returns the path on disk, for a repository at `root`.
    pub fn under(&self, root: &Path) -> PathBuf {
        root.join(&self.0)
    }
}

/// The root shows as `.`.
impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(if self.is_root() { "." } else { &self.0 })
    }
}

impl serde::Serialize for RepoPath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for RepoPath {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::new(&text)
            .ok_or_else(|| serde::de::Error::custom(format!("`{text}` is outside the repository")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> RepoPath {
        RepoPath::new(text).unwrap()
    }

    #[test]
    fn joins_without_leaving_the_root() {
        assert_eq!(path("stacks/dev").join("../../apps/./web/"), Some(path("apps/web")));
        assert_eq!(path("stacks").join("../../etc"), None);
        assert_eq!(path("stacks").join("/etc"), None);
        assert_eq!(path("out").child("../x"), path("out/x"));
    }

    #[test]
    fn prefixes_are_whole_segments() {
        assert!(path("apps/web/base").is_within(&path("apps/web")));
        assert!(!path("apps/web-api").is_within(&path("apps/web")));
        assert_eq!(path("apps/web").relative_to(&path("stacks/dev")), "../../apps/web");
    }
}
