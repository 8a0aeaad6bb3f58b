//! An HTTP server that answers with a closure.

use std::io::Write;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

pub struct Server {
    server: MockServer,
    runtime: tokio::runtime::Runtime,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> ResponseTemplate + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let server = runtime.block_on(MockServer::builder().start());
        runtime.block_on(Mock::given(matchers::any()).respond_with(answer).mount(&server));
        Self { server, runtime }
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        self.server.uri()
    }

    /// `127.0.0.1:PORT`
    pub fn host(&self) -> String {
        self.server.address().to_string()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.runtime.block_on(self.server.received_requests()).unwrap()
    }
}

pub fn reply(status: u16, body: Value) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(body)
}

pub fn parameter(request: &Request, name: &str) -> Option<String> {
    request.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Adds an exchange to the transcript that `variable` names, for `check_transcript.py`.
pub fn record(variable: &str, request: &Request, path: &str, status: u16, reply: &Value) {
    let Some(file) = std::env::var_os(variable) else { return };
    let exchange = json!({
        "method": request.method.as_str(), "path": path, "query": request.url.query(),
        "sent": request.body_json::<Value>().ok(), "status": status, "reply": reply,
    });
    let mut file = std::fs::File::options().create(true).append(true).open(file).unwrap();
    file.write_all(format!("{exchange}\n").as_bytes()).unwrap();
}
