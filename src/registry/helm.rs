//! A Helm repository's `index.yaml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ::http::Method;
use url::Url;

use super::http::Http;
use super::protocol::{secure_url, variable};
use crate::diagnostic::{Diagnostic, Result, Source, suggest};
use crate::yaml::{self, Duplicates, Node};

/// Versions by chart.
pub struct Index(BTreeMap<String, Vec<String>>);

impl Index {
    pub fn fetch(http: &Http, repository: &str) -> Result<Self> {
        let mut url = secure_url(repository)?;
        let login = saved_login(&url);
        url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/')));
        let reply = http.send(Method::GET, &url, |request| match &login {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request,
        });
        let reply = reply?.ok()?;
        let index = first_document(&reply.body).filter(|index| index["entries"].as_map().is_some());
        let index = index.ok_or_else(|| reply.fault("is not the index of a Helm repository"))?;
        let versions = |releases: &Node| {
            let texts = releases.items().iter().filter_map(|release| release["version"].text());
            texts.map(str::to_owned).collect()
        };
        let charts = index["entries"].entries();
        Ok(Self(charts.map(|(chart, releases)| (chart.to_owned(), versions(releases))).collect()))
    }

    pub fn of(&self, chart: &str) -> Result<Vec<String>> {
        self.0.get(chart).cloned().ok_or_else(|| {
            Diagnostic::error(format!("the repository has no chart `{chart}`"))
                .fix(suggest(chart, self.0.keys().map(String::as_str)))
        })
    }
}

/// What `helm repo add --username` saved for this very repository.
fn saved_login(repository: &Url) -> Option<(String, String)> {
    let default = || Some(dirs::preference_dir()?.join("helm/repositories.yaml"));
    let path = variable("HELM_REPOSITORY_CONFIG").map(PathBuf::from).or_else(default)?;
    let saved = first_document(&std::fs::read(path).ok()?)?;
    let wanted = repository.as_str().trim_end_matches('/');
    let is_it =
        |entry: &&Node| entry["url"].text().is_some_and(|it| it.trim_end_matches('/') == wanted);
    let entry = saved["repositories"].items().iter().find(is_it)?;
    let user = entry["username"].text().filter(|user| !user.is_empty())?;
    Some((user.to_owned(), entry["password"].text()?.to_owned()))
}

fn first_document(bytes: &[u8]) -> Option<Node> {
    let source = Source::new("", String::from_utf8_lossy(bytes));
    yaml::parse_with(&source, Duplicates::LastWins).ok()?.into_iter().next()
}
