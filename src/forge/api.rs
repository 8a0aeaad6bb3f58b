//! Blocking calls through octocrab, with retries and paging.

use http::{HeaderMap, Method, StatusCode};
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::diagnostic::{Diagnostic, Result};
use crate::registry::protocol::{self, MOST_PAGES, root_cause};

pub struct Api {
    client: Octocrab,
    runtime: tokio::runtime::Runtime,
    /// Kept only to strike it from what the server says.
    token: Option<String>,
}

enum Identity<'a> {
    Anonymous,
    Token(&'a str),
    App { id: u64, key: jsonwebtoken::EncodingKey },
}

impl Api {
    pub fn with_token(root: &Url, token: &str) -> Result<Self> {
        // octocrab panics on a token that cannot be a header.
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Diagnostic::error("the forge token holds a space or an unusual character")
                .fix("set the variable to the token alone"));
        }
        Ok(Self { token: Some(token.to_owned()), ..Self::new(root, Identity::Token(token))? })
    }

    pub fn as_app(root: &Url, id: u64, key: jsonwebtoken::EncodingKey) -> Result<Self> {
        Self::new(root, Identity::App { id, key })
    }

    fn new(root: &Url, identity: Identity) -> Result<Self> {
        let failed = |error: &(dyn std::error::Error + 'static)| {
            Diagnostic::error(format!("cannot start the forge client: {}", root_cause(error)))
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| failed(&error))?;
        let mut transport = reqwest::Client::builder()
            .connect_timeout(protocol::CONNECT_LIMIT)
            .timeout(protocol::REQUEST_LIMIT)
            // The runtime sleeps between calls, so it would not notice a connection closing.
            .pool_max_idle_per_host(0);
        if protocol::is_loopback(root) {
            transport = transport.no_proxy();
        }
        let transport = transport.build().map_err(|error| failed(&error))?;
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
        Ok(Self { client: client.map_err(|error| failed(&error))?, runtime, token: None })
    }

    pub fn get(&self, url: &Url) -> Result<Reply> {
        self.call(Method::GET, url, None)
    }

    pub fn post(&self, url: &Url, body: &Value) -> Result<Reply> {
        self.call(Method::POST, url, Some(body))
    }

    pub fn patch(&self, url: &Url, body: &Value) -> Result<Reply> {
        self.call(Method::PATCH, url, Some(body))
    }

    /// Every page of a list. A list that cannot be read to its end is an error.
    pub fn list<T: DeserializeOwned>(&self, first: &Url) -> Result<Vec<T>> {
        let (mut url, mut items) = (first.clone(), Vec::new());
        for _ in 0..MOST_PAGES {
            let reply = self.get(&url)?;
            items.extend(reply.json::<Vec<T>>()?);
            match protocol::next_page(&url, &reply.headers)? {
                Some(next) => url = next,
                None => return Ok(items),
            }
        }
        Err(Diagnostic::error(format!("{} has more than {MOST_PAGES} pages", first.path())))
    }

    fn call(&self, method: Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        // A POST that failed may still have happened. One that was rate-limited did not.
        let can_repeat = method != Method::POST;
        let no_headers = HeaderMap::new();
        let mut attempt = 0;
        loop {
            attempt += 1;
            let result = self.runtime.block_on(self.send(&method, url, body));
            let (worth_repeating, headers) = match &result {
                Ok(reply) if reply.is_rate_limit() => (true, &reply.headers),
                Ok(reply) => (can_repeat && reply.status.is_server_error(), &reply.headers),
                Err(_) => (can_repeat, &no_headers),
            };
            match protocol::pause_after(attempt, headers).filter(|_| worth_repeating) {
                Some(pause) => std::thread::sleep(pause),
                None => {
                    return result.map_err(|error| {
                        let server = url.origin().ascii_serialization();
                        Diagnostic::error(format!("cannot reach {server}: {}", root_cause(&error)))
                    });
                }
            }
        }
    }

    async fn send(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
    ) -> octocrab::Result<Reply> {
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
        Ok(Reply { request: format!("{method} {}", url.path()), status, headers, text })
    }
}

/// Whether `url` is a route of a JSON API, even one that wants a token. None is sent.
pub fn answers(url: &Url) -> bool {
    Api::new(url, Identity::Anonymous).and_then(|api| api.get(url)).is_ok_and(|reply| {
        matches!(reply.status.as_u16(), 200 | 401 | 403)
            && serde_json::from_str::<Value>(&reply.text).is_ok_and(|json| json.is_object())
    })
}

pub struct Reply {
    request: String,
    pub status: StatusCode,
    headers: HeaderMap,
    text: String,
}

impl Reply {
    /// Whether the token lacks the right to do this.
    pub fn is_denied(&self) -> bool {
        self.status == StatusCode::FORBIDDEN && !self.is_rate_limit()
    }

    fn is_rate_limit(&self) -> bool {
        // GitHub's secondary limit can come with no header at all.
        protocol::is_rate_limit(self.status, &self.headers)
            || (self.status == StatusCode::FORBIDDEN && self.complains_of("rate limit"))
    }

    pub fn complains_of(&self, words: &str) -> bool {
        !self.status.is_success() && self.complaint().to_lowercase().contains(words)
    }

    pub fn succeeded(&self) -> Result<()> {
        if self.status.is_success() {
            return Ok(());
        }
        let (request, status) = (&self.request, self.status.as_u16());
        let error = Diagnostic::error(format!(
            "the forge answered {request} with {status}: {}",
            self.complaint()
        ));
        Err(match status {
            _ if self.is_rate_limit() => error.fix("run again once the rate limit has passed"),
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

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.succeeded()?;
        // The parser's message would quote the reply, which can hold a token.
        serde_json::from_str(&self.text).map_err(|_| {
            Diagnostic::error(format!("cannot read the forge's answer to {}", self.request))
                .fix("check `forge.kind` and `forge.apiUrl`")
        })
    }

    fn complaint(&self) -> String {
        const LONGEST: usize = 300;
        let json: Value = serde_json::from_str(&self.text).unwrap_or_default();
        let details = json["errors"].as_array().into_iter().flatten().filter_map(|error| {
            error.as_str().or(error["message"].as_str()).or(error["field"].as_str())
        });
        let headline = json["message"].as_str().or(self.status.canonical_reason());
        let parts: Vec<&str> = headline.into_iter().chain(details).collect();
        parts.join(": ").chars().filter(|c| !c.is_control()).take(LONGEST).collect()
    }
}
