//! Leads from a value back to the line where the user wrote it.
//!
//! Patches, generators and substitution lie between the two, and keep no record. So the user's files
//! are searched for the value's keys, and a place that has the same value wins.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::job::Job;
use super::{UserFiles, Written, chart, values};
use crate::diagnostic::redact::{HIDDEN, is_secret_name, is_secret_value};
use crate::diagnostic::{Diagnostic, Location, Result, Source};
use crate::yaml::{self, Duplicates, Node, Span};

/// The keys under which an engine's object or a kustomization holds values.
const HOLDERS: [&str; 3] = ["values", "valuesObject", "valuesInline"];
/// Values may be the text of a ConfigMap, which may be in the text of a patch.
const MAX_TEXTS_IN_TEXTS: usize = 2;
/// A shorter secret turns up in a message by chance.
const MIN_HIDDEN_LENGTH: usize = 4;

/// The user's values of one release, and the files that they are written in.
pub struct Places<'a> {
    /// What the release gives the chart, merged.
    pub given: Node,
    /// The same, over the defaults of a chart that is in git.
    pub values: Node,
    /// The values that come from a Secret, or whose key says that they are secret.
    pub secrets: Vec<String>,
    /// Where the user asks for the chart.
    pub release: Option<Location>,
    list_files: UserFiles<'a>,
    files: OnceCell<Vec<(Arc<Source>, Vec<Node>)>>,
}

/// What is looked for.
struct Wanted<'a> {
    keys: &'a [String],
    value: &'a Node,
}

impl<'a> Places<'a> {
    /// Reads the job's values. Fails if one of its files is no YAML mapping.
    pub fn new(job: &Job, list_files: UserFiles<'a>) -> Result<Self> {
        let (mut merged, mut secrets) = (Node::NULL, Vec::new());
        for (source, written) in &job.values {
            let layer = mapping(source, *written)?;
            collect_secrets(&layer, *written == Written::Secret, &mut secrets);
            if !layer.is_null() {
                values::merge(&mut merged, &layer);
            }
        }
        for parameter in &job.request.parameters {
            let layer =
                values::nested(&values::keys(&parameter.path), parameter.value.as_str().into());
            collect_secrets(&layer, parameter.is_secret, &mut secrets);
            values::merge(&mut merged, &layer);
        }
        let mut all = job.own_defaults()?;
        collect_secrets(&all, false, &mut secrets);
        if !merged.is_null() {
            values::merge(&mut all, &merged);
        }
        let mut secrets: Vec<_> = secrets.iter().flat_map(|secret| spellings(secret)).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let release = job.request.location.clone();
        Ok(Self {
            given: merged,
            values: all,
            secrets,
            release,
            list_files,
            files: OnceCell::new(),
        })
    }

    /// Returns a text of helm's without the secret values.
    pub fn scrub(&self, text: &str) -> String {
        let secrets = self.secrets.iter().filter(|secret| secret.len() >= MIN_HIDDEN_LENGTH);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
    }

    /// Finds the line of the value under these keys, or else of the nearest one above it that the
    /// user has set, or else of the release.
    pub fn of(&self, keys: &[String]) -> Option<Location> {
        let mut prefixes = (1..=keys.len()).rev().map(|length| &keys[..length]);
        prefixes.find_map(|keys| self.exactly(keys)).or_else(|| self.release.clone())
    }

    fn exactly(&self, keys: &[String]) -> Option<Location> {
        let wanted = Wanted { keys, value: values::at(&self.values, keys)? };
        let mut best = None;
        for (source, documents) in self.files.get_or_init(|| parse_all((self.list_files)())) {
            for document in documents.iter().filter(|each| each["kind"].text() != Some("Secret")) {
                let is_the_release = self.release.as_ref().is_some_and(|release| {
                    release.source().name == source.name
                        && document.span.bytes().contains(&release.bytes().start)
                });
                for (span, is_equal) in wanted.in_document(source, document, 0) {
                    // Among equals the last wins, as it does among files of values.
                    let rank = (is_equal, is_the_release);
                    if best.as_ref().is_none_or(|(other, _)| rank >= *other) {
                        best = Some((rank, source.locate(span.bytes())));
                    }
                }
            }
        }
        best.map(|(_, location)| location)
    }
}

