//! Makes commits beside the user's work and pushes them to `origin`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use base64::Engine;
use git2::{FileMode, ObjectType, Oid};

use super::{CommitId, GitCommand, Repo, failed};
use crate::diagnostic::{Diagnostic, Result, without_credentials};
use crate::tree::Edits;

/// Hashes the paths and their contents before and after: equal for the same change on any base.
const CHANGE_TRAILER: &str = "Stackbridge-Change: ";
/// Hashes the tree and the parent. A commit that someone amends or picks keeps the message, but
/// no longer fits it.
const SEAL_TRAILER: &str = "Stackbridge-Seal: ";

/// The last commit of a branch.
pub struct Tip {
    pub id: CommitId,
    /// What it changes, if stackbridge made it. Ours sit directly on the base branch, so a
    /// branch with such a tip holds nobody else's work.
    pub change: Option<String>,
}

pub struct Origin {
    repo: Repo,
    folder: PathBuf,
    /// Git settings that carry the token.
    settings: Vec<(String, String)>,
    /// As first listed. Pushes are leased against these.
    branches: BTreeMap<String, CommitId>,
}

impl Origin {
    /// With a `token`, git uses it for `url` in place of its own credentials: on GitHub, whose
    /// token pushes decides whether CI starts.
    pub fn connect(repo: &Repo, url: &str, token: Option<&str>) -> Result<Self> {
        let folder = repo.work_tree().unwrap_or_else(|| repo.lock().path().to_owned());
        let settings = token.map(|token| token_settings(url, token)).unwrap_or_default();
        let mut origin = Self { repo: repo.clone(), folder, settings, branches: BTreeMap::new() };
        let listing = origin.git("ls-remote").args(["--heads", "origin"]).run()?;
        let branch = |line: &str| {
            let (id, name) = line.split_once("\trefs/heads/")?;
            Some((name.to_owned(), id.parse().ok()?))
        };
        origin.branches = listing.lines().filter_map(branch).collect();
        Ok(origin)
    }

    pub fn branches(&self) -> impl Iterator<Item = &str> {
        self.branches.keys().map(String::as_str)
    }

    pub fn fetch_base(&self, branch: &str) -> Result<CommitId> {
        let id = *self.branches.get(branch).ok_or_else(|| {
            Diagnostic::error(format!("`origin` has no branch `{branch}`"))
                .fix("push it, or set `branch` in stackbridge.yaml")
        })?;
        self.fetch(branch, id, None).map(|()| id)
    }

    pub fn tip(&self, branch: &str) -> Result<Option<Tip>> {
        let Some(&id) = self.branches.get(branch) else { return Ok(None) };
        // A branch that left the base before a shallow clone begins would bring all history.
        let depth = self.repo.lock().is_shallow().then_some("--depth=1");
        self.fetch(branch, id, depth)?;
        let repository = self.repo.lock();
        let commit = repository.find_commit(id).map_err(failed)?;
        // The raw header names the parents even where a shallow clone hides them.
        let header = String::from_utf8_lossy(commit.raw_header_bytes());
        let parents: Vec<_> = header.lines().filter_map(|it| it.strip_prefix("parent ")).collect();
        let seal = seal(commit.tree_id(), &parents.join(" ")).map_err(failed)?;
        let message = String::from_utf8_lossy(commit.message_bytes());
        let trailer = |name| message.lines().rev().find_map(|line| line.strip_prefix(name));
        let change = trailer(CHANGE_TRAILER).filter(|_| trailer(SEAL_TRAILER) == Some(&seal));
        Ok(Some(Tip { id, change: change.map(str::to_owned) }))
    }

    /// A commit of `edits` on `base`, which no local branch points at.
    pub fn commit(&self, base: CommitId, edits: &Edits, subject: &str) -> Result<Tip> {
        let tip = write_commit(&self.repo.lock(), base, edits, subject).map_err(failed)?;
        tip.ok_or_else(|| Diagnostic::error("the base branch already holds this change"))
    }

    /// Moves `branch` to `new`, or deletes it, unless it is no longer at `expected`.
    pub fn push(
        &self,
        branch: &str,
        new: Option<CommitId>,
        expected: Option<CommitId>,
    ) -> Result<()> {
        let hash = |id: Option<CommitId>| id.map(|id| id.to_string()).unwrap_or_default();
        let lease = format!("--force-with-lease=refs/heads/{branch}:{}", hash(expected));
        let refspec = format!("{}:refs/heads/{branch}", hash(new));
        let options = ["--quiet", "--no-follow-tags", "--recurse-submodules=no", &lease];
        self.git("push").args(options).args(["origin", &refspec]).run().map(drop).map_err(|error| {
            error
                .note(format!("`{branch}` was left as it is"))
                .fix("run again if someone has just pushed to it; else check your right to push")
        })
    }

