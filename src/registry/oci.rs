//! One repository in an OCI registry: its tags, their digests and charts, and signing in.

use std::sync::{Mutex, PoisonError, mpsc};

use base64::Engine;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::{Method, StatusCode};
use http_auth::{ChallengeParser, ChallengeRef};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;

use super::api::{self, error_for_status, pages};
use super::{ChartArchive, ImageReference};
use crate::diagnostic::{Diagnostic, Result};
use crate::http::{Client, REQUEST_TIMEOUT, Response, may_redirect, secure_url};

/// The manifests that we accept. With the index types, a multi-platform image gives the digest that
/// `docker pull` prints.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";

const CHART_TYPE: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const FORM_TYPE: &str = "application/x-www-form-urlencoded";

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

    /// Lists every tag.
    pub fn tags(&self, client: &Client) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            // Null is an empty list, but a reply without the key is no list at all.
            #[serde(deserialize_with = "Option::deserialize")]
            tags: Option<Vec<String>>,
        }
        let mut url = self.route("tags/list");
        url.set_query(Some("n=1000"));
        let pages: Vec<Page> = pages(url, |url| self.send(client, Method::GET, url, "*/*"))?;
        Ok(pages.into_iter().filter_map(|page| page.tags).flatten().collect())
    }

    /// Looks up the digest of the manifest at `tag`.
    pub fn digest(&self, client: &Client, tag: &str) -> Result<String> {
        let url = self.route(&format!("manifests/{tag}"));
        // Docker Hub counts a GET as a pull, but not a HEAD.
        let response = error_for_status(self.send(client, Method::HEAD, &url, MANIFEST_TYPES)?)?;
        let stated = response.header("docker-content-digest");
        if let Some(digest) = stated.filter(|digest| ImageReference::is_digest(digest)) {
            return Ok(digest.to_owned());
        }
        let manifest = error_for_status(self.send(client, Method::GET, &url, MANIFEST_TYPES)?)?;
        Ok(digest_of(&manifest.body))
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

    /// Sends a request, and once more if the registry challenges it and there is an answer.
    fn send(&self, client: &Client, method: Method, url: &Url, accept: &str) -> Result<Response> {
        let mut authorization = self.authorization.lock().unwrap_or_else(PoisonError::into_inner);
        let mut has_answered = false;
        loop {
            let response =
                api::send(client, method.clone(), url, |request| match &*authorization {
                    Some(value) if url.origin() == self.registry.origin() => {
                        request.header("accept", accept).header("authorization", value)
                    }
                    _ => request.header("accept", accept),
                })?;
            // A challenge from the end of a redirect is a stranger's.
            let is_own = response.url.origin() == self.registry.origin();
            if has_answered || !is_own || response.status != StatusCode::UNAUTHORIZED {
                return Ok(response);
            }
            *authorization =
                self.answer(client, response.header("www-authenticate").unwrap_or(""))?;
            if authorization.is_none() {
                return Ok(response);
            }
            has_answered = true;
        }
    }

    /// Builds the `Authorization` header that answers a `WWW-Authenticate` header.
    fn answer(&self, client: &Client, header: &str) -> Result<Option<String>> {
        let credential = saved_credential(&self.registry)?;
        if let Some(Ok(challenge)) = ChallengeParser::new(header).next()
            && challenge.scheme.eq_ignore_ascii_case("bearer")
        {
            return Ok(Some(format!("Bearer {}", self.token(client, &challenge, credential)?)));
        }
        let Some(DockerCredential::UsernamePassword(user, password)) = credential else {
            return Ok(None);
        };
        let pair = base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
        Ok(Some(format!("Basic {pair}")))
    }

    fn token(
        &self,
        client: &Client,
        challenge: &ChallengeRef,
        credential: Option<DockerCredential>,
    ) -> Result<String> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let realm = parameter(challenge, "realm").and_then(|realm| self.registry.join(&realm).ok());
        let mut realm =
            realm.filter(|realm| may_redirect(&self.registry, realm)).ok_or_else(|| {
                Diagnostic::error("the registry names no HTTPS address that gives out its tokens")
            })?;
        let mut wanted = vec![("scope", format!("repository:{}:pull", self.path))];
        wanted.extend(parameter(challenge, "service").map(|service| ("service", service)));
        let credential = credential.filter(|_| shares_a_domain(&self.registry, &realm));
        let response = if let Some(DockerCredential::IdentityToken(secret)) = &credential {
            let mut form = url::form_urlencoded::Serializer::new(String::new());
            form.extend_pairs([("grant_type", "refresh_token"), ("client_id", "stackbridge")]);
            let form = form.append_pair("refresh_token", secret).extend_pairs(wanted).finish();
            api::send(client, Method::POST, &realm, |request| {
                request.header("content-type", FORM_TYPE).body(form.clone())
            })
        } else {
            realm.query_pairs_mut().extend_pairs(wanted);
            api::send(client, Method::GET, &realm, |request| match &credential {
                Some(DockerCredential::UsernamePassword(user, password)) => {
                    request.basic_auth(user, Some(password))
                }
                _ => request,
            })
        };
        let response = error_for_status(response?)?;
        let grant: Grant = response.json()?;
        let token = grant.token.into_iter().chain(grant.access_token).find(|text| !text.is_empty());
        token.ok_or_else(|| response.error("gave no token"))
    }
}

