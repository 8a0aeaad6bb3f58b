//! A response that has been read to its end.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use crate::diagnostic::{Diagnostic, Result};

/// What a server answered, whatever the status.
pub struct Response {
    /// Where it came from, after any redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    /// The value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether the headers tell of a rate limit. GitHub answers 403 for that and to deny access.
    pub fn is_rate_limited(&self) -> bool {
        let asks_to_wait = self.headers.contains_key("retry-after") || self.is_quota_spent();
        self.status == StatusCode::TOO_MANY_REQUESTS
            || (self.status == StatusCode::FORBIDDEN && asks_to_wait)
    }

    /// How long the server asks us to wait: its `Retry-After`, or until a spent quota resets.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        self.seconds("retry-after").or_else(|| {
            let reset = self.seconds("x-ratelimit-reset").filter(|_| self.is_quota_spent())?;
            Some(reset.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
        })
    }

    /// The `Link` to the next page, exactly as the server spells it: its cursor is opaque.
    pub fn next_page(&self) -> Result<Option<Url>> {
        let links = self.headers.get_all("link").iter().filter_map(|value| value.to_str().ok());
        let next = links.flat_map(|value| value.split('<')).find_map(|link| {
            let (target, parameters) = link.split_once('>')?;
            let parameters = parameters.replace([' ', '"'], "");
            parameters.split([';', ',']).any(|pair| pair == "rel=next").then_some(target)
        });
        let next = next.map(|target| self.url.join(target)).transpose();
        next.map_err(|_| Diagnostic::error("the server's link to the next page is not a URL"))
    }

    /// Parses the body. The error never quotes it: it may echo a credential.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|_| self.error("did not answer as expected"))
    }

    /// The URL without its user and its query, where a redirect may have put a signature.
    pub fn location(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path()
    }

    /// Builds an error that says `what` the server did.
    pub fn error(&self, what: &str) -> Diagnostic {
        Diagnostic::error(format!("{} {what}", self.location()))
    }

    fn is_quota_spent(&self) -> bool {
        self.header("x-ratelimit-remaining") == Some("0")
    }

    fn seconds(&self, header: &str) -> Option<Duration> {
        self.header(header)?.trim().parse().ok().map(Duration::from_secs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(status: u16, headers: &[(&str, &str)]) -> Response {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        Response {
            url: "https://r.test/v2/web/tags/list".parse().unwrap(),
            status: status.try_into().unwrap(),
            headers: headers.collect(),
            body: Vec::new(),
        }
    }

    #[test]
    fn follows_the_next_link_as_given() {
        let link = r#"</first>; rel="prev", </v2/web/tags/list?cursor=x%3D,y>; rel="next""#;
        let next = response(200, &[("link", link)]).next_page().unwrap().unwrap();
        assert_eq!(next.as_str(), "https://r.test/v2/web/tags/list?cursor=x%3D,y");
    }
}
