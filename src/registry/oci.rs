//! One repository in an OCI registry: its tags, their digests and dates, and its charts.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use http::{Method, StatusCode};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use url::Url;

use super::api::{self, error_for_status, next_page, too_many_pages};
use super::challenge::Challenge;
use super::{ChartArchive, ImageReference, Listing, logins};
use crate::diagnostic::{Diagnostic, Result};
use crate::http::{Client, MAX_PAGES, Response, secure_url};

/// The manifests that we accept. With the index types, a multi-platform image gives the digest that
/// `docker pull` prints.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";

const CHART_TYPE: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
/// How many tags are asked for at once.
const PAGE_SIZE: usize = 1000;
/// A registry that gives fewer has a limit of its own, which is a multiple of this.
const ROUND_SIZE: usize = 50;

/// A session with one repository of a registry.
pub struct Repository {
    registry: Url,
    path: String,
    /// The header that the last challenge led to.
    authorization: Mutex<Option<String>>,
}

impl Repository {
    /// Starts a session. `url` is the registry's origin, followed by the repository.
    pub fn at(url: &str) -> Result<Self> {
        let registry = secure_url(url)?;
        let path = registry.path().trim_matches('/').to_owned();
        Ok(Self { registry, path, authorization: Mutex::default() })
    }

    /// Lists the tags.
    pub fn tags(&self, client: &Client) -> Result<Listing> {
        #[derive(Deserialize)]
        struct Page {
            // Null is an empty list, but a reply without the key is no list at all.
            #[serde(deserialize_with = "Option::deserialize")]
            tags: Option<Vec<String>>,
        }
        let mut first = self.route("tags/list");
        first.set_query(Some(&format!("n={PAGE_SIZE}")));
        let (mut url, mut tags) = (first.clone(), BTreeSet::new());
        let listing =
            |tags, is_partial| Listing { is_partial, ..Listing::of(Vec::from_iter(tags)) };
        for _ in 0..MAX_PAGES {
            let response = error_for_status(self.send(client, Method::GET, &url, "*/*")?)?;
            let page = response.json::<Page>()?.tags.unwrap_or_default();
            let known = tags.len();
            tags.extend(page.iter().cloned());
            // The specification lets a registry leave the link out, even after a full page.
            let may_be_full = page.len() <= PAGE_SIZE && page.len().is_multiple_of(ROUND_SIZE);
            url = match (next_page(&url, &response)?, page.last()) {
                (Some(next), _) => next,
                // The same page again: the registry does not heed `last`.
                (None, Some(_)) if tags.len() == known => {
                    return Ok(listing(tags, page.len() == PAGE_SIZE));
                }
                (None, Some(last)) if may_be_full => {
                    let mut next = first.clone();
                    next.query_pairs_mut().append_pair("last", last);
                    next
                }
                (None, _) => return Ok(listing(tags, false)),
            };
        }
        Err(too_many_pages())
    }

    /// Looks up the digest of the manifest at `tag`, if there is that tag.
    pub fn digest(&self, client: &Client, tag: &str) -> Result<Option<String>> {
        let url = self.route(&format!("manifests/{tag}"));
        // Docker Hub counts a GET as a pull, but not a HEAD.
        let response = self.send(client, Method::HEAD, &url, MANIFEST_TYPES)?;
        if response.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let response = error_for_status(response)?;
        let stated = response.header("docker-content-digest");
        if let Some(digest) = stated.filter(|digest| ImageReference::is_digest(digest)) {
            return Ok(Some(digest.to_owned()));
        }
        let manifest = error_for_status(self.send(client, Method::GET, &url, MANIFEST_TYPES)?)?;
        Ok(Some(digest_of(&manifest.body)))
    }

