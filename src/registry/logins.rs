//! What `docker login`, `helm registry login` and `helm repo add` have saved.

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde_json::Value as Json;
use url::Url;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::env::variable;
use crate::http::{Client, REQUEST_TIMEOUT};
use crate::yaml::{self, Duplicates, Node};

/// How to reach one Helm repository.
#[derive(Default)]
pub struct RepositoryAccess {
    /// The user's name and password.
    pub login: Option<(String, String)>,
    /// A client with the repository's certificates, if it has any.
    pub client: Option<Client>,
}

/// Reads the logins for a registry: Docker's, and then Helm's.
pub fn of_registry(registry: &Url) -> Result<Vec<DockerCredential>> {
    let server = match &registry[url::Position::BeforeHost..url::Position::AfterPort] {
        "registry-1.docker.io" => "https://index.docker.io/v1/",
        host => host,
    };
    let docker = variable("DOCKER_CONFIG").map(PathBuf::from);
    let docker = docker.or_else(|| Some(dirs::home_dir()?.join(".docker")));
    let files = [
        docker.map(|folder| folder.join("config.json")),
        helm_file("HELM_REGISTRY_CONFIG", "registry/config.json"),
    ];
    let mut logins = Vec::new();
    for file in files.iter().flatten() {
        logins.extend(in_config(file, server)?);
    }
    logins.dedup();
    Ok(logins)
}

/// Reads a login from a `config.json`, or from the helper that it names.
fn in_config(file: &Path, server: &str) -> Result<Option<DockerCredential>> {
    let config = std::fs::read(file).ok().and_then(|it| serde_json::from_slice::<Json>(&it).ok());
    let Some(mut config) = config else { return Ok(None) };
    // Docker leaves an empty field where a helper has the login, or after a logout.
    let entries = config.get_mut("auths").and_then(Json::as_object_mut).into_iter().flatten();
    for fields in entries.filter_map(|(_, entry)| entry.as_object_mut()) {
        fields.retain(|_, value| value != "");
    }
    // A helper may wait for a keychain to be unlocked.
    let (sender, receiver) = mpsc::channel();
    let (config, asked) = (config.to_string(), server.to_owned());
    std::thread::spawn(move || {
        sender.send(docker_credential::get_credential_from_reader(config.as_bytes(), &asked))
    });
    let reason = match receiver.recv_timeout(REQUEST_TIMEOUT) {
        Ok(Err(CredentialRetrievalError::CredentialDecodingError)) => "`auth` is not valid",
        // Helpers also fail to say "none saved". Their output is never shown: it may hold a secret.
        Ok(credential) => return Ok(credential.ok()),
        Err(_) => "the helper did not answer",
    };
    Err(Diagnostic::error(format!("cannot get the credentials for {server}: {reason}"))
        .note(format!("they are in `{}`", file.display()))
        .fix("run `docker login` or `helm registry login` again, or remove the entry"))
}

/// Reads what `helm repo add` saved for this very repository.
pub fn of_repository(repository: &Url) -> Result<RepositoryAccess> {
    let path = helm_file("HELM_REPOSITORY_CONFIG", "repositories.yaml").unwrap_or_default();
    let Ok(bytes) = std::fs::read(&path) else { return Ok(RepositoryAccess::default()) };
    let saved = first_document(path.display().to_string(), bytes)?;
    let wanted = repository.as_str().trim_end_matches('/');
    let mut entries = saved.iter().flat_map(|saved| saved["repositories"].items());
    let entry =
        entries.find(|it| it["url"].text().is_some_and(|url| url.trim_end_matches('/') == wanted));
    let field = |key: &str| entry?[key].text().filter(|text| !text.is_empty());
    let pem = |key| field(key).map(|file| read_pem(file, key, &path)).transpose();

    let identity = pem("certFile")?.zip(pem("keyFile")?).map(|(it, key)| [it, key].join(&b'\n'));
    let authorities = pem("caFile")?;
    let client = (authorities.is_some() || identity.is_some())
        .then(|| Client::with_certificates(authorities.as_deref(), identity.as_deref()));
    let login = field("username").map(|user| (user.into(), field("password").unwrap_or("").into()));
    Ok(RepositoryAccess { login, client: client.transpose()? })
}

fn read_pem(file: &str, key: &str, named_in: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).map_err(|error| {
        Diagnostic::error(format!("cannot read `{file}`: {error}"))
            .fix(format!("correct the `{key}` in `{}`", named_in.display()))
    })
}

/// Finds one of Helm's files, which has a variable of its own.
fn helm_file(own_variable: &str, name: &str) -> Option<PathBuf> {
    let home = variable("HELM_CONFIG_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(dirs::preference_dir()?.join("helm")));
    variable(own_variable).map(PathBuf::from).or(home.map(|folder| folder.join(name)))
}

/// Parses the first YAML document, if there is one. Bytes that are not text are an error.
pub fn first_document(name: String, bytes: Vec<u8>) -> Result<Option<Node>> {
    let documents = yaml::parse_with(&Source::from_bytes(name, bytes)?, Duplicates::LastWins);
    Ok(documents.unwrap_or_default().into_iter().next())
}