impl Wanted<'_> {
    /// Lists each place that sets the keys, and whether it sets them to the value.
    fn in_document(&self, source: &Source, document: &Node, depth: usize) -> Vec<(Span, bool)> {
        let mut found = Vec::from_iter(self.below(document));
        document.walk(&mut |node| {
            found.extend(HOLDERS.iter().filter_map(|key| self.below(node.get(key)?)));
            found.extend(self.as_parameter(node));
            let text = node.text().filter(|text| text.contains(':') && depth < MAX_TEXTS_IN_TEXTS);
            if let Some(text) = text.filter(|text| self.keys.iter().any(|key| text.contains(key))) {
                for (inner, documents) in parse_all(vec![Source::new("", text)]) {
                    let places = documents.iter().filter(|document| document.text().is_none());
                    let places = places.flat_map(|each| self.in_document(&inner, each, depth + 1));
                    found.extend(places.map(|(span, is_equal)| {
                        (yaml::span_within(&source.text, node, text, span), is_equal)
                    }));
                }
            }
        });
        found
    }

    fn below(&self, root: &Node) -> Option<(Span, bool)> {
        let (last, above) = self.keys.split_last()?;
        let value = values::at(root, self.keys)?;
        let entry = values::at(root, above)?.map_entries().iter().find(|entry| entry.key == *last);
        Some((entry.map_or(value.span, |entry| entry.key_span), value == self.value))
    }

    /// Finds it as one of Argo CD's `parameters`, or as a `targetPath` of Flux's.
    fn as_parameter(&self, node: &Node) -> Option<(Span, bool)> {
        let path = node.get("targetPath").or(node.get("value").and(node.get("name")))?;
        let is_equal = node["value"].text().is_some_and(|text| self.value.text() == Some(text));
        values::keys(path.text()?).starts_with(self.keys).then_some((path.span, is_equal))
    }
}

fn parse_all(sources: Vec<Arc<Source>>) -> Vec<(Arc<Source>, Vec<Node>)> {
    let parsed = sources.into_iter().map(|source| {
        let documents = yaml::parse_with(&source, Duplicates::LastWins).unwrap_or_default();
        (source, documents)
    });
    parsed.collect()
}

/// Parses a file of values. Only a line of the user's own files is quoted.
fn mapping(source: &Arc<Source>, written: Written) -> Result<Node> {
    let error = Diagnostic::error(format!("`{}` holds no mapping of values", source.name))
        .fix("write the values as `key: value` lines");
    match chart::document(source) {
        Ok(node) if node.is_null() || node.as_map().is_some() => Ok(node),
        Err(cause) if written != Written::File => {
            let line = cause.location.as_ref().map_or(1, Location::line);
            Err(error.note(format!("its line {line} is not valid YAML")))
        }
        Ok(_) if written != Written::File => Err(error),
        Ok(node) => Err(error.at(source.locate(node.span.bytes()))),
        Err(cause) => Err(cause),
    }
}

/// Lists a secret as it is, and as a template's `quote`, `toJson`, `squote` or `urlquery` spells it.
fn spellings(secret: &str) -> BTreeSet<String> {
    let quoted = serde_json::Value::from(secret).to_string();
    let quoted = quoted.get(1..quoted.len() - 1).unwrap_or_default().to_owned();
    let json = quoted.replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e");
    let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    [secret.to_owned(), secret.replace('\'', "''"), quoted, json, in_url].into()
}

fn collect_secrets(node: &Node, is_secret: bool, secrets: &mut Vec<String>) {
    secrets.extend(node.text().filter(|_| is_secret).map(str::to_owned));
    for item in node.items() {
        collect_secrets(item, is_secret, secrets);
    }
    for (key, value) in node.entries() {
        let name = if key == "value" { node["name"].text().unwrap_or(key) } else { key };
        // Such a key holds the name of a Secret.
        let is_reference = name.starts_with("existing");
        let is_named =
            is_secret_name(name) && !is_reference && value.text().is_some_and(is_secret_value);
        collect_secrets(value, is_secret || is_named, secrets);
    }
}
