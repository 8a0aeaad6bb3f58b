//! Releases on GitHub.

use ::http::{Method, StatusCode};
use serde::Deserialize;
use url::Url;

use super::http::{Http, Reply, pages};
use super::protocol::{github_token_for, secure_url, variable};
use super::{Listing, Notes};
use crate::diagnostic::Result;

#[derive(Deserialize)]
struct Release {
    tag_name: String,
    body: Option<String>,
    draft: bool,
    prerelease: bool,
}

pub fn list(http: &Http, api: &str, repository: &str) -> Result<Listing> {
    let mut url = releases(api, repository, &[])?;
    url.set_query(Some("per_page=100"));
    let pages: Vec<Vec<Release>> = pages(url, |url| get(http, url))?;
    let mut listing = Listing::default();
    for release in pages.into_iter().flatten().filter(|release| !release.draft) {
        if release.prerelease {
            listing.unstable.insert(release.tag_name.clone());
        }
        listing.versions.push(release.tag_name);
    }
    Ok(listing)
}

pub fn notes(http: &Http, api: &str, repository: &str, tag: &str) -> Result<Option<Notes>> {
    let reply = get(http, &releases(api, repository, &["tags", tag])?)?;
    if reply.status == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    let release: Release = reply.ok()?.json()?;
    Ok(release.body.filter(|body| !body.trim().is_empty()).map(Notes))
}

fn releases(api: &str, repository: &str, below: &[&str]) -> Result<Url> {
    let mut url = secure_url(api)?;
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().push("repos").extend(repository.split('/'));
        path.push("releases").extend(below);
    }
    Ok(url)
}

fn get(http: &Http, url: &Url) -> Result<Reply> {
    let token = github_token_for(url, &variable);
    http.send(Method::GET, url, |request| {
        let request = request.header("accept", "application/vnd.github+json");
        token.iter().fold(request, |request, token| request.bearer_auth(token))
    })
}
