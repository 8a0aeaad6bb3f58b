//! A part of a kustomization or of a file that configures kustomize, and where it is written.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::{BuildError, ErrorKind, Result, invalid, unsupported};
use crate::diagnostic::{Diagnostic, Location, Source, suggest};
use crate::kustomize::shape::Shape;
use crate::yaml::{self, Kind, Node, Scalar, Span, Value};

/// A node of kustomize's own files, with its source. As in Go, a setting that is missing reads as
/// empty text, false, 0 or an empty list.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub node: &'a Node,
    pub source: &'a Arc<Source>,
}

/// How strictly a file is decoded, which differs between kustomize's kinds of file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    Strict,
    /// Unknown keys are ignored, and most numbers and booleans pass for text.
    Lenient,
}

impl<'a> Setting<'a> {
    /// Returns the setting at `key`.
    pub fn get(self, key: &str) -> Self {
        Self { node: &self.node[key], ..self }
    }

    /// Whether the setting is there and not null.
    pub fn is_set(self) -> bool {
        !self.node.is_null()
    }

    /// Returns the setting's own text.
    pub fn as_str(self) -> &'a str {
        self.node.text().unwrap_or_default()
    }

    /// Returns the text at `key`.
    pub fn text(self, key: &str) -> &'a str {
        self.get(key).as_str()
    }

    /// Returns the boolean at `key`.
    pub fn flag(self, key: &str) -> bool {
        self.node[key].as_scalar().and_then(Scalar::as_old_bool) == Some(true)
    }

    /// Returns the integer at `key`.
    pub fn integer(self, key: &str) -> i64 {
        self.get(key).as_integer().unwrap_or_default()
    }

    fn as_integer(self) -> Option<i64> {
        self.node.as_scalar()?.as_int()?.try_into().ok()
    }

    /// Returns the setting's own items.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.node.items().iter().map(move |node| Self { node, ..self })
    }

    /// Returns the items at `key`.
    pub fn list(self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.get(key).items()
    }

    /// Returns the texts of the mapping at `key`.
    pub fn pairs(self, key: &str) -> BTreeMap<&'a str, &'a str> {
        self.node[key]
            .entries()
            .map(|(key, value)| (key, value.text().unwrap_or_default()))
            .collect()
    }

    /// Returns where the setting is written.
    pub fn location(self) -> Location {
        self.source.locate(self.node.span.bytes())
    }

    /// Returns where a part of `inner`, the YAML that this setting holds as text, is written.
    pub fn location_within(self, inner: &str, span: Span) -> Location {
        self.source.locate(yaml::span_within(&self.source.text, self.node, inner, span).bytes())
    }

    /// Returns where `key` is written, or else this setting.
    pub fn key_location(self, key: &str) -> Location {
        let entry = self.node.map_entries().iter().find(|entry| entry.key == key);
        self.source.locate(entry.map_or(self.node.span, |entry| entry.key_span).bytes())
    }

    /// Returns an error that points at this setting.
    pub fn invalid(self, message: impl AsRef<str>, fix: impl AsRef<str>) -> BuildError {
        invalid(message, fix).at(self.location())
    }

    /// Gives this place to a failure that has none.
    pub fn blame<T>(self, result: Result<T, impl Into<BuildError>>) -> Result<T> {
        result.map_err(|error| error.into().at(self.location()))
    }

    /// Gives the place of `key` to a failure that has none.
    pub fn blame_key(self, key: &str, result: Result<()>) -> Result<()> {
        result.map_err(|error| error.at(self.key_location(key)))
    }

    /// Checks a node that `shape` has tidied. `name` is its key.
    pub fn check(self, name: &str, shape: Shape, strictness: Strictness) -> Result<()> {
        let (wanted, fix) = match (shape, &self.node.value) {
            (Shape::Any, _) => return Ok(()),
            _ if !self.is_set() => return Ok(()),
            (Shape::Text, Value::Scalar(scalar)) => {
                return self.check_text(name, scalar, strictness);
            }
            (Shape::Bool, Value::Scalar(scalar)) if scalar.as_old_bool().is_some() => return Ok(()),
            (Shape::Integer, _) if self.as_integer().is_some() => return Ok(()),
            (Shape::List(item), Value::List(_)) => {
                return self.items().try_for_each(|each| each.check(name, *item, strictness));
            }
            (Shape::Pairs, Value::Map(_)) => return self.check_pairs(strictness),
            (Shape::Fields(_), Value::Map(_)) => return self.check_fields(shape, strictness),
            (Shape::Text, _) => ("text", "write one value here; put `|` before several lines"),
            (Shape::Bool, _) => ("`true` or `false`", "write it without quotes"),
            (Shape::Integer, _) => ("a whole number", "write it without quotes"),
            (Shape::List(_), _) => ("a list", "start each item with `- `"),
            (Shape::Pairs | Shape::Fields(_), _) => ("a mapping", "write it as `key: value` lines"),
        };
        Err(self.invalid(format!("`{name}` must be {wanted}"), fix))
    }

    fn check_pairs(self, strictness: Strictness) -> Result<()> {
        for (key, node) in self.node.entries() {
            let bare = Scalar::plain(key);
            let is_quoted = self.key_location(key).bytes().len() > key.len();
            if !is_quoted && bare.as_old_bool().is_some_and(|flag| flag.to_string() != key) {
                let what = format!("the key `{key}` without quotes, which YAML reads as a boolean");
                return Err(unsupported(what).at(self.key_location(key)));
            }
            Self { node, ..self }.check(key, Shape::Text, strictness)?;
        }
        Ok(())
    }

    fn check_text(self, name: &str, scalar: &Scalar, strictness: Strictness) -> Result<()> {
        if scalar.kind == Kind::String && scalar.as_old_bool().is_none() {
            return Ok(());
        }
        if strictness == Strictness::Strict {
            let read_as = if scalar.as_old_bool().is_some() { "a boolean" } else { "a number" };
            let message = format!("`{name}` must be text, but YAML reads this as {read_as}");
            return Err(self.invalid(message, "put the value in quotes"));
        }
        let spelled =
            scalar.as_int().map(|n| n.to_string()).or(scalar.as_bool().map(|b| b.to_string()));
        let names_an_object = ["group", "version", "kind", "name", "namespace"].contains(&name);
        match spelled {
            Some(spelled) if spelled == scalar.text && !names_an_object => Ok(()),
            _ => Err(unsupported(format!("this `{name}` without quotes")).at(self.location())),
        }
    }

    fn check_fields(self, shape: Shape, strictness: Strictness) -> Result<()> {
        for (at, (key, node)) in self.node.entries().enumerate() {
            match shape.fields().find(|(known, _)| *known == key) {
                Some(_) if self.node.entries().take(at).any(|(earlier, _)| earlier == key) => {
                    let what = format!("`{key}` written twice");
                    return Err(unsupported(what).at(self.key_location(key)));
                }
                Some((_, shape)) => Self { node, ..self }.check(key, shape, strictness)?,
                None if strictness == Strictness::Lenient => {}
                None => {
                    let diagnostic = Diagnostic::error(format!("unknown key `{key}`"))
                        .at(self.key_location(key))
                        .fix(suggest(key, shape.fields().map(|(known, _)| known)));
                    return Err(BuildError { kind: ErrorKind::UnknownKey, diagnostic });
                }
            }
        }
        Ok(())
    }
}

/// A document that has been tidied and checked.
pub struct CheckedFile {
    node: Node,
    source: Arc<Source>,
}

impl CheckedFile {
    /// Tidies a document and checks it against `shape`. `name` is what messages call it.
    pub fn new(
        node: Node,
        source: Arc<Source>,
        name: &str,
        shape: Shape,
        strictness: Strictness,
    ) -> Result<Self> {
        let mut checked = Self { node, source };
        shape.tidy(&mut checked.node);
        checked.setting().check(name, shape, strictness)?;
        Ok(checked)
    }

    /// Returns the whole document as a setting.
    pub fn setting(&self) -> Setting<'_> {
        Setting { node: &self.node, source: &self.source }
    }
}
