//! Blocking requests with timeouts, retries and a bound on the body.

use std::io::Read;

use http::Method;
use reqwest::blocking::{ClientBuilder, RequestBuilder};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Identity};
use url::Url;

use super::{CONNECT_TIMEOUT, REQUEST_TIMEOUT, Response, root_cause, with_retries};
use crate::diagnostic::{Diagnostic, Result};

const USER_AGENT: &str = concat!("stackbridge/", env!("CARGO_PKG_VERSION"));
/// The largest body that [`Client`] reads: several times the largest public Helm index.
const MAX_BODY_BYTES: u64 = 128 << 20;
const MAX_REDIRECTS: usize = 10;

/// A client for requests that may carry credentials. It follows no redirect to plain HTTP.
pub struct Client {
    remote: reqwest::blocking::Client,
    /// The client for loopback, which no proxy can reach.
    local: reqwest::blocking::Client,
}

impl Client {
    /// Sets up TLS and reads the proxy variables.
    pub fn new() -> Result<Self> {
        Ok(Self { remote: secure(builder())?, local: secure(builder().no_proxy())? })
    }

    /// Like [`Self::new`], for a server with a private CA or one that wants a client's certificate. Both are
    /// PEM, and `identity` holds the key too.
    pub fn with_certificates(authorities: Option<&[u8]>, identity: Option<&[u8]>) -> Result<Self> {
        let unusable = |error: reqwest::Error| {
            Diagnostic::error(format!("cannot use the certificate: {}", root_cause(&error)))
        };
        let prepared = || -> Result<ClientBuilder> {
            let mut builder = builder();
            if let Some(pem) = authorities {
                builder =
                    builder.tls_certs_merge(Certificate::from_pem_bundle(pem).map_err(unusable)?);
            }
            if let Some(pem) = identity {
                builder = builder.identity(Identity::from_pem(pem).map_err(unusable)?);
            }
            Ok(builder)
        };
        Ok(Self { remote: secure(prepared()?)?, local: secure(prepared()?.no_proxy())? })
    }

    /// Sends a request, with retries. `prepare` adds headers, and runs once for each attempt.
    pub fn send(
        &self,
        method: Method,
        url: &Url,
        prepare: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let client = if super::is_loopback(url) { &self.local } else { &self.remote };
        let response = with_retries(&method, url, Response::is_rate_limited, || {
            let request = client.request(method.clone(), url.clone()).timeout(REQUEST_TIMEOUT);
            receive(prepare(request), MAX_BODY_BYTES)
        });
        let response = response.and_then(|response| within(response, MAX_BODY_BYTES, "the reply"));
        response.map_err(|cause| super::unreachable(url, &cause))
    }
}

/// Fetches a file as kustomize would, over plain HTTP too. The error is the bare cause.
pub fn download(url: &str, max_bytes: u64) -> Result<Vec<u8>, String> {
    let url = Url::parse(url).map_err(|error| error.to_string())?;
    let client = builder().timeout(REQUEST_TIMEOUT).build().map_err(|error| root_cause(&error))?;
    let response = with_retries(&Method::GET, &url, Response::is_rate_limited, || {
        receive(client.get(url.clone()), max_bytes)
    })?;
    if !response.status.is_success() {
        return Err(format!("the server answered {}", response.status));
    }
    Ok(within(response, max_bytes, "it")?.body)
}

fn builder() -> ClientBuilder {
    ClientBuilder::new().user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT)
}

fn secure(builder: ClientBuilder) -> Result<reqwest::blocking::Client> {
    // reqwest drops the credentials when a redirect changes the host or the port.
    let redirects = Policy::custom(|attempt| match attempt.previous() {
        earlier if earlier.len() > MAX_REDIRECTS => attempt.error("too many redirects"),
        [.., from] if super::may_redirect(from, attempt.url()) => attempt.follow(),
        _ => attempt.error("redirected to plain HTTP"),
    });
    builder.redirect(redirects).referer(false).build().map_err(|error| {
        Diagnostic::error(format!("cannot start the HTTP client: {}", root_cause(&error)))
    })
}

/// Makes one attempt. It reads one byte beyond `max_bytes`, so that [`within`] can tell.
fn receive(request: RequestBuilder, max_bytes: u64) -> Result<Response, String> {
    let response = request.send().map_err(|error| root_cause(&error.without_url()))?;
    let (url, status) = (response.url().clone(), response.status());
    let (headers, mut body) = (response.headers().clone(), Vec::new());
    response.take(max_bytes + 1).read_to_end(&mut body).map_err(|error| root_cause(&error))?;
    Ok(Response { url, status, headers, body })
}

fn within(response: Response, max_bytes: u64, subject: &str) -> Result<Response, String> {
    let fits = response.body.len() as u64 <= max_bytes;
    fits.then_some(response)
        .ok_or_else(|| format!("{subject} is larger than {} MiB", max_bytes >> 20))
}
