//! Blocking calls through octocrab, with retries and paging.

use std::cell::Cell;

use http::{Method, StatusCode};
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::address::Dialect;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::http::{CONNECT_TIMEOUT, MAX_PAGES, REQUEST_TIMEOUT, Response, root_cause};

const AFTER_THE_LIMIT: &str = "run again once the rate limit has passed";

/// A client for one forge's API.
pub struct Api {
    client: Octocrab,
    runtime: tokio::runtime::Runtime,
    /// The token, kept only to strike it from what the server says.
    token: Option<String>,
    /// Whether a rate limit was met and not waited out. Asking on could get the account blocked.
    is_limited: Cell<bool>,
}

enum Identity<'a> {
    Anonymous,
    Token(&'a str),
    App { id: u64, key: jsonwebtoken::EncodingKey },
}

impl Api {
    /// Creates a client that signs in with `token`.
    pub fn with_token(root: &Url, token: &str) -> Result<Self> {
        // octocrab panics on a token that cannot be a header.
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Diagnostic::error("the forge token holds a space or an unusual character")
                .fix("set the variable to the token alone"));
        }
        Ok(Self { token: Some(token.to_owned()), ..Self::new(root, Identity::Token(token))? })
    }

    /// Creates a client that signs in as a GitHub App.
    pub fn as_app(root: &Url, id: u64, key: jsonwebtoken::EncodingKey) -> Result<Self> {
        Self::new(root, Identity::App { id, key })
    }

    fn new(root: &Url, identity: Identity) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| cannot_start(&error))?;
        let mut transport = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT)
            // The runtime sleeps between calls, so it would not notice a connection closing.
            .pool_max_idle_per_host(0);
        if crate::http::is_loopback(root) {
            transport = transport.no_proxy();
        }
        let transport = transport.build().map_err(|error| cannot_start(&error))?;
        let builder = match identity {
            Identity::Anonymous => Octocrab::builder(),
            Identity::Token(token) => Octocrab::builder().personal_token(token.to_owned()),
            Identity::App { id, key } => Octocrab::builder().app(id.into(), key),
        };
        let client = runtime.block_on(async {
            // Its own retries would repeat a POST that may have succeeded.
            let builder = builder.add_retry_config(RetryConfig::None);
            builder.base_uri(root.origin().ascii_serialization())?.build_with_reqwest(transport)
        });
        let client = client.map_err(|error| cannot_start(&error))?;
        Ok(Self { client, runtime, token: None, is_limited: Cell::new(false) })
    }

    /// Sends a GET. Any status is a reply.
    pub fn get(&self, url: &Url) -> Result<Reply> {
        self.call(Method::GET, url, None)
    }

    /// Sends a POST, which is repeated only if it was rate-limited.
    pub fn post(&self, url: &Url, body: &Value) -> Result<Reply> {
        self.call(Method::POST, url, Some(body))
    }

    /// Sends a POST with no body.
    pub fn post_nothing(&self, url: &Url) -> Result<Reply> {
        self.call(Method::POST, url, None)
    }

    /// Sends a PUT.
    pub fn put(&self, url: &Url, body: &Value) -> Result<Reply> {
        self.call(Method::PUT, url, Some(body))
    }

    /// Sends a DELETE.
    pub fn delete(&self, url: &Url) -> Result<Reply> {
        self.call(Method::DELETE, url, None)
    }

    /// Sends a PATCH.
    pub fn patch(&self, url: &Url, body: &Value) -> Result<Reply> {
        self.call(Method::PATCH, url, Some(body))
    }

    /// Every page of a list. A list that cannot be read to its end is an error.
    pub fn list<T: DeserializeOwned>(&self, first: &Url) -> Result<Vec<T>> {
        self.list_from(self.get(first)?)
    }

    /// Like [`Self::list`], when the first page is at hand.
    pub fn list_from<T: DeserializeOwned>(&self, mut page: Reply) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..MAX_PAGES {
            items.extend(page.json::<Vec<T>>()?);
            match page.response.next_page()?.or_else(|| numbered_next_page(&page.response)) {
                Some(next) => page = self.get(&next)?,
                None => return Ok(items),
            }
        }
        Err(Diagnostic::error(format!("{} has more than {MAX_PAGES} pages", page.request)))
    }

    /// Fails if the forge has told this run to stop asking.
    pub fn require_quota(&self) -> Result<()> {
        if self.is_limited.get() {
            return Err(Diagnostic::error("the forge's rate limit is reached").fix(AFTER_THE_LIMIT));
        }
        Ok(())
    }

    fn call(&self, method: Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        self.require_quota()?;
        let response = crate::http::with_retries(&method, url, is_rate_limited, || {
            self.runtime.block_on(self.send(&method, url, body)).map_err(|error| root_cause(&error))
        });
        let response = response.map_err(|cause| crate::http::unreachable(url, &cause))?;
        self.is_limited.set(is_rate_limited(&response));
        Ok(Reply { request: format!("{method} {}", url.path()), response })
    }

    async fn send(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
    ) -> octocrab::Result<Response> {
        // With only a path, the request and its token go to our server whatever a link says.
        let route = &url[url::Position::BeforePath..url::Position::AfterQuery];
        let request = http::Request::builder().method(method).uri(route);
        let request = request.header("accept", "application/vnd.github+json, application/json");
        let response = self.client.execute(self.client.build_request(request, body)?).await?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut text = self.client.body_to_string(response).await?;
        if let Some(token) = self.token.as_ref().filter(|_| !status.is_success() || is_graphql(url))
        {
            text = text.replace(token, "<hidden>");
        }
        Ok(Response { url: url.clone(), status, headers, body: text.into_bytes() })
    }
}

