//! A git repository's tags.

use std::path::Path;

use super::Listing;
use super::protocol::{REQUEST_LIMIT, secure_url};
use crate::diagnostic::Result;
use crate::git::GitCommand;

pub fn list(folder: &Path, url: &str) -> Result<Listing> {
    if url.starts_with("http://") {
        secure_url(url)?;
    }
    // Through a setting, because the URL may hold a password and arguments are public.
    let command = GitCommand::new(folder, "ls-remote").time_limit(REQUEST_LIMIT);
    let command =
        crate::git::publish::configured(command, &[("remote.stackbridge-lookup.url", url)]);
    let refs = command.args(["--refs", "--tags", "--heads", "stackbridge-lookup"]).run().map_err(
        |error| {
            error.fix("check that `git ls-remote` can read it, or ignore it under `bump.rules`")
        },
    )?;
    let below =
        |prefix| refs.lines().filter_map(move |line| Some(line.split_once(prefix)?.1.to_owned()));
    let branches = below("\trefs/heads/").collect();
    Ok(Listing { branches, ..Listing::of(below("\trefs/tags/").collect()) })
}
