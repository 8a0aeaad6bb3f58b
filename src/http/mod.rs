//! HTTP for registries, forges and remote files, with one set of limits and one retry policy.

mod client;
pub mod github;
mod response;
mod retry;

pub use client::{Client, download};
pub use response::Response;
pub use retry::with_retries;

use std::time::Duration;

use url::{Host, Url};

use crate::diagnostic::{Diagnostic, Result};

/// How long a server has to accept a connection.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long one attempt at a request may take.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// The most pages that one list may have.
pub const MAX_PAGES: usize = 500;
const UNREACHABLE: &str = "cannot reach";

/// Whether `url` is on this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether nobody else can read or change what is sent to `url`.
fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

/// Parses a URL that uses HTTPS, or plain HTTP on this machine.
pub fn secure_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .map_err(|error| Diagnostic::error(format!("`{text}` is not a URL: {error}")))?;
    if !is_secure(&url) {
        return Err(Diagnostic::error(format!("`{text}` does not use HTTPS"))
            .fix("use `https://`; plain HTTP is accepted only on this machine"));
    }
    Ok(url)
}

/// Whether a server at `from` may send us on to `to`.
pub fn may_redirect(from: &Url, to: &Url) -> bool {
    is_secure(to) && (is_loopback(from) || !is_loopback(to))
}

/// Appends path segments to `base`, escaping each.
pub fn join<'a>(mut base: Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    if let Ok(mut path) = base.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    base
}

/// Builds the error for a server that gave no response. It names only the origin.
pub fn unreachable(url: &Url, cause: &str) -> Diagnostic {
    let origin = url.origin().ascii_serialization();
    let error = Diagnostic::error(format!("{UNREACHABLE} {origin}: {cause}"));
    match cause.contains("UnknownIssuer") {
        true => error.note("to trust a private CA, add it to the file that `SSL_CERT_FILE` names"),
        false => error,
    }
}

/// Whether the error is one of [`unreachable`].
pub fn is_unreachable(error: &Diagnostic) -> bool {
    error.message.starts_with(UNREACHABLE)
}

/// The innermost cause, which names the fault without the URL or a backtrace.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        for url in ["https://a.test", "http://127.0.0.1:1", "http://[::1]/", "http://localhost"] {
            assert!(secure_url(url).is_ok(), "{url}");
        }
        for url in ["http://a.test", "http://localhost.a.test", "http://localhost@a.test", "a"] {
            assert!(secure_url(url).is_err(), "{url}");
        }
    }
}
