//! The `check:` settings.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CheckSettings {
    /// Findings that are not reported.
    pub ignore: Vec<IgnoredFinding>,
    /// Folders with the CRDs of kinds that no environment defines, whose objects are then validated too.
    pub schemas: Vec<String>,
}

/// Silences the findings that match every field given.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IgnoredFinding {
    /// The finding's id, such as `moving-ref`.
    pub id: String,
    /// Only in this environment.
    pub environment: Option<String>,
    /// Only in this unit.
    pub unit: Option<String>,
    /// As `Kind/namespace/name`, or `Kind/name` if it has no namespace. It may end in `*`.
    pub object: Option<String>,
    /// The file that the finding points at, or a folder above it.
    pub path: Option<String>,
}
