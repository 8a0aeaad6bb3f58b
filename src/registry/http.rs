//! Requests with time limits, bounded retries and a bound on the reply.

use std::io::Read;

use ::http::{HeaderMap, StatusCode};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::redirect::Policy;
use serde::de::DeserializeOwned;
use url::Url;

use super::protocol::{self, MOST_PAGES, is_loopback, root_cause};
use crate::diagnostic::{Diagnostic, Result};

/// Several times the largest public Helm index.
const LARGEST_REPLY: u64 = 128 << 20;
const MOST_REDIRECTS: usize = 10;

pub struct Http {
    remote: Client,
    /// Ignores proxies, which cannot reach this machine's loopback.
    local: Client,
}

pub struct Reply {
    /// After any redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Http {
    pub fn new() -> Result<Self> {
        let builder = || {
            // reqwest drops the credentials when a redirect changes the host or the port.
            let redirects = Policy::custom(|attempt| match attempt.previous() {
                earlier if earlier.len() > MOST_REDIRECTS => attempt.error("too many redirects"),
                [.., from] if may_lead(from, attempt.url()) => attempt.follow(),
                _ => attempt.error("redirected to plain HTTP"),
            });
            Client::builder()
                .user_agent(protocol::USER_AGENT)
                .connect_timeout(protocol::CONNECT_LIMIT)
                .redirect(redirects)
                .referer(false)
        };
        let failed = |error| {
            Diagnostic::error(format!("cannot start the HTTP client: {}", root_cause(&error)))
        };
        let (remote, local) = (builder().build(), builder().no_proxy().build());
        Ok(Self { remote: remote.map_err(failed)?, local: local.map_err(failed)? })
    }

    /// Any status is a reply. `prepare` adds headers, and runs once for each attempt.
    pub fn send(
        &self,
        method: ::http::Method,
        url: &Url,
        prepare: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply> {
        let client = if is_loopback(url) { &self.local } else { &self.remote };
        let no_headers = HeaderMap::new();
        let mut attempt = 0;
        loop {
            attempt += 1;
            let request = client.request(method.clone(), url.clone());
            let result = receive(prepare(request.timeout(protocol::REQUEST_LIMIT)));
            let headers = match &result {
                Ok(reply) if !reply.may_pass() => None,
                Ok(reply) => Some(&reply.headers),
                Err(_) => Some(&no_headers),
            };
            match headers.and_then(|headers| protocol::pause_after(attempt, headers)) {
                Some(pause) => std::thread::sleep(pause),
                None => {
                    return result.map_err(|cause| {
                        let server = url.origin().ascii_serialization();
                        Diagnostic::error(format!("cannot reach {server}: {cause}"))
                            .fix("check the network, or name a mirror under `bump.mirrors`")
                    });
                }
            }
        }
    }

    pub fn exists(&self, url: &Url) -> Result<bool> {
        let reply = self.send(::http::Method::HEAD, url, |request| request)?;
        if reply.status == StatusCode::NOT_FOUND { Ok(false) } else { reply.ok().map(|_| true) }
    }
}

/// Whether a server at `from` may send us on to `to`.
pub fn may_lead(from: &Url, to: &Url) -> bool {
    protocol::is_secure(to) && (is_loopback(from) || !is_loopback(to))
}

/// Calls `get` for `first` and for every page that follows it.
pub fn pages<T: DeserializeOwned>(
    first: Url,
    get: impl Fn(&Url) -> Result<Reply>,
) -> Result<Vec<T>> {
    let (mut url, mut pages) = (first, Vec::new());
    while pages.len() < MOST_PAGES {
        let reply = get(&url)?.ok()?;
        pages.push(reply.json()?);
        match protocol::next_page(&reply.url, &reply.headers)? {
            None => return Ok(pages),
            Some(next) if next != url && may_lead(&url, &next) => url = next,
            Some(_) => return Err(reply.fault("links to a next page that cannot be used")),
        }
    }
    Err(Diagnostic::error(format!("the list has more than {MOST_PAGES} pages"))
        .fix("ignore this dependency under `bump.rules`"))
}

fn receive(request: RequestBuilder) -> Result<Reply, String> {
    let response = request.send().map_err(|error| root_cause(&error.without_url()))?;
    let (url, status) = (response.url().clone(), response.status());
    let (headers, mut body) = (response.headers().clone(), Vec::new());
    response.take(LARGEST_REPLY + 1).read_to_end(&mut body).map_err(|error| root_cause(&error))?;
    if body.len() as u64 > LARGEST_REPLY {
        return Err(format!("the reply is larger than {} MiB", LARGEST_REPLY >> 20));
    }
    Ok(Reply { url, status, headers, body })
}

impl Reply {
    fn may_pass(&self) -> bool {
        self.status.is_server_error() || protocol::is_rate_limit(self.status, &self.headers)
    }

    /// Fails unless the status is a success. The body is never quoted: it may echo a credential.
    pub fn ok(self) -> Result<Self> {
        let error = self.fault(&format!("answered {}", self.status));
        Err(match self.status.as_u16() {
            200..300 => return Ok(self),
            _ if self.may_pass() => error.fix("run again later; signing in raises most limits"),
            401 | 403 => error.fix("check the name, and sign in to this host if it is private"),
            404 => error.fix("check the name, or ignore it under `bump.rules`"),
            _ => error,
        })
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|_| self.fault("did not answer as expected"))
    }

    /// Leaves out the query, where a redirect may have put a signature.
    pub fn fault(&self, what: &str) -> Diagnostic {
        Diagnostic::error(format!(
            "{}{} {what}",
            self.url.origin().ascii_serialization(),
            self.url.path()
        ))
    }
}
