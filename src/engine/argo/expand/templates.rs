//! Fills in strings, in either mode of template (applicationset/utils/utils.go).

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::evaluate::{MissingKey, evaluate};
use super::functions::Patterns;
use super::limits::{Budget, NODE_SIZE, check_size};
use super::stop::{Outcome, Stop};
use super::syntax::Template;
use super::value::Value;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::json::{items, text};

/// The most characters of a template that a message quotes.
const EXCERPT: usize = 80;

/// The way in which one set renders its strings.
pub struct Renderer {
    /// What a Go template does about a missing key. `None` without `goTemplate`.
    go: Option<MissingKey>,
    parsed: RefCell<FxHashMap<String, Rc<Template>>>,
    pub patterns: Patterns,
    pub budget: Budget,
}

impl Renderer {
    /// Reads the mode and its options from a set's `spec`.
    pub fn new(spec: &Json) -> Result<Self> {
        let go = if spec["goTemplate"] == true { Some(missing_key(spec)?) } else { None };
        let (parsed, patterns, budget) = Default::default();
        Ok(Self { go, parsed, patterns, budget })
    }

    /// Tells whether templates are Go's, and parameters therefore nested.
    pub fn is_go(&self) -> bool {
        self.go.is_some()
    }

    /// Renders a string.
    pub fn text(&self, template: &str, parameters: &Value) -> Outcome<String> {
        self.render(template, parameters, self.go)
    }

    /// Renders a string, or returns it as it is if it needs a parameter that is not there.
    pub fn text_or_template(&self, template: &str, parameters: &Value) -> Outcome<String> {
        match self.render(template, parameters, self.go.map(|_| MissingKey::Error)) {
            Err(Stop::MissingKey(_)) => Ok(template.to_owned()),
            other => other,
        }
    }

    /// Renders each string and each key by itself, and drops the keys whose value is null.
    pub fn json(&self, template: &Json, parameters: &Value) -> Outcome<Json> {
        self.budget.keep(NODE_SIZE)?;
        match template {
            Json::String(text) => Ok(self.text(text, parameters)?.into()),
            Json::Array(items) => items.iter().map(|item| self.json(item, parameters)).collect(),
            Json::Object(fields) => {
                let mut rendered = serde_json::Map::new();
                for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                    rendered.insert(self.text(key, parameters)?, self.json(value, parameters)?);
                }
                Ok(rendered.into())
            }
            other => Ok(other.clone()),
        }
    }

    fn render(&self, text: &str, parameters: &Value, go: Option<MissingKey>) -> Outcome<String> {
        self.budget.spend(text.len())?;
        let rendered = match go {
            _ if !text.contains("{{") => Ok(text.to_owned()),
            Some(missing) => self.parse(text).and_then(|t| evaluate(&t, parameters, missing, self)),
            None => substitute(text, parameters),
        };
        let rendered = rendered.map_err(|stop| stop.note(format!("in `{}`", excerpt(text))))?;
        self.budget.keep(rendered.len())?;
        Ok(rendered)
    }

    fn parse(&self, text: &str) -> Outcome<Rc<Template>> {
        if let Some(template) = self.parsed.borrow().get(text) {
            return Ok(template.clone());
        }
        check_size(text.len())?;
        self.budget.keep(text.len() * NODE_SIZE)?;
        let template = Rc::new(Template::parse(text)?);
        self.parsed.borrow_mut().insert(text.to_owned(), template.clone());
        Ok(template)
    }
}

/// Reads `goTemplateOptions`, of which the last wins.
fn missing_key(spec: &Json) -> Result<MissingKey> {
    let mut chosen = MissingKey::Default;
    for option in items(&spec["goTemplateOptions"]).map(text) {
        chosen = match option {
            "missingkey=default" | "missingkey=invalid" => MissingKey::Default,
            "missingkey=zero" => MissingKey::Zero,
            "missingkey=error" => MissingKey::Error,
            _ => {
                return Err(Diagnostic::error(format!("unknown template option `{option}`"))
                    .fix("use `missingkey=` with `error`, `zero`, `invalid` or `default`"));
            }
        };
    }
    Ok(chosen)
}

/// Replaces each `{{key}}` whose parameter is a string, and leaves the others as they are written.
/// Text in which no line has a whole tag is no template.
fn substitute(template: &str, parameters: &Value) -> Outcome<String> {
    let mut openings = template.split('\n').filter_map(|line| line.split_once("{{"));
    let (true, Value::Map(row)) = (openings.any(|(_, rest)| rest.contains("}}")), parameters)
    else {
        return Ok(template.to_owned());
    };
    let (mut rendered, mut rest) = (String::new(), template);
    while let Some((before, opened)) = rest.split_once("{{") {
        let Some((tag, after)) = opened.split_once("}}") else {
            return Err(Stop::in_template("a `{{` is never closed"));
        };
        rendered.push_str(before);
        match row.items.get(tag.trim()) {
            Some(Value::Text(value)) if !tag.trim().is_empty() => rendered.push_str(value),
            _ => rendered.extend(["{{", tag, "}}"]),
        }
        check_size(rendered.len())?;
        rest = after;
    }
    Ok(rendered + rest)
}

/// Returns the start of a template, on one line.
fn excerpt(template: &str) -> String {
    let line = template.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(EXCERPT) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}
