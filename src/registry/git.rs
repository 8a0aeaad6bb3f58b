//! A git repository's tags.

use std::path::Path;

use super::Listing;
use crate::diagnostic::Result;
use crate::git::GitCommand;
use crate::http::{REQUEST_TIMEOUT, secure_url};

/// Lists the tags and branches at `url`, running git in `folder`.
pub fn list(folder: &Path, url: &str) -> Result<Listing> {
    if url.starts_with("http://") {
        secure_url(url)?;
    }
    // Through a setting, because the URL may hold a password and arguments are public.
    let refs = GitCommand::new(folder, "ls-remote")
        .timeout(REQUEST_TIMEOUT)
        .config(&[("remote.stackbridge-lookup.url", url)])
        .args(["--tags", "--heads", "stackbridge-lookup"])
        .run()
        .map_err(|error| {
            error.fix("check that `git ls-remote` can read it, or ignore it under `bump.rules`")
        })?;
    let mut listing = Listing::default();
    for (commit, name) in refs.lines().filter_map(|line| line.split_once('\t')) {
        if let Some(branch) = name.strip_prefix("refs/heads/") {
            listing.branches.insert(branch.to_owned());
            listing.commits.entry(branch.to_owned()).or_insert(commit.to_owned());
        } else if let Some(tag) = name.strip_prefix("refs/tags/") {
            // An annotated tag has a second line, with the commit that it points at.
            listing.versions.extend((!tag.ends_with("^{}")).then(|| tag.to_owned()));
            listing.commits.insert(tag.trim_end_matches("^{}").to_owned(), commit.to_owned());
        }
    }
    Ok(listing)
}
