//! Makes commits beside the user's work and pushes them to `origin`.

use std::collections::BTreeMap;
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

/// How git signs in to a forge over HTTP.
#[derive(Clone, Copy)]
pub struct Login<'a> {
    pub user: &'a str,
    pub token: &'a str,
    /// Whether the server redirects an address that lacks `.git`. The token follows no redirect.
    pub needs_git_suffix: bool,
}

impl Login<'_> {
    fn encoded(self) -> String {
        base64::engine::general_purpose::STANDARD.encode(format!("{}:{}", self.user, self.token))
    }
}

/// The remote `origin` of a local repository.
pub struct Origin {
    repo: Repo,
    folder: PathBuf,
    /// Git settings that carry the token.
    settings: Vec<(String, String)>,
    /// The token in each form that a server could echo.
    secrets: Vec<String>,
    /// The branches as first listed. Pushes are leased against these.
    branches: BTreeMap<String, CommitId>,
}

impl Origin {
    /// Lists the remote's branches. With a `login`, git uses it for `url` in place of its own
    /// credentials: on GitHub, whose token pushes decides whether CI starts.
    pub fn connect(repo: &Repo, url: &str, login: Option<Login>) -> Result<Self> {
        let folder = repo.work_tree().unwrap_or_else(|| repo.lock().path().to_owned());
        let settings = login.map(|login| token_settings(url, login)).unwrap_or_default();
        let secrets = login.iter().flat_map(|it| [it.token.to_owned(), it.encoded()]).collect();
        let mut origin =
            Self { repo: repo.clone(), folder, settings, secrets, branches: BTreeMap::new() };
        let listing = origin.git("ls-remote").args(["--heads", "origin"]).run()?;
        for (id, name) in listing.lines().filter_map(|line| line.split_once("\trefs/heads/")) {
            origin.branches.extend(id.parse().map(|id| (name.to_owned(), id)));
        }
        Ok(origin)
    }

    /// The names of the remote's branches.
    pub fn branches(&self) -> impl Iterator<Item = &str> {
        self.branches.keys().map(String::as_str)
    }

    /// Fetches a branch that must exist, with all its files, and returns its commit.
    pub fn fetch_base(&self, branch: &str) -> Result<CommitId> {
        let id = *self.branches.get(branch).ok_or_else(|| {
            Diagnostic::error(format!("`origin` has no branch `{branch}`"))
                .fix("push it, or set `branch` in stackbridge.yaml")
        })?;
        let commit = self.fetch(branch, id, None)?;
        if let Some(remote) = self.repo.promisor_remote() {
            self.repo.fetch_files(&remote, commit, None, &self.settings)?;
        }
        Ok(commit)
    }

    /// Fetches the last commit of `branch`, if there is such a branch.
    pub fn tip(&self, branch: &str) -> Result<Option<Tip>> {
        let Some(&id) = self.branches.get(branch) else { return Ok(None) };
        // A branch that left the base before a shallow clone begins would bring all history.
        let depth = self.repo.lock().is_shallow().then_some("--depth=1");
        self.fetch(branch, id, depth)?;
        let repository = self.repo.lock();
        let commit = repository.find_commit(id).map_err(failed)?;
        // The raw header names the parents even where a shallow clone hides them.
        let header = String::from_utf8_lossy(commit.raw_header_bytes());
        let parents: Vec<_> =
            header.lines().filter_map(|line| line.strip_prefix("parent ")).collect();
        let seal = seal(commit.tree_id(), &parents.join(" ")).map_err(failed)?;
        let message = String::from_utf8_lossy(commit.message_bytes());
        let is_sealed = trailer(&message, SEAL_TRAILER) == Some(&seal);
        let change = trailer(&message, CHANGE_TRAILER).filter(|_| is_sealed);
        Ok(Some(Tip { id, change: change.map(str::to_owned) }))
    }

