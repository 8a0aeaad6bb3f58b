//! A chart's files in memory, read from an archive or a folder and written out for helm.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use ignore::gitignore::GitignoreBuilder;
use sha2::{Digest, Sha256};

use super::scan::Scan;
use super::unused;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::tree::{Files, Item, RepoPath, Tree};
use crate::yaml::{self, Duplicates, Node};

/// Helm's own limit on an unpacked chart.
const MAX_BYTES: u64 = 100 << 20;
const MAX_FILES: usize = 50_000;
pub(super) const MAX_NESTING: usize = 10;

/// A chart and its dependencies.
#[derive(Clone)]
pub struct Chart {
    /// By their path in the chart. They leave out the archives in `packed`.
    files: Arc<Files>,
    /// The dependencies that helm gets as archives, by the path of each.
    pub(super) packed: BTreeMap<RepoPath, Arc<Chart>>,
    pub(super) metadata: Node,
    /// The hash of `files`.
    own_digest: String,
    /// The digest of its manifest, if it came from a registry.
    pub(super) manifest_digest: Option<String>,
    /// Whether a range was resolved from the cache, and not by the repository.
    pub(super) is_last_seen: bool,
    /// The files of a repository that it was read from.
    pub inputs: Vec<RepoPath>,
    /// Copies share it, so no dependency may be added once it has been asked for.
    worked_out: Arc<WorkedOut>,
}

/// What is worked out from a chart's text, once for all its releases.
#[derive(Default)]
struct WorkedOut {
    scan: OnceLock<Scan>,
    documented_keys: OnceLock<BTreeSet<String>>,
    keys_in_templates: OnceLock<Option<BTreeSet<String>>>,
}

/// Changes a file on its way to helm, or drops it.
pub(super) type Edit<'a> = &'a dyn Fn(&RepoPath, &[u8]) -> Option<Vec<u8>>;

/// What is left of the limits while an archive and those inside it are unpacked.
struct Budget {
    bytes: u64,
    files: usize,
}

impl Chart {
    /// Unpacks a `.tgz`. `name` is what messages call it.
    pub(super) fn unpack(name: &str, archive: &[u8]) -> Result<Self> {
        Self::unpack_within(name, archive, &mut Budget::new(), 0)
    }

    fn unpack_within(
        name: &str,
        archive: &[u8],
        budget: &mut Budget,
        depth: usize,
    ) -> Result<Self> {
        let mut files = entries(archive, budget).map_err(|cause| {
            Diagnostic::error(format!("`{name}` is no chart archive: {cause}"))
                .fix("fetch it again; a Git LFS pointer needs `git lfs pull`")
        })?;
        // Helm heeds this file only in a folder, which is how it gets the chart from us.
        files.remove(&RepoPath::root().child(".helmignore"));
        Self::of(name, files, budget, depth)
    }

    /// Reads a folder, through its links, or an archive.
    pub(super) fn read(tree: &dyn Tree, path: &RepoPath) -> Result<Self> {
        let name = tree.name_of(path);
        let (real, item) = tree.resolve(path)?.ok_or_else(|| {
            Diagnostic::error(format!("the chart `{name}` does not exist")).fix("correct the path")
        })?;
        if item == Item::File {
            return Ok(Self {
                inputs: vec![real.clone()],
                ..Self::unpack(&name, &tree.bytes(&real)?)?
            });
        }
        let (mut files, mut inputs, mut budget) = (Files::new(), Vec::new(), Budget::new());
        let mut ahead = vec![(real, RepoPath::root())];
        while let Some((folder, inside)) = ahead.pop() {
            for (child, item) in tree.children(&folder) {
                let inside = inside.child(child.name());
                let found = match item {
                    Item::Link { .. } => tree.resolve(&child)?,
                    item => Some((child, item)),
                };
                let mut size = 0;
                match found {
                    Some((real, Item::File)) => {
                        let bytes = files.entry(inside).or_insert(tree.bytes(&real)?);
                        size = bytes.len() as u64;
                        inputs.push(real);
                    }
                    Some((real, _)) if !folder.is_within(&real) => ahead.push((real, inside)),
                    _ => {}
                }
                budget.spend(size).map_err(|cause| {
                    Diagnostic::error(format!("cannot read the chart `{name}`: {cause}"))
                        .fix("give the chart a folder of its own")
                })?;
            }
        }
        Ok(Self { inputs, ..Self::of(&name, files, &mut budget, 0)? })
    }

