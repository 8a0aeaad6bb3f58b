//! A Helm repository's `index.yaml`.

use std::collections::BTreeMap;

use http::Method;
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use url::Url;

use super::Listing;
use super::api::{error_for_status, send};
use super::logins::{self, RepositoryAccess, first_document};
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::http::{Client, Response, may_redirect, secure_url};
use crate::yaml::Node;

/// A repository's charts.
pub struct Index {
    url: Url,
    access: RepositoryAccess,
    charts: BTreeMap<String, Vec<Release>>,
}

/// One version of a chart.
pub struct Release {
    version: String,
    /// Where its archive is. It may start from the index.
    pub url: String,
    /// The archive's SHA-256, if the index has it.
    digest: Option<String>,
    created: Option<Timestamp>,
}

impl Index {
    /// Downloads and parses the index of `repository`.
    pub fn fetch(client: &Client, repository: &str) -> Result<Self> {
        let mut url = secure_url(repository)?;
        let access = logins::of_repository(&url)?;
        url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/')));
        let mut index = Self { url, access, charts: BTreeMap::new() };
        let mut response = index.get(client, &index.url)?;
        let document = first_document(response.location(), std::mem::take(&mut response.body))?
            .filter(|document| document["entries"].as_map().is_some())
            .ok_or_else(|| response.error("is not the index of a Helm repository"))?;
        for (chart, releases) in document["entries"].entries() {
            let releases = releases.items().iter().filter_map(Release::read);
            index.charts.insert(chart.to_owned(), releases.collect());
        }
        Ok(index)
    }

    /// Lists the versions of `chart`.
    pub fn versions(&self, chart: &str) -> Result<Listing> {
        let mut listing = Listing::default();
        for Release { version, created, .. } in self.releases(chart)? {
            listing.versions.push(version.clone());
            listing.published.extend(created.map(|time| (version.clone(), time)));
        }
        Ok(listing)
    }

    /// Finds one version of `chart`.
    pub fn release(&self, chart: &str, version: &str) -> Result<&Release> {
        let mut releases = self.releases(chart)?.iter();
        let found = releases.find(|release| release.version == version && !release.url.is_empty());
        found
            .ok_or_else(|| Diagnostic::error(format!("the index has no URL for {chart} {version}")))
    }

    /// Downloads a release's archive from `url`, and holds it to the index's digest.
    pub fn download(&self, client: &Client, url: &str, release: &Release) -> Result<Vec<u8>> {
        let url = self.url.join(url).ok().filter(|url| may_redirect(&self.url, url));
        let url =
            url.ok_or_else(|| Diagnostic::error("the index names no HTTPS address for it"))?;
        let response = self.get(client, &url)?;
        let actual = hex::encode(Sha256::digest(&response.body));
        match &release.digest {
            Some(digest) if !digest.trim_start_matches("sha256:").eq_ignore_ascii_case(&actual) => {
                Err(response.error("does not have the digest that the index gives"))
            }
            _ => Ok(response.body),
        }
    }

    fn releases(&self, chart: &str) -> Result<&[Release]> {
        self.charts.get(chart).map(Vec::as_slice).ok_or_else(|| {
            Diagnostic::error(format!("the repository has no chart `{chart}`"))
                .fix(suggest(chart, self.charts.keys().map(String::as_str)))
        })
    }

    /// Only the repository's own server gets the login, and is held to its certificates.
    fn get(&self, client: &Client, url: &Url) -> Result<Response> {
        let access = Some(&self.access).filter(|_| url.origin() == self.url.origin());
        let login = access.and_then(|access| access.login.as_ref());
        let client = access.and_then(|access| access.client.as_ref()).unwrap_or(client);
        error_for_status(send(client, Method::GET, url, |request| match login {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request,
        })?)
    }
}

impl Release {
    fn read(entry: &Node) -> Option<Self> {
        Some(Self {
            version: entry["version"].text()?.to_owned(),
            url: entry["urls"].texts().next().unwrap_or_default().to_owned(),
            digest: entry["digest"].text().filter(|text| !text.is_empty()).map(str::to_owned),
            created: entry["created"].text().and_then(|text| text.parse().ok()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_that_is_not_text_is_an_error() {
        let error = first_document("index.yaml".into(), b"entries: caf\xe9".to_vec()).unwrap_err();
        assert_eq!(error.message, "`index.yaml` is not UTF-8 text");
    }
}