    /// Commits `edits` on `base`. No local branch moves.
    pub fn commit(&self, base: CommitId, edits: &Edits, subject: &str) -> Result<Tip> {
        let tip = write_commit(&self.repo.lock(), base, edits, subject).map_err(failed)?;
        tip.ok_or_else(|| {
            Diagnostic::error("the base branch already holds this change")
                .fix("pull the base branch, and run this again")
        })
    }

    /// Moves `branch` to `new`, or deletes it, unless it is no longer at `expected`.
    pub fn push(
        &self,
        branch: &str,
        new: Option<CommitId>,
        expected: Option<CommitId>,
    ) -> Result<()> {
        let lease = format!("--force-with-lease=refs/heads/{branch}:{}", hex(expected));
        let refspec = format!("{}:refs/heads/{branch}", hex(new));
        let options = ["--quiet", "--no-follow-tags", "--recurse-submodules=no", &lease];
        self.git("push").args(options).args(["origin", &refspec]).run().map(drop).map_err(|error| {
            let fix = if error.message.contains("stale info") {
                "run again: someone has just pushed to it"
            } else {
                "let the token push to branches under `stackbridge/`, and exempt them from any \
                 rule that the server names; no branch may be called `stackbridge`"
            };
            error.note(format!("`{branch}` was left as it is")).fix(fix)
        })
    }

    /// Gets the objects and moves no ref.
    fn fetch(&self, branch: &str, id: CommitId, depth: Option<&str>) -> Result<CommitId> {
        if self.repo.commit(&id.to_string()).is_none() {
            let options = ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
            let what = ["--refmap=", "origin", &format!("refs/heads/{branch}")];
            self.git("fetch").args(options).args(depth).args(what).run()?;
        }
        self.repo.commit(&id.to_string()).ok_or_else(|| {
            Diagnostic::error(format!("`{branch}` moved while it was being fetched"))
                .fix("run again")
        })
    }

    fn git(&self, verb: &'static str) -> GitCommand {
        GitCommand::new(&self.folder, verb).config(&self.settings).secrets(&self.secrets)
    }
}

fn token_settings(url: &str, login: Login) -> Vec<(String, String)> {
    let basic = login.encoded();
    let (mut address, mut settings) = (without_credentials(url), Vec::new());
    if login.needs_git_suffix && !address.trim_end_matches('/').ends_with(".git") {
        address = format!("{}.git", address.trim_end_matches('/'));
        settings.push((format!("url.{address}.insteadOf"), url.to_owned()));
    }
    let section = format!("http.{address}");
    settings.extend([
        // An empty value drops the header that a CI checkout left in the configuration.
        (format!("{section}.extraHeader"), String::new()),
        (format!("{section}.extraHeader"), format!("Authorization: Basic {basic}")),
        // Git would carry the header to wherever a redirect leads.
        (format!("{section}.followRedirects"), "false".to_owned()),
    ]);
    settings
}

/// Commits `edits` on `base`. `None` if the edits change nothing.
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
        changes.push_str(&format!("{path}\0{}\0{}\0", hex(old), hex(new)));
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

/// The id in full, or nothing for an object that does not exist.
fn hex(id: Option<Oid>) -> String {
    id.map(|id| id.to_string()).unwrap_or_default()
}

fn trailer<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message.lines().rev().find_map(|line| line.strip_prefix(name))
}

/// The author that git would name, or else stackbridge: a fresh CI runner names nobody.
fn author(repository: &git2::Repository) -> Result<git2::Signature<'static>, git2::Error> {
    let keys = [("GIT_AUTHOR_NAME", "user.name"), ("GIT_AUTHOR_EMAIL", "user.email")];
    let [name, email] = keys.map(|(variable, key)| {
        let value = std::env::var(variable).or_else(|_| repository.config()?.get_string(key));
        value.ok().filter(|value| !value.trim().is_empty())
    });
    let email = email.as_deref().unwrap_or("stackbridge@localhost");
    git2::Signature::now(name.as_deref().unwrap_or("stackbridge"), email)
}