fn cannot_start(error: &(dyn std::error::Error + 'static)) -> Diagnostic {
    Diagnostic::error(format!("cannot start the forge client: {}", root_cause(error)))
}

/// The page that GitLab's `X-Next-Page` names, for a reply with no `Link`.
fn numbered_next_page(response: &Response) -> Option<Url> {
    let number: u64 = response.header("x-next-page")?.parse().ok()?;
    let others = response.url.query_pairs().filter(|(key, _)| key != "page");
    let mut next = response.url.clone();
    next.query_pairs_mut().clear().extend_pairs(others).append_pair("page", &number.to_string());
    Some(next)
}

/// Whether `root` is that of an API of this dialect, even one that wants a token. None is sent.
pub fn answers(dialect: Dialect, root: &Url) -> Result<bool> {
    let route = if dialect == Dialect::GitHub { "meta" } else { "version" };
    let url = crate::http::join(root.clone(), [route]);
    let response = Api::new(root, Identity::Anonymous)?.get(&url)?.response;
    let json: Value = response.json().unwrap_or_default();
    Ok(match dialect {
        // Another forge may want a login for every path, so only GitLab's own words count.
        Dialect::GitLab => json["message"] == "401 Unauthorized" || json["revision"].is_string(),
        _ => matches!(response.status.as_u16(), 200 | 401 | 403) && json.is_object(),
    })
}

/// The forge's response, and the request to name in errors.
pub struct Reply {
    request: String,
    pub response: Response,
}

impl Reply {
    /// Whether the token lacks the right to do this.
    pub fn is_denied(&self) -> bool {
        self.response.status == StatusCode::FORBIDDEN && !is_rate_limited(&self.response)
    }

    /// Whether the request failed with a message that holds `words`, given in lower case.
    pub fn complains_of(&self, words: &str) -> bool {
        self.has_failed() && complaint(&self.response).to_lowercase().contains(words)
    }

    fn has_failed(&self) -> bool {
        !self.response.status.is_success() || !graphql_errors(&self.response).is_empty()
    }

    /// Returns a warning if the forge declined the request. An outage or a rate limit is an error.
    pub fn refusal(&self) -> Result<Option<Diagnostic>> {
        let is_passing = self.response.status.is_server_error() || is_rate_limited(&self.response);
        match self.succeeded() {
            Ok(()) => Ok(None),
            Err(error) if is_passing => Err(error),
            Err(error) => Ok(Some(error.with_severity(Severity::Warning))),
        }
    }

    /// Fails, with advice, unless the status is a success and GraphQL reports no error.
    pub fn succeeded(&self) -> Result<()> {
        if !self.has_failed() {
            return Ok(());
        }
        let (request, status) = (&self.request, self.response.status.as_u16());
        let reason = complaint(&self.response);
        let error = Diagnostic::error(match status {
            200 => format!("the forge refused {request}: {reason}"),
            _ => format!("the forge answered {request} with {status}: {reason}"),
        });
        Err(match status {
            _ if is_rate_limited(&self.response) => error.fix(AFTER_THE_LIMIT),
            401 => error.fix("use a token that is valid and has not expired"),
            403 if self.complains_of("not permitted to create") => error.fix(
                "allow GitHub Actions to create pull requests in the repository's settings, \
                 or set STACKBRIDGE_TOKEN",
            ),
            403 if request.contains("/api/v4/") => {
                error.fix("give the token the `api` scope, and the Developer role or a higher one")
            }
            200 | 403 => error.fix("give the token write access to contents and pull requests"),
            404 => error.fix("check the repository's name, and that the token can see it"),
            _ => error,
        })
    }

    /// Parses the body of a success.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.succeeded()?;
        self.response.json().map_err(|_| {
            Diagnostic::error(format!("cannot read the forge's answer to {}", self.request))
                .fix("check `forge.kind` and `forge.apiUrl`")
        })
    }
}

/// Whether the request met a rate limit. GitHub's secondary limit can come with no header at all.
fn is_rate_limited(response: &Response) -> bool {
    let is_forbidden = response.status == StatusCode::FORBIDDEN;
    response.is_rate_limited()
        || graphql_errors(response).iter().any(|error| error["type"] == "RATE_LIMITED")
        || (is_forbidden && complaint(response).to_lowercase().contains("rate limit"))
}

fn is_graphql(url: &Url) -> bool {
    url.path() == "/graphql" || url.path().ends_with("/api/graphql")
}

/// The errors of a GraphQL call, which come with the status 200.
fn graphql_errors(response: &Response) -> Vec<Value> {
    if !is_graphql(&response.url) {
        return Vec::new();
    }
    let json: Value = response.json().unwrap_or_default();
    json["errors"].as_array().cloned().unwrap_or_default()
}

/// The forge's own words for a failure, on one line.
fn complaint(response: &Response) -> String {
    const MAX_CHARS: usize = 300;
    let json: Value = response.json().unwrap_or_default();
    let details = json["errors"].as_array().into_iter().flatten().filter_map(|error| {
        error.as_str().or(error["message"].as_str()).or(error["field"].as_str())
    });
    // GitLab's message may be a list or a map of fields, and a fault of the token has other keys.
    let headline = match [&json["message"], &json["error_description"], &json["error"]] {
        [Value::String(text), ..] => Some(text.clone()),
        [Value::Null, Value::String(text), _] | [Value::Null, _, Value::String(text)] => {
            Some(text.clone())
        }
        [Value::Null, ..] if response.status.is_success() => None,
        [Value::Null, ..] => response.status.canonical_reason().map(str::to_owned),
        [structured, ..] => Some(structured.to_string()),
    };
    let parts: Vec<&str> = headline.as_deref().into_iter().chain(details).collect();
    parts.join(": ").chars().filter(|c| !c.is_control()).take(MAX_CHARS).collect()
}
