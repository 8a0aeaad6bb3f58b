//! The rules that every HTTP client here follows.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode};
use url::{Host, Url};

use crate::diagnostic::{Diagnostic, Result};

pub const USER_AGENT: &str = concat!("stackbridge/", env!("CARGO_PKG_VERSION"));
pub const CONNECT_LIMIT: Duration = Duration::from_secs(10);
pub const REQUEST_LIMIT: Duration = Duration::from_secs(60);
pub const MOST_PAGES: usize = 500;
pub const GITHUB_API: &str = "https://api.github.com";
pub const GITHUB_TOKENS: [&str; 2] = ["GITHUB_TOKEN", "GH_TOKEN"];

const MOST_ATTEMPTS: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether nobody else can read or change what is sent to `url`.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

pub fn secure_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .map_err(|error| Diagnostic::error(format!("`{text}` is not a URL: {error}")))?;
    if !is_secure(&url) {
        return Err(Diagnostic::error(format!("`{text}` does not use HTTPS"))
            .fix("use `https://`; plain HTTP is accepted only on this machine"));
    }
    Ok(url)
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The next page, exactly as the server spells it: its cursor is its own business.
pub fn next_page(current: &Url, headers: &HeaderMap) -> Result<Option<Url>> {
    let links = headers.get_all("link").iter().filter_map(|value| value.to_str().ok());
    let next = links.flat_map(|value| value.split('<')).find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        let is_next = |parameter: &str| parameter.replace([' ', '"'], "") == "rel=next";
        parameters.split([';', ',']).any(is_next).then_some(target)
    });
    let unusable = |_| Diagnostic::error("the server's link to the next page is not a URL");
    next.map(|target| current.join(target).map_err(unusable)).transpose()
}

/// GitHub answers 403 both when it limits the rate and when it denies access.
pub fn is_rate_limit(status: StatusCode, headers: &HeaderMap) -> bool {
    let asks_to_wait = headers.contains_key("retry-after") || is_quota_spent(headers);
    status == StatusCode::TOO_MANY_REQUESTS || (status == StatusCode::FORBIDDEN && asks_to_wait)
}

fn is_quota_spent(headers: &HeaderMap) -> bool {
    header(headers, "x-ratelimit-remaining") == Some("0")
}

/// How long to wait after attempt number `attempt`, counted from 1. `None` means give up.
pub fn pause_after(attempt: u32, headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name| header(headers, name)?.trim().parse().ok().map(Duration::from_secs);
    let until_reset = || {
        let reset = seconds("x-ratelimit-reset").filter(|_| is_quota_spent(headers))?;
        Some(reset.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
    };
    let pause = seconds("retry-after")
        .or_else(until_reset)
        .unwrap_or(Duration::from_millis(250) * attempt * attempt);
    (attempt < MOST_ATTEMPTS && pause <= LONGEST_WAIT).then_some(pause)
}

/// The innermost cause, which names the fault without the URL or a backtrace.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}

/// A variable that is set to something. CI sets missing secrets to the empty string.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// GITHUB_TOKEN belongs to the server of the CI run, and outside CI to GitHub itself.
pub fn github_token_for(api: &Url, variable: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let home = Url::parse(variable("GITHUB_API_URL").as_deref().unwrap_or(GITHUB_API)).ok()?;
    GITHUB_TOKENS.into_iter().find_map(variable).filter(|_| home.origin() == api.origin())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        let pair = |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        pairs.iter().map(pair).collect()
    }

    #[test]
    fn plain_http_is_for_loopback_only() {
        for url in ["https://a.test", "http://127.0.0.1:1", "http://[::1]/", "http://localhost"] {
            assert!(secure_url(url).is_ok(), "{url}");
        }
        for url in ["http://a.test", "http://localhost.a.test", "http://localhost@a.test", "a"] {
            assert!(secure_url(url).is_err(), "{url}");
        }
    }

    #[test]
    fn follows_the_next_link_as_given() {
        let current = Url::parse("https://r.test/v2/web/tags/list").unwrap();
        let link = r#"</first>; rel="prev", </v2/web/tags/list?cursor=x%3D,y>; rel="next""#;
        let next = next_page(&current, &headers(&[("link", link)])).unwrap().unwrap();
        assert_eq!(next.as_str(), "https://r.test/v2/web/tags/list?cursor=x%3D,y");
    }

    #[test]
    fn waits_as_asked_but_not_for_long_or_for_ever() {
        let wait = |seconds| headers(&[("retry-after", seconds)]);
        assert_eq!(pause_after(1, &wait("7")), Some(Duration::from_secs(7)));
        assert_eq!(pause_after(1, &wait("3600")), None);
        assert_eq!(pause_after(MOST_ATTEMPTS, &wait("0")), None);
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "99999999999")];
        assert_eq!(pause_after(1, &headers(&spent)), None);
    }
}
