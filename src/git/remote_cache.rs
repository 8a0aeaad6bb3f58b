//! Other repositories' commits, kept in the user's cache folder.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::{CommitId, CommitTree, GitCommand, Repo};
use crate::diagnostic::{Diagnostic, Result, without_credentials};

/// What was fetched last for a reference that may have moved since.
const LAST_SEEN: &str = "refs/last-seen";
/// What was fetched for a commit or a release tag, which need no second fetch.
const FIXED: &str = "refs/fixed";

/// The files of `url` at `reference`, or at its default branch.
///
/// Offline, a repository on this machine is still read, and any other comes from the cache.
pub fn fetch(url: &str, reference: Option<&str>, offline: bool) -> Result<CommitTree> {
    let reference = reference.unwrap_or("HEAD");
    let (folder, _lock) = open(url, reference)?;
    let name = digest(reference);
    if let Some(tree) = cached(&folder, FIXED, &name) {
        return Ok(tree);
    }
    match download(&folder, url, reference, offline) {
        Ok((commit, is_tag)) => {
            let is_fixed = is_commit_hash(reference) || (is_tag && is_full_version(reference));
            let kind = if is_fixed { FIXED } else { LAST_SEEN };
            let repo = Repo::open(&folder)?;
            repo.lock()
                .reference(&format!("{kind}/{name}"), commit, true, "fetch")
                .map_err(|error| unusable(&folder, &error.message()))?;
            repo.tree(commit)
        }
        Err(_) if offline => cached(&folder, LAST_SEEN, &name).ok_or_else(|| {
            Diagnostic::error(format!("`{url}` at `{reference}` is not in the cache"))
                .fix("run once without `--offline`")
        }),
        Err(error) => Err(Diagnostic::error(format!("cannot fetch `{reference}` from `{url}`"))
            .note(&error.message)
            .fix("check the URL and its `ref`, and that `git ls-remote` can read the repository")),
    }
}

/// Fetches a tag or a branch, and returns when it was made, in seconds since 1970. An annotated tag has a
/// time of its own, and anything else that of its commit.
pub fn made_at(url: &str, reference: &str) -> Result<i64> {
    let (folder, _lock) = open(url, reference)?;
    let (commit, _) = download(&folder, url, reference, false)?;
    let repo = Repo::open(&folder)?;
    let repository = repo.lock();
    let commit =
        repository.find_commit(commit).map_err(|error| unusable(&folder, &error.message()))?;
    let tag = repository.revparse_single("FETCH_HEAD").ok().and_then(|it| it.into_tag().ok());
    let tagged = tag.and_then(|tag| Some(tag.tagger()?.when().seconds()));
    Ok(commit.time().seconds().max(tagged.unwrap_or_default()))
}

/// Makes the cache of `url` ready to fetch `reference`. It is this run's for as long as the file is open.
fn open(url: &str, reference: &str) -> Result<(PathBuf, fs::File)> {
    // git would read these as a refspec that writes, or as an option.
    if reference.contains([':', '*']) || reference.starts_with(['-', '+', '^']) {
        return Err(Diagnostic::error(format!("`{reference}` is no branch, tag or commit"))
            .fix("correct the `ref` in the URL"));
    }
    let folder = entry("git", url)?;
    let held = lock(&folder).map_err(|error| unusable(&folder, &error))?;
    if Repo::open(&folder).is_err() {
        let mut options = git2::RepositoryInitOptions::new();
        git2::Repository::init_opts(&folder, options.bare(true).external_template(false))
            .map_err(|error| unusable(&folder, &error.message()))?;
    }
    Ok((folder, held))
}

/// Waits until no other run uses `folder`, and holds it for as long as the file is open.
fn lock(folder: &Path) -> io::Result<fs::File> {
    fs::create_dir_all(folder)?;
    let file = fs::File::create(folder.join("in-use"))?;
    file.lock().map(|()| file)
}

fn cached(folder: &Path, namespace: &str, name: &str) -> Option<CommitTree> {
    let repo = Repo::open(folder).ok()?;
    repo.tree(repo.commit(&format!("{namespace}/{name}"))?).ok()
}

/// Fetches `reference`. Returns the commit, and whether `reference` is a tag.
fn download(folder: &Path, url: &str, reference: &str, offline: bool) -> Result<(CommitId, bool)> {
    let mut git = GitCommand::new(folder, "fetch").env("GIT_DIR", folder);
    if offline {
        git = git.env("GIT_ALLOW_PROTOCOL", "file");
    }
    git.args(["--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--", url, reference]).run()?;
    let record = folder.join("FETCH_HEAD");
    let fetched = fs::read_to_string(&record).map_err(|error| unusable(&record, &error))?;
    let mut columns = fetched.split('\t');
    let commit = Repo::open(folder)?
        .commit(columns.next().unwrap_or_default())
        .ok_or_else(|| Diagnostic::error(format!("`{reference}` is not a commit")))?;
    Ok((commit, columns.nth(1).is_some_and(|what| what.starts_with("tag "))))
}

/// Where the cache keeps what `url` names.
pub fn entry(kind: &str, url: &str) -> Result<PathBuf> {
    let chosen = std::env::var_os("STACKBRIDGE_CACHE_DIR").filter(|folder| !folder.is_empty());
    let root = chosen
        .and_then(|folder| std::path::absolute(folder).ok())
        .or_else(|| Some(dirs::cache_dir()?.join("stackbridge")))
        .ok_or_else(|| {
            Diagnostic::error("there is no cache folder").fix("set `STACKBRIDGE_CACHE_DIR`")
        })?;
    Ok(root.join(kind).join(digest(&without_credentials(url))))
}

/// Writes an entry that only this user can read. It is renamed into place whole, so that a concurrent
/// run never reads half of one.
pub fn keep(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// Builds the error for a cache entry that cannot be read or written.
pub fn unusable(path: &Path, cause: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("cannot use the cache at `{}`: {cause}", path.display()))
        .fix("remove it, or set `STACKBRIDGE_CACHE_DIR` to a folder that you can write")
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// Whether `reference` is a full SHA-1 hash.
pub fn is_commit_hash(reference: &str) -> bool {
    reference.len() == 40 && reference.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether it holds three numbers, like `v1.2.3`. Projects move tags such as `v1` and `v1.2`.
pub fn is_full_version(reference: &str) -> bool {
    reference
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .any(|run| run.split('.').filter(|number| !number.is_empty()).count() >= 3)
}
