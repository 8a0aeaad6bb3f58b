//! The schemas that ship in the binary, as `scripts/record-schemas.py` took them from real API servers.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use flate2::read::GzDecoder;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::k8s::Object;
use crate::yaml::Node;

/// The minor versions of Kubernetes that are recorded.
pub const VERSIONS: RangeInclusive<u32> = 29..=34;

/// One file, which is unpacked when it is first needed.
struct Packed(&'static [u8], OnceLock<Recorded>);

static KUBERNETES: [Packed; 6] = [
    Packed::new(include_bytes!("recorded/kubernetes-1.29.json.gz")),
    Packed::new(include_bytes!("recorded/kubernetes-1.30.json.gz")),
    Packed::new(include_bytes!("recorded/kubernetes-1.31.json.gz")),
    Packed::new(include_bytes!("recorded/kubernetes-1.32.json.gz")),
    Packed::new(include_bytes!("recorded/kubernetes-1.33.json.gz")),
    Packed::new(include_bytes!("recorded/kubernetes-1.34.json.gz")),
];
static FLUX: Packed = Packed::new(include_bytes!("recorded/flux.json.gz"));
static ARGO_CD: Packed = Packed::new(include_bytes!("recorded/argo-cd.json.gz"));

/// The kinds that one server had, and their schemas.
#[derive(Default)]
pub struct Recorded {
    /// The name of each definition, by API version and kind with a space between.
    kinds: FxHashMap<String, String>,
    definitions: FxHashMap<String, Node>,
}

#[derive(Default, Deserialize)]
struct File {
    kinds: FxHashMap<String, String>,
    definitions: FxHashMap<String, serde_json::Value>,
}

impl Packed {
    const fn new(bytes: &'static [u8]) -> Self {
        Self(bytes, OnceLock::new())
    }

    fn get(&self) -> &Recorded {
        self.1.get_or_init(|| {
            let text = std::io::read_to_string(GzDecoder::new(self.0)).unwrap_or_default();
            let File { kinds, definitions } = serde_json::from_str(&text).unwrap_or_default();
            let definitions = definitions.into_iter().map(|(name, it)| (name, Node::from(&it)));
            Recorded { kinds, definitions: definitions.collect() }
        })
    }
}

/// Returns the schemas of the recorded version that is nearest to this one.
pub fn kubernetes(minor: u32) -> &'static Recorded {
    KUBERNETES[(minor.clamp(*VERSIONS.start(), *VERSIONS.end()) - VERSIONS.start()) as usize].get()
}

/// Finds the schema of one of Flux's or Argo CD's own objects, and names the release that it is from.
pub fn of_engine(object: &Object) -> Option<(&'static Node, &'static str)> {
    let (file, release) = match object.group() {
        "argoproj.io" if object.kind().starts_with("App") => (ARGO_CD.get(), "Argo CD 3.5"),
        group if group.ends_with(".fluxcd.io") => (FLUX.get(), "Flux 2.8"),
        _ => return None,
    };
    Some((file.definition(file.name_of(object)?), release))
}

impl Recorded {
    /// Names the definition of an object's kind, if the server had that in the object's version.
    pub fn name_of(&self, object: &Object) -> Option<&str> {
        self.kinds.get(&format!("{} {}", object.api_version(), object.kind())).map(String::as_str)
    }

    /// Returns a schema. One that is not there allows anything.
    pub fn definition(&self, name: &str) -> &Node {
        self.definitions.get(name).unwrap_or(Node::null())
    }

    /// Lists each API version with each of its kinds, in order.
    pub fn served(&self) -> Vec<(&str, &str)> {
        let mut served: Vec<_> = self.kinds.keys().filter_map(|key| key.split_once(' ')).collect();
        served.sort_unstable();
        served
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_holds_its_own_version() {
        let has = |minor, api, kind| kubernetes(minor).served().contains(&(api, kind));
        assert!(VERSIONS.into_iter().all(|minor| has(minor, "apps/v1", "Deployment")));
        let policy =
            |minor| has(minor, "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy");
        assert_eq!([20, 29, 30, 99].map(policy), [false, false, true, true]);
        assert!(FLUX.get().served().contains(&("helm.toolkit.fluxcd.io/v2", "HelmRelease")));
        assert_eq!(ARGO_CD.get().served().len(), 3);
    }
}
