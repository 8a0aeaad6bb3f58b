//! Blocking calls through octocrab, with retries and paging.

use http::{Method, StatusCode};
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::diagnostic::{Diagnostic, Result};
use crate::http::{CONNECT_TIMEOUT, MAX_PAGES, REQUEST_TIMEOUT, Response, root_cause};

/// A client for one forge's API.
pub struct Api {
    client: Octocrab,
    runtime: tokio::runtime::Runtime,
    /// The token, kept only to strike it from what the server says.
    token: Option<String>,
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
        Ok(Self { client: client.map_err(|error| cannot_start(&error))?, runtime, token: None })
    }

    /// Sends a GET. Any status is a reply.
    pub fn get(&self, url: &Url) -> Result<Reply> {
        self.call(Method::GET, url, None)
    }

    /// Sends a POST, which is repeated only if it was rate-limited.
    pub fn post(&self, url: &Url, body: &Value) -> Result<Reply> {
        self.call(Method::POST, url, Some(body))
    }

    /// Sends a PATCH.
    pub fn patch(&self, url: &Url, body: &Value) -> Result<Reply> {
        self.call(Method::PATCH, url, Some(body))
    }

    /// Every page of a list. A list that cannot be read to its end is an error.
    pub fn list<T: DeserializeOwned>(&self, first: &Url) -> Result<Vec<T>> {
        let (mut url, mut items) = (first.clone(), Vec::new());
        for _ in 0..MAX_PAGES {
            let reply = self.get(&url)?;
            items.extend(reply.json::<Vec<T>>()?);
            match reply.response.next_page()? {
                Some(next) => url = next,
                None => return Ok(items),
            }
        }
        Err(Diagnostic::error(format!("{} has more than {MAX_PAGES} pages", first.path())))
    }

    fn call(&self, method: Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        let response = crate::http::with_retries(&method, url, is_rate_limited, || {
            self.runtime.block_on(self.send(&method, url, body)).map_err(|error| root_cause(&error))
        });
        let response = response.map_err(|cause| crate::http::unreachable(url, &cause))?;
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
        if let Some(token) = self.token.as_ref().filter(|_| !status.is_success()) {
            text = text.replace(token, "<hidden>");
        }
        Ok(Response { url: url.clone(), status, headers, body: text.into_bytes() })
    }
}

fn cannot_start(error: &(dyn std::error::Error + 'static)) -> Diagnostic {
    Diagnostic::error(format!("cannot start the forge client: {}", root_cause(error)))
}

/// Whether `url` is a route of a JSON API, even one that wants a token. None is sent.
pub fn answers(url: &Url) -> bool {
    Api::new(url, Identity::Anonymous).and_then(|api| api.get(url)).is_ok_and(|reply| {
        matches!(reply.response.status.as_u16(), 200 | 401 | 403)
            && reply.response.json::<Value>().is_ok_and(|json| json.is_object())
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
        !self.response.status.is_success()
            && complaint(&self.response).to_lowercase().contains(words)
    }

    /// Fails, with advice, unless the status is a success.
    pub fn succeeded(&self) -> Result<()> {
        if self.response.status.is_success() {
            return Ok(());
        }
        let (request, status) = (&self.request, self.response.status.as_u16());
        let reason = complaint(&self.response);
        let error =
            Diagnostic::error(format!("the forge answered {request} with {status}: {reason}"));
        Err(match status {
            _ if is_rate_limited(&self.response) => {
                error.fix("run again once the rate limit has passed")
            }
            401 => error.fix("use a token that is valid and has not expired"),
            403 if self.complains_of("not permitted to create") => error.fix(
                "allow GitHub Actions to create pull requests in the repository's settings, \
                 or set STACKBRIDGE_TOKEN",
            ),
            403 => error.fix("give the token write access to contents and pull requests"),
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
        || (is_forbidden && complaint(response).to_lowercase().contains("rate limit"))
}

/// The forge's own words for a failure, on one line.
fn complaint(response: &Response) -> String {
    const MAX_CHARS: usize = 300;
    let json: Value = response.json().unwrap_or_default();
    let details = json["errors"].as_array().into_iter().flatten().filter_map(|error| {
        error.as_str().or(error["message"].as_str()).or(error["field"].as_str())
    });
    let headline = json["message"].as_str().or(response.status.canonical_reason());
    let parts: Vec<&str> = headline.into_iter().chain(details).collect();
    parts.join(": ").chars().filter(|c| !c.is_control()).take(MAX_CHARS).collect()
}
