//! Where the API server serves a kind. Only the groups asked for are read, so that an unrelated
//! aggregated API that is down gets in nobody's way.

use std::collections::HashMap;
use std::sync::{MutexGuard, PoisonError};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::Cluster;
use super::failure::{Answer, unless_missing};
use crate::k8s::json::items;

/// Resources by API version and kind. A miss is never kept: a CRD may be on its way.
pub(super) type Cache = HashMap<(String, String), Resource>;

/// A kind as the API server serves it.
#[derive(Clone, Debug)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub namespaced: bool,
    plural: String,
}

impl Cluster {
    /// Looks up a kind. `None` if the cluster does not serve the kind in this version.
    pub fn resource(&self, api_version: &str, kind: &str) -> Answer<Option<Resource>> {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(known) = self.cache().get(&key) {
            return Ok(Some(known.clone()));
        }
        let served = self.resources(api_version)?;
        let mut cache = self.cache();
        cache.extend(served.into_iter().map(|r| ((r.api_version.clone(), r.kind.clone()), r)));
        Ok(cache.get(&key).cloned())
    }

    /// The kind in the version that the cluster prefers. `None` if it serves none.
    pub fn preferred_resource(&self, group: &str, kind: &str) -> Answer<Option<Resource>> {
        for api_version in self.versions(group)? {
            if let Some(resource) = self.resource(&api_version, kind)? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// The CRD behind a resource, if it has one.
    pub fn definition(&self, resource: &Resource) -> Answer<Option<Value>> {
        let Some((group, _)) = resource.api_version.split_once('/') else { return Ok(None) };
        let name = segment(&format!("{}.{group}", resource.plural));
        unless_missing(
            self.read(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")),
        )
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.served.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lists the group's API versions, the most preferred first.
    fn versions(&self, group: &str) -> Answer<Vec<String>> {
        if group.is_empty() {
            return Ok(vec!["v1".to_owned()]);
        }
        let found = unless_missing(self.read(&format!("/apis/{}", segment(group))))?;
        let found = found.unwrap_or_default();
        let versions = items(&found["versions"]).filter_map(|v| v["groupVersion"].as_str());
        Ok(versions.map(str::to_owned).collect())
    }

    fn resources(&self, api_version: &str) -> Answer<Vec<Resource>> {
        let found = unless_missing(self.read(&version_path(api_version)))?.unwrap_or_default();
        let resources = items(&found["resources"]).filter_map(|entry| {
            Some(Resource {
                api_version: api_version.to_owned(),
                kind: entry["kind"].as_str()?.to_owned(),
                namespaced: entry["namespaced"] == true,
                // `deployments/status` is a subresource.
                plural: entry["name"].as_str().filter(|name| !name.contains('/'))?.to_owned(),
            })
        });
        Ok(resources.collect())
    }
}

impl Resource {
    pub(super) fn list_path(&self, namespace: &str) -> String {
        let version = version_path(&self.api_version);
        if self.namespaced && !namespace.is_empty() {
            format!("{version}/namespaces/{}/{}", segment(namespace), self.plural)
        } else {
            format!("{version}/{}", self.plural)
        }
    }

    pub(super) fn path_of(&self, object: &Value) -> String {
        let [namespace, name] = ["namespace", "name"].map(|key| object["metadata"][key].as_str());
        self.object_path(namespace.unwrap_or_default(), name.unwrap_or_default())
    }

    pub(super) fn object_path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.list_path(namespace), segment(name))
    }
}

fn version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

fn segment(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, ESCAPED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment_of_the_path() {
        let mut roles = Resource {
            api_version: "rbac.authorization.k8s.io/v1".to_owned(),
            kind: "Role".to_owned(),
            namespaced: true,
            plural: "roles".to_owned(),
        };
        assert_eq!(
            roles.object_path("web", "a/b?c"),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/web/roles/a%2Fb%3Fc"
        );
        roles.namespaced = false;
        assert_eq!(roles.object_path("web", "a"), "/apis/rbac.authorization.k8s.io/v1/roles/a");
    }
}
