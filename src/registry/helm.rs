//! A Helm repository's `index.yaml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use http::Method;
use url::Url;

use super::api::{error_for_status, send};
use crate::diagnostic::{Diagnostic, Result, Source, suggest};
use crate::env::variable;
use crate::http::{Client, secure_url};
use crate::yaml::{self, Duplicates, Node};

/// A repository's versions, by chart.
pub struct Index(BTreeMap<String, Vec<String>>);

impl Index {
    /// Downloads and parses the index of `repository`.
    pub fn fetch(client: &Client, repository: &str) -> Result<Self> {
        let mut url = secure_url(repository)?;
        let login = saved_login(&url)?;
        url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/')));
        let response = send(client, Method::GET, &url, |request| match &login {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request,
        });
        let mut response = error_for_status(response?)?;
        let index = first_document(response.location(), std::mem::take(&mut response.body))?
            .filter(|index| index["entries"].as_map().is_some())
            .ok_or_else(|| response.error("is not the index of a Helm repository"))?;
        let charts = index["entries"].entries().map(|(chart, releases)| {
            let versions = releases.items().iter().filter_map(|release| release["version"].text());
            (chart.to_owned(), versions.map(str::to_owned).collect())
        });
        Ok(Self(charts.collect()))
    }

    /// Lists the versions of `chart`.
    pub fn versions(&self, chart: &str) -> Result<Vec<String>> {
        self.0.get(chart).cloned().ok_or_else(|| {
            Diagnostic::error(format!("the repository has no chart `{chart}`"))
                .fix(suggest(chart, self.0.keys().map(String::as_str)))
        })
    }
}

/// What `helm repo add --username` saved for this very repository.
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
