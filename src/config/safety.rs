//! The settings that say which losses matter, and which are meant.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::k8s::kinds::holds_data;
use crate::k8s::{Grade, Object, ObjectId};

/// Kinds that are graded otherwise than stackbridge would, each as `Kind.group`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct KindGrades {
    /// Deleting one loses data.
    pub holds_data: Vec<KindName>,
    /// Deleting one deletes other objects, which may hold data.
    pub takes_data: Vec<KindName>,
    /// Something stops until it is back.
    pub disruptive: Vec<KindName>,
    /// Deleting one needs no warning.
    pub harmless: Vec<KindName>,
}

/// A kind and its API group, as in `Cluster.postgresql.cnpg.io`. With no group, it is that kind in any.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct KindName(String);

/// An object as the cluster has it: `Kind/namespace/name`, or `Kind/name` if it has no namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ObjectName(pub String);

/// Which objects are deployed with their engine's marks against deletion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protect {
    /// Only those whose manifests have the marks.
    #[default]
    None,
    /// Each that holds data, or whose deletion takes data with it.
    Data,
}

impl KindGrades {
    /// Grades an object.
    pub fn of(&self, object: &Object) -> Grade {
        self.chosen(object).unwrap_or_else(|| Grade::of(object))
    }

    /// Whether the object makes its unit `onRemoval: orphan` by default. So does every custom
    /// resource that is not listed here: a generated file must not change when we learn of a kind.
    pub fn keeps_its_unit(&self, object: &Object) -> bool {
        self.chosen(object).map_or_else(|| holds_data(object), Grade::is_data)
    }

    /// A kind that is listed twice gets the higher grade.
    fn chosen(&self, object: &Object) -> Option<Grade> {
        let lists = [
            (&self.holds_data, Grade::HoldsData),
            (&self.takes_data, Grade::TakesData),
            (&self.disruptive, Grade::Disruptive),
            (&self.harmless, Grade::Harmless),
        ];
        let mut listing = lists.iter().filter(|(kinds, _)| kinds.iter().any(|k| k.names(object)));
        listing.next().map(|(_, grade)| *grade)
    }
}

impl KindName {
    fn names(&self, object: &Object) -> bool {
        self.0
            .split_once('.')
            .map_or(object.kind() == self.0, |(kind, group)| object.is(group, kind))
    }
}

impl TryFrom<String> for KindName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with(|c: char| c.is_ascii_uppercase()) && !text.contains(['/', ' ', '*']) {
            return Ok(Self(text));
        }
        Err(format!("`{text}` is not a kind and its group, such as `Cluster.postgresql.cnpg.io`"))
    }
}

impl ObjectName {
    /// Whether it names this object. One that has no namespace is in `default`.
    pub fn names(&self, id: &ObjectId) -> bool {
        self.0 == id.to_string()
            || id.namespace.is_empty() && self.0 == format!("{}/default/{}", id.kind, id.name)
    }
}

impl TryFrom<String> for ObjectName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts: Vec<&str> = text.split('/').collect();
        if text.starts_with(|c: char| c.is_ascii_uppercase())
            && matches!(parts.len(), 2 | 3)
            && !parts.contains(&"")
        {
            return Ok(Self(text));
        }
        Err(format!("`{text}` is not an object's name, such as `PersistentVolumeClaim/shop/data`"))
    }
}
