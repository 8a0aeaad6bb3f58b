//! Releases on GitHub.

use http::{Method, StatusCode};
use serde::Deserialize;
use url::Url;

use super::protocol::{github_token_for, secure_url, variable};
use super::{Listing, Notes};
use crate::diagnostic::Result;
use superhttp::{Http, Reply, pages};

#[derive(Deserialize)]
struct Release {
    tag_name: String,
    body: Option<String>,
    draft: bool,
    prerelease: bool,
}

/// Lists the tags of the published releases.
pub fn list(client: &Client, api: &str, repository: &str) -> Result<Listing> {
    let mut url = releases(api, repository)?;
    url.set_query(Some("per_page=100"));
    let pages: Vec<Vec<Release>> = pages(url, |url| get(client, url))?;
    let mut listing = Listing::default();
    for release in pages.into_iter().flatten().filter(|release| !release.draft) {
        if release.prerelease {
            listing.unstable.insert(release.tag_name.clone());
        }
        listing.versions.push(release.tag_name);
    }
    Ok(listing)
}

/// Fetches the text of the release at `tag`, if there is any.
pub fn notes(client: &Client, api: &str, repository: &str, tag: &str) -> Result<Option<String>> {
    let response = get(client, &join(releases(api, repository)?, ["tags", tag]))?;
    if response.status == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    let release: Release = error_for_status(response)?.json()?;
    Ok(release.body.filter(|body| !body.trim().is_empty()))
}

fn releases(api: &str, repository: &str) -> Result<Url> {
    Ok(join(secure_url(api)?, format!("repos/{repository}/releases").split('/')))
}

fn get(client: &Client, url: &Url) -> Result<Response> {
    let token = github_token_for(url, &variable);
    send(client, Method::GET, url, |request| {
        let request = request.header("accept", "application/vnd.github+json");
        token.iter().fold(request, |request, token| request.bearer_auth(token))
    })
}
