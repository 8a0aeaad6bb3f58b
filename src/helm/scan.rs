//! What a chart's text tells of it without running it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::chart::{Chart, is_template};
use crate::tree::RepoPath;

/// A pattern that is compiled when it is first used.
pub(super) struct Pattern(LazyLock<Option<Regex>>);

macro_rules! pattern {
    ($text:expr) => {
        $crate::helm::scan::Pattern::new(|| regex::bytes::Regex::new(concat!("(?-u)", $text)).ok())
    };
}
pub(super) use pattern;

pub(super) static ACTION: Pattern = pattern!(r"(?s)\{\{(.*?)\}\}");
static READS_APIS: Pattern = pattern!(r"(APIVersions|[.(\s]apiVersions\.has)");
static PLAIN_TEST: Pattern = pattern!(r#"APIVersions\.Has\s+"([^"]*)""#);
static QUOTED_API: Pattern = pattern!(r#"["`]([a-z0-9.-]+/(?:v\d\w*(?:/\w+)?|%))"#);
static QUOTED_GROUP: Pattern = pattern!(r#""([a-z][a-z0-9.-]*)""#);
static ANY_API: Pattern = pattern!(r"([a-z0-9.-]+/v\d\w*(?:/\w+)?)");
/// A reference that leaves its file, or a dialect that helm does not have built in.
static OUTER_REFERENCE: Pattern =
    pattern!(r##""\$(?:ref|dynamicRef|recursiveRef|schema)"\s*:\s*"([^"#][^"]*)"##);
static OLD_API_TEST: Pattern =
    pattern!(r#"(APIVersions\.Has\s+")([a-z0-9.-]+/v\d(?:alpha|beta)\d)""#);

/// What decides a chart's key in the cache, besides its values.
pub struct Scan {
    pub reads_apis: bool,
    /// The APIs and groups that it may ask for.
    pub apis: BTreeSet<String>,
    pub has_remote_schema: bool,
}

impl Scan {
    pub fn of(chart: &Chart) -> Self {
        let mut scan = Self { reads_apis: false, apis: BTreeSet::new(), has_remote_schema: false };
        let (files, mut computes_names) = (chart.all_files(), false);
        for (path, bytes) in &files {
            scan.has_remote_schema |= is_remote_schema(path, bytes);
            if is_template(path) && reads_apis(bytes) {
                scan.reads_apis = true;
                let plain = PLAIN_TEST.groups(bytes);
                if plain.len() < READS_APIS.groups(bytes).len() {
                    computes_names = true;
                    scan.apis.extend(QUOTED_GROUP.groups(bytes));
                }
                scan.apis.extend(plain);
            }
        }
        for (path, bytes) in files.iter().filter(|_| computes_names) {
            if is_template(path) {
                scan.apis.extend(QUOTED_API.groups(bytes));
            } else if path.name() == "values.yaml" {
                scan.apis.extend(apis_in(bytes));
            }
        }
        scan
    }
}

/// Lists what stands between each `{{` and `}}` of a template.
pub fn actions(template: &[u8]) -> Vec<String> {
    ACTION.groups(template)
}

/// Whether a template asks which APIs the cluster has.
pub fn reads_apis(template: &[u8]) -> bool {
    READS_APIS.is_match(template)
}

/// Lists what looks like an API in a file of values.
pub fn apis_in(values: &[u8]) -> Vec<String> {
    ANY_API.groups(values)
}

/// Whether it is a schema for which helm would fetch or open another.
pub fn is_remote_schema(path: &RepoPath, bytes: &[u8]) -> bool {
    is_schema(path)
        && OUTER_REFERENCE.groups(bytes).iter().any(|target| {
            let address = target.trim_start_matches("https://").trim_start_matches("http://");
            !["json-schema.org/schema", "json-schema.org/draft"]
                .iter()
                .any(|s| address.starts_with(s))
        })
}

/// Whether helm holds a chart's values to this file.
pub fn is_schema(path: &RepoPath) -> bool {
    path.name() == "values.schema.json"
}

/// Makes a template's tests for the alpha and beta APIs fail, but for those that are `served`. With
/// no cluster, helm claims every API that Kubernetes has ever had, and no flag takes one away.
pub fn without_old_apis(template: &[u8], served: &BTreeSet<String>) -> Vec<u8> {
    OLD_API_TEST.replace(template, |found| match str::from_utf8(&found[2]) {
        Ok(api) if served.contains(api) => found[0].to_vec(),
        _ => [&found[1], b"not-served\""].concat(),
    })
}

impl Pattern {
    pub const fn new(compile: fn() -> Option<Regex>) -> Self {
        Self(LazyLock::new(compile))
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(text))
    }

    /// Lists the first group of each match.
    pub fn groups(&self, text: &[u8]) -> Vec<String> {
        let matches = self.0.iter().flat_map(|regex| regex.captures_iter(text));
        matches
            .filter_map(|found| Some(str::from_utf8(found.get(1)?.as_bytes()).ok()?.into()))
            .collect()
    }

    /// Puts what `with` returns in the place of each match.
    pub fn replace(&self, text: &[u8], with: impl Fn(&Captures) -> Vec<u8>) -> Vec<u8> {
        self.0.as_ref().map_or(text.into(), |regex| regex.replace_all(text, with)).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_is_remote_if_helm_would_open_another() {
        let path = RepoPath::new("charts/db/values.schema.json").unwrap();
        for (schema, is_remote) in [
            (r##"{"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/a"}"##, false),
            (r#"{"$schema": "https://json-schema.org/draft/2020-12/schema"}"#, false),
            (r#"{"$schema": "https://schemas.example.test/own"}"#, true),
            (r#"{"properties": {"a": {"$ref" : "https://example.test/a.json"}}}"#, true),
            (r#"{"$id": "https://example.test/", "$ref": "pod.json"}"#, true),
        ] {
            assert_eq!(is_remote_schema(&path, schema.as_bytes()), is_remote, "{schema}");
        }
    }
}
