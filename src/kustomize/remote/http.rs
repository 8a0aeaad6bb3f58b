//! Files on web servers. The cached copy is only for `--offline`: any URL may change.

use std::fs;

use crate::diagnostic::{Diagnostic, Result};
use crate::git::remote_cache;
use crate::tree::LARGEST_FILE;

/// Downloads `url` and caches it, or reads the cached copy if `offline`.
pub fn fetch(url: &str, offline: bool) -> Result<Vec<u8>> {
    let copy = remote_cache::entry("http", url)?;
    if offline {
        return fs::read(&copy).map_err(|_| {
            Diagnostic::error(format!("`{url}` is not in the cache"))
                .fix("run once without `--offline`")
        });
    }
    let bytes = crate::http::download(url, LARGEST_FILE).map_err(|cause| {
        Diagnostic::error(format!("cannot download `{url}`: {cause}"))
            .fix("check the URL, or keep a copy of the file in the repository")
    })?;
    remote_cache::keep(&copy, &bytes).map_err(|error| remote_cache::unusable(&copy, &error))?;
    Ok(bytes)
}