    /// Gets the objects and moves no ref.
    fn fetch(&self, branch: &str, id: CommitId, depth: Option<&str>) -> Result<()> {
        let is_here = || self.repo.commit(&id.to_string()).is_some();
        if !is_here() {
            let options = ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
            let what = ["--refmap=", "origin", &format!("refs/heads/{branch}")];
            self.git("fetch").args(options).args(depth).args(what).run()?;
        }
        if !is_here() {
            return Err(Diagnostic::error(format!("`{branch}` moved while it was being fetched"))
                .fix("run again"));
        }
        Ok(())
    }

    fn git(&self, verb: &'static str) -> GitCommand {
        configured(GitCommand::new(&self.folder, verb), &self.settings)
    }
}

/// Adds git settings through the environment, where no process list shows them.
pub fn configured<S: AsRef<OsStr>>(mut command: GitCommand, settings: &[(S, S)]) -> GitCommand {
    let inherited = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok());
    let first: usize = inherited.map_or(0, |count: u16| count.into());
    for (index, (key, value)) in (first..).zip(settings) {
        command = command
            .env(format!("GIT_CONFIG_KEY_{index}"), key)
            .env(format!("GIT_CONFIG_VALUE_{index}"), value)
            .env("GIT_CONFIG_COUNT", (index + 1).to_string());
    }
    command
}

fn token_settings(url: &str, token: &str) -> Vec<(String, String)> {
    let basic = base64::engine::general_purpose::STANDARD.encode(format!("x-access-token:{token}"));
    let key = |name| format!("http.{}.{name}", without_credentials(url));
    vec![
        // An empty value drops the header that a CI checkout left in the configuration.
        (key("extraHeader"), String::new()),
        (key("extraHeader"), format!("Authorization: Basic {basic}")),
        // Git would carry the header to wherever a redirect leads.
        (key("followRedirects"), "false".to_owned()),
    ]
}

/// `None` if the edits change nothing.
fn write_commit(
    repository: &git2::Repository,
    base: CommitId,
    edits: &Edits,
    subject: &str,
) -> Result<Option<Tip>, git2::Error> {
    let parent = repository.find_commit(base)?;
    let before = parent.tree()?;
    let mut update = git2::build::TreeUpdateBuilder::new();
    let mut changes = String::new();
    for (path, content) in edits {
        let entry = before.get_path(Path::new(path.as_str())).ok();
        let old = entry.as_ref().map(git2::TreeEntry::id);
        let new = content.as_ref().map(|bytes| repository.blob(bytes)).transpose()?;
        let executable = FileMode::BlobExecutable;
        let is_executable = entry.is_some_and(|entry| entry.filemode() == i32::from(executable));
        let mode = if is_executable { executable } else { FileMode::Blob };
        match new {
            _ if new == old => continue,
            Some(blob) => update.upsert(path.as_str(), blob, mode),
            None => update.remove(path.as_str()),
        };
        let [old, new] = [old, new].map(|id| id.map(|id| id.to_string()).unwrap_or_default());
        changes.push_str(&format!("{path}\0{old}\0{new}\0"));
    }
    if changes.is_empty() {
        return Ok(None);
    }
    let tree = repository.find_tree(update.create_updated(repository, &before)?)?;
    let (change, seal) = (hash(&changes)?, seal(tree.id(), &base.to_string())?);
    let message = format!("{subject}\n\n{CHANGE_TRAILER}{change}\n{SEAL_TRAILER}{seal}\n");
    let author = author(repository)?;
    let id = repository.commit(None, &author, &author, &message, &tree, &[&parent])?;
    Ok(Some(Tip { id, change: Some(change) }))
}

fn seal(tree: Oid, parents: &str) -> Result<String, git2::Error> {
    hash(&format!("{tree} {parents}"))
}

fn hash(text: &str) -> Result<String, git2::Error> {
    Ok(Oid::hash_object(ObjectType::Blob, text.as_bytes())?.to_string())
}

/// Whoever git would name. A fresh CI runner names nobody.
fn author(repository: &git2::Repository) -> Result<git2::Signature<'static>, git2::Error> {
    let setting = |variable: &str, key: &str, default: &str| {
        let configured = || repository.config().ok()?.get_string(key).ok();
        let value = std::env::var(variable).ok().or_else(configured);
        value.filter(|value| !value.trim().is_empty()).unwrap_or_else(|| default.to_owned())
    };
    git2::Signature::now(
        &setting("GIT_AUTHOR_NAME", "user.name", "stackbridge"),
        &setting("GIT_AUTHOR_EMAIL", "user.email", "stackbridge@localhost"),
    )
}
