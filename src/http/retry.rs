//! The retry policy.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use http::Method;
use url::Url;

use super::Response;

const MAX_ATTEMPTS: usize = 3;
/// The longest `Retry-After` that is waited out.
const MAX_DELAY: Duration = Duration::from_secs(60);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_factor(4.0)
    .with_max_times(MAX_ATTEMPTS - 1);

/// Calls `attempt` again after a rate limit, a server error or no response, and returns the last
/// result. A POST is repeated only if it was rate-limited: one that failed may still have happened.
/// A rate limit that names no time to wait is not tried again: it lasts a minute or hours, and
/// asking sooner prolongs it.
pub fn with_retries(
    method: &Method,
    url: &Url,
    is_rate_limited: fn(&Response) -> bool,
    mut attempt: impl FnMut() -> Result<Response, String>,
) -> Result<Response, String> {
    // backon's blocking `retry` cannot take a delay from the response, so this draws them itself.
    let mut delays = BACKOFF.build();
    loop {
        let result = attempt();
        let response = result.as_ref().ok();
        let status = response.map(|response| response.status.as_u16());
        tracing::debug!(%method, host = url.host_str(), status, "http");
        let is_transient = response.is_none_or(|response| response.status.is_server_error());
        let named_delay = response.and_then(Response::retry_after);
        let may_retry = match response.is_some_and(is_rate_limited) {
            true => named_delay.is_some(),
            false => is_transient && method != Method::POST,
        };
        match delays.next().map(|delay| named_delay.unwrap_or(delay)) {
            Some(delay) if may_retry && delay <= MAX_DELAY => std::thread::sleep(delay),
            _ => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often a request is sent to a server that always answers alike, or never.
    fn attempts(method: Method, status: Option<u16>, headers: &[(&'static str, &str)]) -> usize {
        let (url, mut count) = (Url::parse("https://a.test").unwrap(), 0);
        let _ = with_retries(&method, &url, Response::is_rate_limited, || {
            count += 1;
            let status = status.ok_or("refused")?.try_into().unwrap();
            let pairs =
                headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            Ok(Response { url: url.clone(), status, headers: pairs.collect(), body: Vec::new() })
        });
        count
    }

    #[test]
    fn a_post_is_repeated_only_if_it_was_rate_limited() {
        let at_once = [("retry-after", "0")];
        for (status, gets, posts) in
            [(200, 1, 1), (404, 1, 1), (503, 3, 1), (429, 3, 3), (403, 3, 3)]
        {
            assert_eq!(attempts(Method::GET, Some(status), &at_once), gets, "{status}");
            assert_eq!(attempts(Method::POST, Some(status), &at_once), posts, "{status}");
        }
        assert_eq!(attempts(Method::GET, Some(403), &[]), 1);
        assert_eq!(attempts(Method::GET, None, &[]), MAX_ATTEMPTS);
        assert_eq!(attempts(Method::POST, None, &[]), 1);
    }

    #[test]
    fn a_rate_limit_that_names_no_time_is_not_tried_again() {
        for method in [Method::GET, Method::POST] {
            assert_eq!(attempts(method.clone(), Some(429), &[]), 1);
            assert_eq!(attempts(method, Some(403), &[("x-ratelimit-remaining", "0")]), 1);
        }
    }

    #[test]
    fn waits_as_asked_but_not_for_long() {
        let started = std::time::Instant::now();
        assert_eq!(attempts(Method::GET, Some(429), &[("retry-after", "1")]), MAX_ATTEMPTS);
        assert!(started.elapsed() >= Duration::from_secs(2));
        assert_eq!(attempts(Method::GET, Some(429), &[("retry-after", "3600")]), 1);
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "99999999999")];
        assert_eq!(attempts(Method::GET, Some(403), &spent), 1);
    }
}