fn parameter(challenge: &ChallengeRef, name: &str) -> Option<String> {
    let (_, value) = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value.to_unescaped())
}

/// Whether the token service is the registry itself, its parent domain or a sibling, as
/// `auth.docker.io` is for `registry-1.docker.io`.
fn shares_a_domain(registry: &Url, realm: &Url) -> bool {
    let Some((ours, theirs)) = registry.domain().zip(realm.domain()) else {
        return registry.origin() == realm.origin();
    };
    let parent = ours.split_once('.').map(|(_, rest)| rest).filter(|rest| rest.contains('.'));
    let domain = parent.unwrap_or(ours);
    theirs == domain || theirs.ends_with(&format!(".{domain}"))
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Reads the login from Docker's configuration, or from the helper that it names.
fn saved_credential(registry: &Url) -> Result<Option<DockerCredential>> {
    let server = match &registry[url::Position::BeforeHost..url::Position::AfterPort] {
        "registry-1.docker.io" => "https://index.docker.io/v1/".to_owned(),
        host => host.to_owned(),
    };
    // A helper may wait for a keychain to be unlocked.
    let (sender, receiver) = mpsc::channel();
    let asked = server.clone();
    std::thread::spawn(move || sender.send(docker_credential::get_credential(&asked)));
    let reason = match receiver.recv_timeout(REQUEST_TIMEOUT) {
        Ok(Err(CredentialRetrievalError::CredentialDecodingError)) => "`auth` is not valid",
        // Helpers also fail to say "none saved". Their output is never shown: it may hold a secret.
        Ok(credential) => return Ok(credential.ok()),
        Err(_) => "the helper did not answer",
    };
    Err(Diagnostic::error(format!("cannot get Docker's credentials for {server}: {reason}"))
        .fix("run `docker login`, or point DOCKER_CONFIG at an empty folder"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(registry: &str, realm: &str) -> bool {
        shares_a_domain(&registry.parse().unwrap(), &realm.parse().unwrap())
    }

    #[test]
    fn credentials_stay_within_the_registrys_domain() {
        assert!(shares("https://registry.a.test", "https://auth.a.test/token"));
        assert!(shares("https://registry.a.test", "https://a.test/jwt"));
        assert!(!shares("https://a.test", "https://b.test"));
        assert!(!shares("https://registry.a.test", "https://nota.test"));
        assert!(!shares("http://127.0.0.1:1", "http://127.0.0.1:2"));
    }

    #[test]
    fn reads_a_challenge_whose_values_hold_commas() {
        let challenge = r#"Bearer scope="repository:a:pull,push",realm="https://a.test",service=s"#;
        let challenge = ChallengeParser::new(challenge).next().unwrap().unwrap();
        assert_eq!(parameter(&challenge, "realm").unwrap(), "https://a.test");
        assert_eq!(parameter(&challenge, "service").unwrap(), "s");
    }
}
