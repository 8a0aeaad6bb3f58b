//! Releases on GitHub.

use http::{Method, StatusCode};
use serde::Deserialize;
use url::Url;

use super::Listing;
use super::api::{error_for_status, next_page, send, too_many_pages};
use crate::diagnostic::Result;
use crate::env::variable;
use crate::http::github::github_token_for;
use crate::http::{Client, MAX_PAGES, Response, join, secure_url};

#[derive(Deserialize)]
struct Release {
    tag_name: String,
    body: Option<String>,
    draft: bool,
    prerelease: bool,
    published_at: Option<String>,
}

/// Lists the tags of the published releases.
pub fn list(client: &Client, api: &str, repository: &str) -> Result<Listing> {
    let mut url = releases(api, repository)?;
    url.set_query(Some("per_page=100"));
    let mut listing = Listing::default();
    for page in 0..MAX_PAGES {
        let response = get(client, &url)?;
        // GitHub gives the newest thousand, and refuses the page after them.
        if page > 0 && response.status == StatusCode::UNPROCESSABLE_ENTITY {
            return Ok(Listing { is_partial: true, ..listing });
        }
        let response = error_for_status(response)?;
        for release in response.json::<Vec<Release>>()?.into_iter().filter(|it| !it.draft) {
            if release.prerelease {
                listing.unstable.insert(release.tag_name.clone());
            }
            let time = release.published_at.and_then(|text| text.parse().ok());
            listing.published.extend(time.map(|time| (release.tag_name.clone(), time)));
            listing.versions.push(release.tag_name);
        }
        let Some(next) = next_page(&url, &response)? else { return Ok(listing) };
        url = next;
    }
    Err(too_many_pages())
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
