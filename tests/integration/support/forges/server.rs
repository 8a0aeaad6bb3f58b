//! An HTTP server that answers with a closure.

use serde_json::Value;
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
