//! Files on web servers. The cached copy is only for `--offline`: any URL may change.

use std::error::Error;
use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::diagnostic::{Diagnostic, Result};
use crate::git::remote_cache;
use crate::registry::protocol::{CONNECT_LIMIT, REQUEST_LIMIT, USER_AGENT};
use crate::tree::LARGEST_FILE;

pub fn fetch(url: &str, offline: bool) -> Result<Vec<u8>> {
    let copy = remote_cache::entry("http", url)?;
    if offline {
        return fs::read(&copy).map_err(|_| {
            Diagnostic::error(format!("`{url}` is not in the cache"))
                .fix("run once without `--offline`")
        });
    }
    let bytes = download(url).map_err(|error| {
        let cause = std::iter::successors(Some(&*error), |error| Error::source(*error)).last();
        Diagnostic::error(format!("cannot download `{url}`: {}", cause.unwrap_or(&*error)))
            .fix("check the URL, or keep a copy of the file in the repository")
    })?;
    keep(&copy, &bytes).map_err(|error| remote_cache::unusable(&copy, &error))?;
    Ok(bytes)
}

fn download(url: &str) -> Result<Vec<u8>, Box<dyn Error>> {
    let client = reqwest::blocking::Client::builder()
        .user_agent(USER_AGENT)
        .connect_timeout(CONNECT_LIMIT)
        .timeout(REQUEST_LIMIT)
        .build()?;
    let response = client.get(url).send().map_err(reqwest::Error::without_url)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()).into());
    }
    let mut bytes = Vec::new();
    if response.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(format!("it is larger than {} MiB", LARGEST_FILE >> 20).into());
    }
    Ok(bytes)
}

/// Renames a whole file into place, so that a concurrent run never reads half of one.
fn keep(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
