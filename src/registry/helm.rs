//! A Helm repository's `index.yaml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use http::Method;
use sha2::{Digest, Sha256};
use url::Url;

use super::api::{error_for_status, send};
use crate::diagnostic::{Diagnostic, Result, Source, suggest};
use crate::env::variable;
use crate::http::{Client, Response, may_redirect, secure_url};
use crate::yaml::{self, Duplicates, Node};

/// A repository's charts.
pub struct Index {
    url: Url,
    /// The user's name and password.
    login: Option<(String, String)>,
    charts: BTreeMap<String, Vec<Release>>,
}

/// One version of a chart.
pub struct Release {
    version: String,
    /// Where its archive is. It may start from the index.
    pub url: String,
    /// The archive's SHA-256, if the index has it.
    digest: Option<String>,
}

impl Index {
    /// Downloads and parses the index of `repository`.
    pub fn fetch(client: &Client, repository: &str) -> Result<Self> {
        let mut url = secure_url(repository)?;
        let login = saved_login(&url)?;
        url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/')));
        let mut index = Self { url, login, charts: BTreeMap::new() };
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
    pub fn versions(&self, chart: &str) -> Result<Vec<String>> {
        Ok(self.releases(chart)?.iter().map(|release| release.version.clone()).collect())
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

    /// Only the repository's own server gets the login.
    fn get(&self, client: &Client, url: &Url) -> Result<Response> {
        let login = self.login.as_ref().filter(|_| url.origin() == self.url.origin());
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
        })
    }
}

/// Reads what `helm repo add --username` saved for this very repository.
fn saved_login(repository: &Url) -> Result<Option<(String, String)>> {
    let default = dirs::preference_dir().map(|folder| folder.join("helm/repositories.yaml"));
    let path =
        variable("HELM_REPOSITORY_CONFIG").map(PathBuf::from).or(default).unwrap_or_default();
    let Ok(bytes) = std::fs::read(&path) else { return Ok(None) };
    let wanted = repository.as_str().trim_end_matches('/');
    Ok(first_document(path.display().to_string(), bytes)?.and_then(|saved| {
        let entry = saved["repositories"].items().iter().find(|entry| {
            entry["url"].text().is_some_and(|url| url.trim_end_matches('/') == wanted)
        })?;
        let user = entry["username"].text().filter(|user| !user.is_empty())?;
        Some((user.to_owned(), entry["password"].text()?.to_owned()))
    }))
}

/// Parses the first YAML document, if there is one. Bytes that are not text are an error.
fn first_document(name: String, bytes: Vec<u8>) -> Result<Option<Node>> {
    let documents = yaml::parse_with(&Source::from_bytes(name, bytes)?, Duplicates::LastWins);
    Ok(documents.unwrap_or_default().into_iter().next())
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
