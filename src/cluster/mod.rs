//! The Kubernetes API behind blocking calls. Objects are plain JSON. Any thread may call.

mod connect;
mod discovery;
mod failure;

pub use discovery::Resource;
pub use failure::{Answer, Failure};

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use url::form_urlencoded;

/// Who owns, in the API server's records, the fields that we set.
pub const FIELD_MANAGER: &str = "stackbridge";

/// How long a request may take: a little longer than the API server's own limit, so that its
/// explanation arrives first.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const PAGE_SIZE: &str = "500";
const JSON: &str = "application/json";

/// A connection to one API server.
pub struct Cluster {
    /// The name of the kubeconfig context.
    pub context: String,
    pub server: String,
    client: kube::Client,
    runtime: tokio::runtime::Runtime,
    served: std::sync::Mutex<discovery::Cache>,
}

/// Whether a request takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Write,
    /// The server validates the request and answers as usual, but stores nothing.
    DryRun,
}

/// In every call, `namespace` is ignored for a cluster-scoped resource.
impl Cluster {
    /// Reads an object. `None` if it does not exist.
    pub fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Answer<Option<Value>> {
        failure::unless_missing(self.read(&resource.object_path(namespace, name)))
    }

    /// Lists objects, through every page. An empty `namespace` means all of them, and an empty
    /// label `selector` every object.
    pub fn list(&self, resource: &Resource, namespace: &str, selector: &str) -> Answer<Vec<Value>> {
        let mut items = Vec::new();
        let mut next = String::new();
        loop {
            let query = [("limit", PAGE_SIZE), ("labelSelector", selector), ("continue", &next)];
            let mut page = self.read(&with_query(resource.list_path(namespace), &query))?;
            if let Some(Value::Array(found)) = page.get_mut("items") {
                items.append(found);
            }
            match page["metadata"]["continue"].as_str() {
                None | Some("") => return Ok(items),
                Some(token) => token.clone_into(&mut next),
            }
        }
    }

    /// Server-side apply that takes over the fields it sets and refuses unknown ones.
    pub fn apply(&self, resource: &Resource, object: &Value, mode: Mode) -> Answer<Value> {
        self.apply_as(FIELD_MANAGER, resource, object, mode)
    }

    /// Applies as [`Self::apply`] does, under another field manager.
    pub fn apply_as(
        &self,
        manager: &str,
        resource: &Resource,
        object: &Value,
        mode: Mode,
    ) -> Answer<Value> {
        let query = [
            ("fieldManager", manager),
            ("force", "true"),
            ("fieldValidation", "Strict"),
            ("dryRun", if mode == Mode::DryRun { "All" } else { "" }),
        ];
        let path = with_query(resource.path_of(object), &query);
        self.send(Method::PATCH, &path, "application/apply-patch+yaml", Some(object))
    }

    /// Sends a JSON patch if `patch` is a list of operations, and otherwise a merge patch.
    pub fn patch(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        patch: &Value,
    ) -> Answer<Value> {
        let content_type = match patch {
            Value::Array(_) => "application/json-patch+json",
            _ => "application/merge-patch+json",
        };
        let query = [("fieldManager", FIELD_MANAGER)];
        let path = with_query(resource.object_path(namespace, name), &query);
        self.send(Method::PATCH, &path, content_type, Some(patch))
    }

    /// Deletes the object that was read as `live`, and never a newer one of the same name.
    /// Finalizers may keep it for a while. One that is gone already is no failure.
    pub fn delete(&self, resource: &Resource, live: &Value) -> Answer<()> {
        let uid = live["metadata"]["uid"].as_str().unwrap_or_default();
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
        let path = resource.path_of(live);
        failure::unless_missing(self.send(Method::DELETE, &path, JSON, Some(&options))).map(drop)
    }

    fn read(&self, path: &str) -> Answer<Value> {
        self.send(Method::GET, path, JSON, None)
    }

    fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Answer<Value> {
        let request = http::Request::builder()
            .method(&method)
            .uri(path)
            .header(http::header::ACCEPT, JSON)
            .header(http::header::CONTENT_TYPE, content_type)
            .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
            .map_err(Failure::local)?;
        let answer = self.runtime.block_on(async {
            tokio::time::timeout(REQUEST_TIMEOUT, self.client.request_text(request)).await
        });
        let answer = answer.map_err(|_| Failure::local("the API server did not answer in time"));
        let answer = answer.and_then(|text| text.map_err(Failure::from));
        // kube reports the status only of a failure.
        let status = answer.as_ref().err().and_then(|failure| failure.status);
        tracing::debug!(%method, host = self.server, ok = answer.is_ok(), status, "http");
        serde_json::from_str(&answer?).map_err(Failure::local)
    }
}

/// Appends a query, without the empty values.
fn with_query(path: String, pairs: &[(&str, &str)]) -> String {
    let set = pairs.iter().filter(|(_, value)| !value.is_empty());
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(set).finish())
}