    /// Reads when a chart or an image says that it was made. An index speaks through its first image.
    pub fn created(&self, client: &Client, tag: &str) -> Result<Option<Timestamp>> {
        let read = |kind, reference: &str| {
            self.get(client, kind, reference, MANIFEST_TYPES)?.json::<Json>()
        };
        let annotated =
            |it: &Json| plausible_time(&it["annotations"]["org.opencontainers.image.created"]);
        let mut manifest = read("manifests", tag)?;
        if let (None, Some(first)) =
            (annotated(&manifest), manifest["manifests"][0]["digest"].as_str())
        {
            manifest = read("manifests", first)?;
        }
        match (annotated(&manifest), manifest["config"]["digest"].as_str()) {
            (None, Some(config)) => Ok(plausible_time(&read("blobs", config)?["created"])),
            (time, _) => Ok(time),
        }
    }

    /// Downloads the chart at a tag or a digest.
    pub fn chart(&self, client: &Client, reference: &str) -> Result<ChartArchive> {
        #[derive(Deserialize)]
        struct Manifest {
            layers: Vec<Layer>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Layer {
            media_type: String,
            digest: String,
        }
        let response = self.get(client, "manifests", reference, MANIFEST_TYPES)?;
        let Manifest { layers } = response.json()?;
        let layer = layers.iter().find(|layer| layer.media_type == CHART_TYPE).or(layers.first());
        let layer = layer.filter(|layer| ImageReference::is_digest(&layer.digest));
        let layer = layer.ok_or_else(|| response.error("holds no chart"))?;
        let bytes = self.get(client, "blobs", &layer.digest, "*/*")?.body;
        Ok(ChartArchive { bytes, manifest_digest: Some(digest_of(&response.body)) })
    }

    /// Fetches a manifest or a blob. One that is named by its digest must have that.
    fn get(&self, client: &Client, kind: &str, reference: &str, accept: &str) -> Result<Response> {
        let is_digest = ImageReference::is_digest(reference);
        if !is_digest && !ImageReference::is_tag(reference) {
            return Err(Diagnostic::error(format!("`{reference}` is neither a tag nor a digest")));
        }
        let url = self.route(&format!("{kind}/{reference}"));
        let response = error_for_status(self.send(client, Method::GET, &url, accept)?)?;
        if is_digest && digest_of(&response.body) != reference {
            return Err(response.error("does not have the digest that names it"));
        }
        Ok(response)
    }

    fn route(&self, below: &str) -> Url {
        let mut url = self.registry.clone();
        url.set_path(&format!("/v2/{}/{below}", self.path));
        url
    }

    /// Sends a request. If the registry challenges it, it tries each saved login, and then none.
    fn send(&self, client: &Client, method: Method, url: &Url, accept: &str) -> Result<Response> {
        let mut authorization = self.authorization.lock().unwrap_or_else(PoisonError::into_inner);
        let send = |authorization: &Option<String>| {
            api::send(client, method.clone(), url, |request| match authorization {
                Some(value) if url.origin() == self.registry.origin() => {
                    request.header("accept", accept).header("authorization", value)
                }
                _ => request.header("accept", accept),
            })
        };
        let refusal = send(&authorization)?;
        // A challenge from the end of a redirect is a stranger's.
        if refusal.url.origin() != self.registry.origin()
            || refusal.status != StatusCode::UNAUTHORIZED
        {
            return Ok(refusal);
        }
        let header = refusal.header("www-authenticate").unwrap_or("");
        let challenge = Challenge { registry: &self.registry, path: &self.path, header };
        let mut first_failure = None;
        for login in logins::of_registry(&self.registry)?.iter().map(Some).chain([None]) {
            let answer = challenge.answer(client, login);
            let Some(answer) = answer.transpose() else { continue };
            let outcome = answer.and_then(|value| {
                *authorization = Some(value);
                send(&authorization)
            });
            if outcome.as_ref().is_ok_and(|it| !matches!(it.status.as_u16(), 401 | 403)) {
                return outcome;
            }
            first_failure.get_or_insert(outcome);
        }
        first_failure.unwrap_or(Ok(refusal))
    }
}

/// Reads a time. A reproducible build gives 1970 or 1980, which says nothing.
fn plausible_time(value: &Json) -> Option<Timestamp> {
    const YEAR_2000: i64 = 946_684_800;
    value.as_str()?.parse().ok().filter(|time: &Timestamp| time.as_second() >= YEAR_2000)
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