    fn of(name: &str, mut files: Files, budget: &mut Budget, depth: usize) -> Result<Self> {
        let mut packed = BTreeMap::new();
        for (path, bytes) in files.extract_if(.., |path, _| is_packed(path) && depth < MAX_NESTING)
        {
            let inner = Self::unpack_within(&format!("{name}/{path}"), &bytes, budget, depth + 1)?;
            packed.insert(path, Arc::new(inner));
        }
        let mut hash = Sha256::new();
        for (path, bytes) in &files {
            hash.update(format!("{path}\0{}\0", bytes.len()));
            hash.update(bytes);
        }
        let Some(metadata) = files.get(&RepoPath::root().child("Chart.yaml")) else {
            return Err(Diagnostic::error(format!("`{name}` has no Chart.yaml"))
                .fix("name the folder that holds the chart"));
        };
        Ok(Self {
            metadata: document(&Source::from_bytes(
                format!("{name}/Chart.yaml"),
                metadata.clone(),
            )?)?,
            files: Arc::new(files),
            packed,
            own_digest: hex::encode(hash.finalize()),
            manifest_digest: None,
            is_last_seen: false,
            inputs: Vec::new(),
            worked_out: Arc::default(),
        })
    }

    /// Leaves out the files that its `.helmignore` names, as packing it would.
    pub(super) fn without_ignored(mut self) -> Self {
        let mut patterns = GitignoreBuilder::new("");
        for line in self.source(".helmignore").iter().flatten().flat_map(|file| file.text.lines()) {
            // A pattern that is not valid hides nothing.
            let _ = patterns.add_line(None, line.trim());
        }
        if let Some(patterns) = patterns.build().ok().filter(|patterns| !patterns.is_empty()) {
            let is_kept = |path: &RepoPath| {
                !patterns.matched_path_or_any_parents(path.as_str(), false).is_ignore()
            };
            Arc::make_mut(&mut self.files).retain(|path, _| is_kept(path));
        }
        self
    }

    pub fn name(&self) -> &str {
        self.metadata["name"].text().unwrap_or_default()
    }

    pub fn version(&self) -> &str {
        self.metadata["version"].text().unwrap_or_default()
    }

    /// Returns a text that differs between any two charts whose files or dependencies do.
    pub(super) fn digest(&self) -> String {
        let inner = self.packed.iter().map(|(path, chart)| format!("{path}({})", chart.digest()));
        format!("{}{}", self.own_digest, inner.collect::<String>())
    }

    /// Reads one of its files as text, if it has that.
    pub fn source(&self, path: &str) -> Result<Option<Arc<Source>>> {
        let bytes = RepoPath::new(path).and_then(|path| self.files.get(&path));
        let name = format!("{} {}: {path}", self.name(), self.version());
        bytes.map(|bytes| Source::from_bytes(name, bytes.clone())).transpose()
    }

    /// Parses one of its YAML files. Null if it has none of that name.
    pub(super) fn document(&self, path: &str) -> Result<Node> {
        self.source(path)?.map_or(Ok(Node::NULL), |source| document(&source))
    }

    /// Lists its files and those of its dependencies, each with its path in its own archive.
    pub(super) fn all_files(&self) -> Vec<(&RepoPath, &[u8])> {
        let own = self.files.iter().map(|(path, bytes)| (path, bytes.as_slice()));
        own.chain(self.packed.values().flat_map(|inner| inner.all_files())).collect()
    }

    /// Lists its own files, and those of the dependencies that are not packed.
    pub(super) fn own_files(&self) -> &Files {
        &self.files
    }

    /// Returns what its text tells of it.
    pub(super) fn scan(&self) -> &Scan {
        self.worked_out.scan.get_or_init(|| Scan::of(self))
    }

