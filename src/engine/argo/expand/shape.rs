//! The fields of an Application (pkg/apis/application/v1alpha1/types.go).
//!
//! The controller holds an Application in Go's types. So it drops the fields that it does not know
//! and most that are empty, and refuses a value of another type.

use serde_json::{Map, Value as Json};

use super::stop::{Outcome, Stop};
use Shape::{Any, Dictionary, Flag, Integer, IntegerOrText, List, Pointer, Record, Required, Text};

/// The type of a field.
pub enum Shape {
    Text,
    Flag,
    Integer,
    IntegerOrText,
    Any,
    List(&'static Shape),
    Dictionary(&'static Shape),
    /// Groups of field names, each with the shape that they share.
    Record(&'static [(&'static str, Shape)]),
    /// A field that stays if it is given, even empty.
    Pointer(&'static Shape),
    /// A field that is always written.
    Required(&'static Shape),
}

/// The part of an Application that a template sets.
pub const APPLICATION: Shape =
    Record(&[("metadata", Required(&METADATA)), ("spec", Required(&SPEC))]);

const TEXTS: Shape = List(&Text);
const MARKS: Shape = Dictionary(&Text);
const PAIRS: Shape = List(&Record(&[("name value", Required(&Text))]));
const METADATA: Shape =
    Record(&[("name namespace", Text), ("labels annotations", MARKS), ("finalizers", TEXTS)]);
const SPEC: Shape = Record(&[
    ("project", Required(&Text)),
    ("source", Pointer(&SOURCE)),
    ("sources", List(&SOURCE)),
    ("sourceHydrator", Pointer(&HYDRATOR)),
    ("destination", Required(&Record(&[("server name namespace", Text)]))),
    ("syncPolicy", Pointer(&SYNC_POLICY)),
    ("ignoreDifferences", List(&IGNORED)),
    ("info", PAIRS),
    ("revisionHistoryLimit", Pointer(&Integer)),
]);
const SOURCE: Shape = Record(&[
    ("repoURL", Required(&Text)),
    ("path targetRevision chart ref name tagPrefix", Text),
    ("helm", Pointer(&HELM)),
    ("kustomize", Pointer(&KUSTOMIZE)),
    ("directory", Pointer(&DIRECTORY)),
    ("plugin", Pointer(&PLUGIN)),
]);
const HELM: Shape = Record(&[
    ("releaseName values version namespace kubeVersion", Text),
    ("valueFiles apiVersions", TEXTS),
    ("valuesObject", Pointer(&Any)),
    ("parameters", List(&Record(&[("name value", Text), ("forceString", Flag)]))),
    ("fileParameters", List(&Record(&[("name path", Text)]))),
    ("passCredentials ignoreMissingValueFiles skipCrds skipTests skipSchemaValidation", Flag),
]);
const KUSTOMIZE: Shape = Record(&[
    ("namePrefix nameSuffix version namespace kubeVersion", Text),
    ("images components apiVersions", TEXTS),
    ("commonLabels commonAnnotations", MARKS),
    ("replicas", List(&Record(&[("name", Required(&Text)), ("count", Required(&IntegerOrText))]))),
    ("patches", List(&PATCH)),
    ("forceCommonLabels forceCommonAnnotations commonAnnotationsEnvsubst", Flag),
    ("ignoreMissingComponents labelWithoutSelector labelIncludeTemplates", Flag),
]);
const PATCH: Shape =
    Record(&[("path patch", Text), ("target", Pointer(&TARGET)), ("options", Dictionary(&Flag))]);
const TARGET: Shape =
    Record(&[("group version kind name namespace annotationSelector labelSelector", Text)]);
const DIRECTORY: Shape = Record(&[
    ("recurse", Flag),
    ("exclude include", Text),
    ("jsonnet", Record(&[("extVars tlas", List(&VARIABLE)), ("libs", TEXTS)])),
]);
const VARIABLE: Shape = Record(&[("name value", Required(&Text)), ("code", Flag)]);
const PLUGIN: Shape = Record(&[("name", Text), ("env", PAIRS), ("parameters", List(&PARAMETER))]);
const PARAMETER: Shape = Record(&[
    ("name", Required(&Text)),
    ("string", Pointer(&Text)),
    ("map", Pointer(&MARKS)),
    ("array", Pointer(&TEXTS)),
]);
const SYNC_POLICY: Shape = Record(&[
    ("automated", Pointer(&Record(&[("prune selfHeal allowEmpty enabled", Pointer(&Flag))]))),
    ("syncOptions", TEXTS),
    ("retry", Pointer(&RETRY)),
    ("managedNamespaceMetadata", Pointer(&Record(&[("labels annotations", MARKS)]))),
]);
const RETRY: Shape = Record(&[
    ("limit", Integer),
    ("backoff", Pointer(&Record(&[("duration maxDuration", Text), ("factor", Pointer(&Integer))]))),
    ("refresh", Flag),
]);
const IGNORED: Shape = Record(&[
    ("kind", Required(&Text)),
    ("group name namespace", Text),
    ("jsonPointers jqPathExpressions managedFieldsManagers", TEXTS),
]);
const HYDRATOR: Shape = Record(&[
    ("drySource", Required(&DRY_SOURCE)),
    ("syncSource", Required(&Record(&[("targetBranch path", Required(&Text)), ("repoURL", Text)]))),
    ("hydrateTo", Pointer(&Record(&[("targetBranch", Required(&Text))]))),
]);
const DRY_SOURCE: Shape = Record(&[
    ("repoURL targetRevision path", Required(&Text)),
    ("helm", Pointer(&HELM)),
    ("kustomize", Pointer(&KUSTOMIZE)),
    ("directory", Pointer(&DIRECTORY)),
    ("plugin", Pointer(&PLUGIN)),
]);

/// Returns the value of the field `name` as Go would write it after reading it into `shape`.
pub fn conform(value: &Json, shape: &Shape, name: &str) -> Outcome<Json> {
    match (shape, value) {
        (Pointer(inner) | Required(inner), _) => conform(value, inner, name),
        (Record(groups), Json::Object(_) | Json::Null) => record(value, groups),
        (Text, Json::Null) => Ok("".into()),
        (Integer | IntegerOrText, Json::Null) => Ok(0.into()),
        (Any, _) | (Text | IntegerOrText, Json::String(_)) | (Flag, Json::Bool(_)) => {
            Ok(value.clone())
        }
        (Integer | IntegerOrText, _) if value.is_i64() => Ok(value.clone()),
        (List(item), Json::Array(items)) => items.iter().map(|v| conform(v, item, name)).collect(),
        (Dictionary(item), Json::Object(fields)) => {
            let mut kept = Map::new();
            for (key, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
                kept.insert(key.clone(), conform(field, item, key)?);
            }
            Ok(kept.into())
        }
        _ => Err(mismatch(shape, name)),
    }
}

fn record(value: &Json, groups: &[(&str, Shape)]) -> Outcome<Json> {
    let mut fields = Map::new();
    for (names, shape) in groups {
        for name in names.split(' ') {
            if value[name].is_null() && !matches!(shape, Required(_)) {
                continue;
            }
            let field = conform(&value[name], shape, name)?;
            if matches!(shape, Required(_) | Pointer(_)) || !is_zero(&field) {
                fields.insert(name.into(), field);
            }
        }
    }
    Ok(fields.into())
}

/// Tells whether Go takes the value as empty.
pub fn is_zero(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::Bool(flag) => !flag,
        Json::Number(number) => number.as_i64() == Some(0),
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.is_empty(),
    }
}

fn mismatch(shape: &Shape, name: &str) -> Stop {
    let (wanted, fix) = match shape {
        Text => ("a string", "put the value in quotes"),
        Flag => ("a boolean", "write `true` or `false`; only `templatePatch` can compute one"),
        Integer | IntegerOrText => ("a whole number", "write one; `templatePatch` can compute it"),
        List(_) => ("a list", "write a list; only `templatePatch` can compute one"),
        _ => ("a map", "write a map; only `templatePatch` can compute one"),
    };
    Stop::failed(format!("an Application's `{name}` has a value that is not {wanted}"), fix)
}
