//! Answers a registry's `WWW-Authenticate` header.

use base64::Engine;
use docker_credential::DockerCredential;
use http::Method;
use http_auth::{ChallengeParser, ChallengeRef};
use serde::Deserialize;
use url::Url;

use super::api::{self, error_for_status};
use crate::diagnostic::{Diagnostic, Result};
use crate::http::{Client, may_redirect};

const FORM_TYPE: &str = "application/x-www-form-urlencoded";

/// A registry's refusal of a request.
pub struct Challenge<'a> {
    pub registry: &'a Url,
    /// The repository that was asked for.
    pub path: &'a str,
    pub header: &'a str,
}

impl Challenge<'_> {
    /// Builds the `Authorization` header, if there is one to try with this login or without any.
    pub fn answer(
        &self,
        client: &Client,
        credential: Option<&DockerCredential>,
    ) -> Result<Option<String>> {
        let mut challenges = ChallengeParser::new(self.header).map_while(Result::ok);
        if let Some(challenge) = challenges.find(|it| it.scheme.eq_ignore_ascii_case("bearer")) {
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
        credential: Option<&DockerCredential>,
    ) -> Result<String> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let realm = parameter(challenge, "realm").and_then(|realm| self.registry.join(&realm).ok());
        let mut realm =
            realm.filter(|realm| may_redirect(self.registry, realm)).ok_or_else(|| {
                Diagnostic::error("the registry names no HTTPS address that gives out its tokens")
            })?;
        // Some registries have a scope of their own for listing tags.
        let scopes = parameter(challenge, "scope").filter(|scopes| !scopes.trim().is_empty());
        let scopes = scopes.unwrap_or_else(|| format!("repository:{}:pull", self.path));
        let mut wanted: Vec<_> =
            scopes.split_whitespace().map(|it| ("scope", it.to_owned())).collect();
        wanted.extend(parameter(challenge, "service").map(|service| ("service", service)));
        let credential = credential.filter(|_| shares_a_domain(self.registry, &realm));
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
