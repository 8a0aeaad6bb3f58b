//! A stand-in for a public container registry and, under `/charts`, a Helm repository.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::json;
use sha2::{Digest, Sha256};
use wiremock::{Request, ResponseTemplate};

use super::{Server, reply};

type Tags = BTreeMap<String, Vec<String>>;

pub struct Registry {
    pub server: Server,
    tags: Arc<Mutex<Tags>>,
}

impl Registry {
    /// Each name with its tags, which spaces separate.
    pub fn start(contents: &[(&str, &str)]) -> Self {
        let tags = Arc::<Mutex<Tags>>::default();
        let shared = Arc::clone(&tags);
        let server = Server::start(move |request| serve(&shared.lock().unwrap(), request));
        let registry = Self { server, tags };
        contents.iter().for_each(|(name, tags)| registry.set(name, tags));
        registry
    }

    pub fn host(&self) -> String {
        self.server.host()
    }

    pub fn set(&self, name: &str, tags: &str) {
        self.tags.lock().unwrap().insert(name.into(), tags.split(' ').map(Into::into).collect());
    }

    /// Lookups of `name` fail from now on.
    pub fn lose(&self, name: &str) {
        self.tags.lock().unwrap().remove(name);
    }

    pub fn digest(tag: &str) -> String {
        Sha256::digest(tag).iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
    }
}

fn serve(all: &Tags, request: &Request) -> ResponseTemplate {
    let path = request.url.path().trim_start_matches("/v2/");
    let listed = path.strip_suffix("/tags/list").and_then(|name| all.get(name));
    match (listed, path.split_once("/manifests/")) {
        (Some(tags), _) => reply(200, json!({"tags": tags})),
        (_, Some((name, tag))) if all.get(name).is_some_and(|it| it.iter().any(|it| it == tag)) => {
            ResponseTemplate::new(200).insert_header("docker-content-digest", Registry::digest(tag))
        }
        _ if path == "/charts/index.yaml" => {
            let releases = |tags: &[String]| tags.iter().map(|it| json!({"version": it})).collect();
            let entries: BTreeMap<_, Vec<_>> =
                all.iter().map(|(name, tags)| (name, releases(tags))).collect();
            reply(200, json!({"entries": entries}))
        }
        _ => ResponseTemplate::new(404),
    }
}
