//! One repository in an OCI registry: its tags, their digests, and signing in.

use std::sync::{LazyLock, Mutex, PoisonError, mpsc};

use ::http::{Method, StatusCode};
use base64::Engine;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use regex::Regex;
use reqwest::blocking::RequestBuilder;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;

use super::ImageReference;
use super::http::{Http, Reply, may_lead, pages};
use super::protocol::{REQUEST_LIMIT, header, secure_url};
use crate::diagnostic::{Diagnostic, Result};

/// With the index types, a multi-platform image gives the digest that `docker pull` prints.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";

static PARAMETER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(\w+)=(?:"([^"]*)"|([^,\s]*))"#).ok());

pub struct Repository {
    registry: Url,
    path: String,
    /// The header that the last challenge led to.
    authorization: Mutex<Option<String>>,
}

impl Repository {
    /// `url` is the registry's origin, followed by the repository.
    pub fn at(url: &str) -> Result<Self> {
        let registry = secure_url(url)?;
        let path = registry.path().trim_matches('/').to_owned();
        Ok(Self { registry, path, authorization: Mutex::default() })
    }

    pub fn tags(&self, http: &Http) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            // Null is an empty list, but a reply without the key is no list at all.
            #[serde(deserialize_with = "Option::deserialize")]
            tags: Option<Vec<String>>,
        }
        let mut url = self.route("tags/list");
        url.set_query(Some("n=1000"));
        let pages: Vec<Page> = pages(url, |url| self.send(http, Method::GET, url, "*/*"))?;
        Ok(pages.into_iter().filter_map(|page| page.tags).flatten().collect())
    }

    pub fn digest(&self, http: &Http, tag: &str) -> Result<String> {
        let url = self.route(&format!("manifests/{tag}"));
        // Docker Hub counts a GET as a pull, but not a HEAD.
        let reply = self.send(http, Method::HEAD, &url, MANIFEST_TYPES)?.ok()?;
        let stated = header(&reply.headers, "docker-content-digest");
        if let Some(digest) = stated.filter(|digest| ImageReference::is_digest(digest)) {
            return Ok(digest.to_owned());
        }
        let hash = Sha256::digest(self.send(http, Method::GET, &url, MANIFEST_TYPES)?.ok()?.body);
        Ok(hash.iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}")))
    }

    fn route(&self, below: &str) -> Url {
        let mut url = self.registry.clone();
        url.set_path(&format!("/v2/{}/{below}", self.path));
        url
    }

    fn send(&self, http: &Http, method: Method, url: &Url, accept: &str) -> Result<Reply> {
        let is_own = |url: &Url| url.origin() == self.registry.origin();
        let attempt = |authorization: Option<&String>| {
            http.send(method.clone(), url, |request| {
                let request = request.header("accept", accept);
                let own = authorization.filter(|_| is_own(url));
                own.into_iter().fold(request, |request, it| request.header("authorization", it))
            })
        };
        let mut authorization = self.authorization.lock().unwrap_or_else(PoisonError::into_inner);
        let reply = attempt(authorization.as_ref())?;
        // A challenge from the end of a redirect is a stranger's.
        if reply.status != StatusCode::UNAUTHORIZED || !is_own(&reply.url) {
            return Ok(reply);
        }
        *authorization =
            self.answer(http, header(&reply.headers, "www-authenticate").unwrap_or(""))?;
        if authorization.is_some() { attempt(authorization.as_ref()) } else { Ok(reply) }
    }

    fn answer(&self, http: &Http, challenge: &str) -> Result<Option<String>> {
        let credential = saved_credential(&self.registry)?;
        if challenge.to_lowercase().starts_with("bearer") {
            return Ok(Some(format!("Bearer {}", self.token(http, challenge, credential)?)));
        }
        let Some(DockerCredential::UsernamePassword(user, password)) = credential else {
            return Ok(None);
        };
        let pair = base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
        Ok(Some(format!("Basic {pair}")))
    }

    fn token(
        &self,
        http: &Http,
        challenge: &str,
        credential: Option<DockerCredential>,
    ) -> Result<String> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let realm = parameter(challenge, "realm").and_then(|realm| self.registry.join(realm).ok());
        let mut realm = realm.filter(|realm| may_lead(&self.registry, realm)).ok_or_else(|| {
            Diagnostic::error("the registry names no HTTPS address that gives out its tokens")
        })?;
        let scope = format!("repository:{}:pull", self.path);
        let service = parameter(challenge, "service").map(|service| ("service", service));
        let wanted = || [("scope", scope.as_str())].into_iter().chain(service);
        let credential = credential.filter(|_| shares_a_domain(&self.registry, &realm));
        let reply = if let Some(DockerCredential::IdentityToken(secret)) = &credential {
            let mut form = url::form_urlencoded::Serializer::new(String::new());
            form.extend_pairs([("grant_type", "refresh_token"), ("client_id", "stackbridge")]);
            let form = form.append_pair("refresh_token", secret).extend_pairs(wanted()).finish();
            http.send(Method::POST, &realm, |request| {
                request
                    .header("content-type", "application/x-www-form-urlencoded")
                    .body(form.clone())
            })
        } else {
            realm.query_pairs_mut().extend_pairs(wanted());
            http.send(Method::GET, &realm, |request: RequestBuilder| match &credential {
                Some(DockerCredential::UsernamePassword(user, password)) => {
                    request.basic_auth(user, Some(password))
                }
                _ => request,
            })
        };
        let reply = reply?.ok()?;
        let grant: Grant = reply.json()?;
        let token = grant.token.into_iter().chain(grant.access_token).find(|it| !it.is_empty());
        token.ok_or_else(|| reply.fault("gave no token"))
    }
}

fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = PARAMETER.as_ref()?.captures_iter(challenge);
    let pair = pairs.find(|pair| pair[1].eq_ignore_ascii_case(name))?;
    Some(pair.get(2).or(pair.get(3))?.as_str())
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

/// From Docker's configuration or the helper that it names.
fn saved_credential(registry: &Url) -> Result<Option<DockerCredential>> {
    let server = match &registry[url::Position::BeforeHost..url::Position::AfterPort] {
        "registry-1.docker.io" => "https://index.docker.io/v1/".to_owned(),
        host => host.to_owned(),
    };
    let failed = |reason: &str| {
        Diagnostic::error(format!("cannot get Docker's credentials for {server}: {reason}"))
            .fix("run `docker login`, or point DOCKER_CONFIG at an empty folder")
    };
    // A helper may wait for a keychain to be unlocked.
    let (sender, receiver) = mpsc::channel();
    let asked = server.clone();
    std::thread::spawn(move || sender.send(docker_credential::get_credential(&asked)));
    match receiver.recv_timeout(REQUEST_LIMIT).map_err(|_| failed("the helper did not answer"))? {
        Ok(credential) => Ok(Some(credential)),
        Err(CredentialRetrievalError::CredentialDecodingError) => {
            Err(failed("`auth` is not valid"))
        }
        // Helpers also fail to say "none saved". Their output is never shown: it may hold a secret.
        Err(_) => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_stay_within_the_registrys_domain() {
        let shares = |a: &str, b: &str| shares_a_domain(&a.parse().unwrap(), &b.parse().unwrap());
        assert!(shares("https://registry.a.test", "https://auth.a.test/token"));
        assert!(shares("https://registry.a.test", "https://a.test/jwt"));
        assert!(!shares("https://a.test", "https://b.test"));
        assert!(!shares("https://registry.a.test", "https://nota.test"));
        assert!(!shares("http://127.0.0.1:1", "http://127.0.0.1:2"));
    }

    #[test]
    fn reads_a_challenge_whose_values_hold_commas() {
        let challenge = r#"Bearer scope="repository:a:pull,push",realm="https://a.test",service=s"#;
        assert_eq!(parameter(challenge, "realm"), Some("https://a.test"));
        assert_eq!(parameter(challenge, "service"), Some("s"));
    }
}