    /// See [`unused::documented_keys`].
    pub(super) fn documented_keys(&self) -> &BTreeSet<String> {
        self.worked_out.documented_keys.get_or_init(|| unused::documented_keys(self))
    }

    /// See [`unused::keys_in_templates`].
    pub(super) fn keys_in_templates(&self) -> Option<&BTreeSet<String>> {
        self.worked_out.keys_in_templates.get_or_init(|| unused::keys_in_templates(self)).as_ref()
    }

    /// Returns the files of the folder that helm is to read.
    pub(super) fn staged(&self, edit: Edit) -> io::Result<Files> {
        let mut files = Files::new();
        for (path, bytes) in self.files.iter() {
            files.extend(edit(path, bytes).map(|bytes| (path.clone(), bytes)));
        }
        for (path, inner) in &self.packed {
            let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
            for (path, bytes) in inner.staged(edit)? {
                let mut header = tar::Header::new_gnu();
                header.set_size(bytes.len() as u64);
                header.set_mode(0o644);
                archive.append_data(&mut header, format!("chart/{path}"), bytes.as_slice())?;
            }
            files.insert(path.clone(), archive.into_inner()?.finish()?);
        }
        Ok(files)
    }
}

impl Budget {
    fn new() -> Self {
        Self { bytes: MAX_BYTES, files: MAX_FILES }
    }

    /// Takes one file of that size off it.
    fn spend(&mut self, size: u64) -> io::Result<()> {
        let left = self.bytes.checked_sub(size).zip(self.files.checked_sub(1));
        (self.bytes, self.files) = left.ok_or_else(|| {
            io::Error::other(format!(
                "it has more than {} MiB or {MAX_FILES} files",
                MAX_BYTES >> 20
            ))
        })?;
        Ok(())
    }
}

/// Reads an archive's regular files, by their path below its top folder.
fn entries(archive: &[u8], budget: &mut Budget) -> io::Result<Files> {
    let mut files = Files::new();
    for entry in tar::Archive::new(GzDecoder::new(archive).take(2 * MAX_BYTES)).entries()? {
        let mut entry = entry?;
        budget.spend(entry.size())?;
        if !entry.header().entry_type().is_file() {
            continue;
        }
        let name = entry.path()?.to_string_lossy().replace('\\', "/");
        let path = RepoPath::new(name.split_once('/').map_or(&name, |(_, rest)| rest));
        let path = path.filter(|path| !path.is_root());
        let path = path.ok_or_else(|| io::Error::other("a file's path leaves it"))?;
        entry.read_to_end(files.entry(path).or_default())?;
    }
    Ok(files)
}

fn is_packed(path: &RepoPath) -> bool {
    path.name().ends_with(".tgz")
        && !path.name().starts_with(['_', '.'])
        && path.parent().name() == "charts"
}

/// Whether helm runs the file as a template.
pub(super) fn is_template(path: &RepoPath) -> bool {
    path.segments().any(|segment| segment == "templates")
}

/// Parses a file's first document. Null if it has none.
pub(super) fn document(source: &Arc<Source>) -> Result<Node> {
    let documents = yaml::parse_with(source, Duplicates::LastWins)?;
    Ok(documents.into_iter().find(|document| !document.is_null()).unwrap_or(Node::NULL))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(name: &str, size: u64) -> Vec<u8> {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(size);
        header.set_cksum();
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
        archive.append(&header, io::empty()).unwrap();
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn a_bad_archive_is_refused_with_its_cause() {
        for (bytes, cause) in [
            (archive("web/../../etc/passwd", 0), "a file's path leaves it"),
            (archive("web//etc/passwd", 0), "a file's path leaves it"),
            (archive("web/values.yaml", 1 << 32), "more than 100 MiB"),
            (archive("web/values.yaml", 0), "has no Chart.yaml"),
            (b"version https://git-lfs.github.com/spec/v1".to_vec(), "is no chart archive"),
        ] {
            let error = Chart::unpack("web.tgz", &bytes).err().unwrap();
            assert!(error.message.contains(cause), "{error}");
        }
    }
}
