//! Requests to registries, with advice for each way in which they fail.

use http::Method;
use reqwest::blocking::RequestBuilder;
use url::Url;

use crate::diagnostic::{Diagnostic, Result};
use crate::http::{Client, MAX_PAGES, Response, may_redirect};

/// Sends a request. Any status is a response.
pub fn send(
    client: &Client,
    method: Method,
    url: &Url,
    prepare: impl Fn(RequestBuilder) -> RequestBuilder,
) -> Result<Response> {
    let response = client.send(method, url, prepare);
    response.map_err(|error| error.fix("check the network, or name a mirror under `mirrors`"))
}

/// Fails unless the status is a success. The body is never quoted: it may echo a credential.
pub fn error_for_status(response: Response) -> Result<Response> {
    let error = response.error(&format!("answered {}", response.status));
    let is_transient = response.status.is_server_error() || response.is_rate_limited();
    Err(match response.status.as_u16() {
        200..300 => return Ok(response),
        _ if is_transient => error.fix("run again later; signing in raises most limits"),
        401 | 403 => error.fix("check the name, and sign in to this host if it is private"),
        404 => error.fix("check the name, or ignore it under `bump.rules`"),
        _ => error,
    })
}

/// Follows the link from the page at `url` to the next, if there is one.
pub fn next_page(url: &Url, response: &Response) -> Result<Option<Url>> {
    let Some(mut next) = response.next_page()? else { return Ok(None) };
    // A mirror passes on the link of the registry behind it, where the list has another address.
    if [url, &next].iter().all(|it| it.path().ends_with("/tags/list")) {
        let query = next.query().map(str::to_owned);
        next = url.clone();
        next.set_query(query.as_deref());
    }
    match next != *url && may_redirect(url, &next) {
        true => Ok(Some(next)),
        false => Err(response.error("links to a next page that cannot be used")),
    }
}

/// Builds the error for a list that does not end within [`MAX_PAGES`].
pub fn too_many_pages() -> Diagnostic {
    Diagnostic::error(format!("the list has more than {MAX_PAGES} pages"))
        .fix("ignore this dependency under `bump.rules`")
}
