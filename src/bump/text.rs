//! The text of a pull request. These types are what a user's template sees.

use std::sync::{Arc, LazyLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};
use regex::Regex;
use serde::Serialize;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::markdown;

const TEMPLATE: &str = include_str!("pull_request.md.j2");
/// The longest body, which leaves room for the hidden markers.
const MAX_BODY_BYTES: usize = markdown::COMMENT_LIMIT - 5_000;
const MAX_NOTES_BYTES: usize = 8_000;
/// A space of no width, which breaks up what a forge would act on.
const BREAK: &str = "\u{200b}";

/// A closing keyword before a reference. In a squashed commit's message it works even in code.
static CLOSES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(clos|fi|resolv|reope|implemen)([a-z]{1,4}:?\s*\S*(?:[#!]|gh-|/issues/|/pulls?/)\d)")
        .ok()
});

/// The variables of the pull request's template.
#[derive(Serialize)]
pub struct TemplateContext {
    pub title: String,
    pub is_major: bool,
    pub updates: Vec<Update>,
    pub environments: Vec<String>,
    pub broken: Vec<Broken>,
    pub moved: Vec<Moved>,
    pub unmatched: Vec<Unmatched>,
    pub held_back: Vec<HeldBack>,
    /// Why the generated files could not be brought up to date.
    pub not_regenerated: Vec<String>,
    /// Whether the diff holds a change that loses data or that the API server refuses.
    pub is_dangerous: bool,
    /// Whether the forge is to merge it once its checks pass.
    pub automerge: bool,
    /// Why not, if a rule asks for that.
    pub not_automerged: Option<String>,
    /// The rendered diff, as Markdown.
    pub diff: String,
}

impl TemplateContext {
    /// Whether something stops working.
    pub fn breaks(&self) -> bool {
        let counts =
            [self.broken.len(), self.moved.len(), self.unmatched.len(), self.not_regenerated.len()];
        self.is_dangerous || counts.iter().any(|count| *count > 0)
    }
}

/// One dependency's step from a version to another.
#[derive(Serialize)]
pub struct Update {
    pub name: String,
    pub from: String,
    pub to: String,
    pub files: Vec<String>,
    pub compare_url: Option<String>,
    pub release_notes: Option<String>,
}

/// A unit that built before, and no longer does.
#[derive(Serialize)]
pub struct Broken {
    pub unit: String,
    pub environments: Vec<String>,
    pub error: String,
}

/// A remote base's folder that the new version lacks.
#[derive(Serialize)]
pub struct Moved {
    pub location: String,
    pub path: String,
    pub likely_path: Option<String>,
}

/// A patch or an image override that matched before, and no longer does.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unmatched {
    pub location: String,
    pub target: String,
}

/// A container whose image upstream changes, and which an overlay keeps as it is.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct HeldBack {
    pub container: String,
    pub image: String,
    pub upstream: String,
}

/// Turns release notes into plain text that can mention nobody.
pub fn quoted_notes(notes: &str) -> String {
    let readable = notes.trim().chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t'));
    let text = shortened(readable.collect(), MAX_NOTES_BYTES, "\n[...]");
    text.replace('@', &format!("@{BREAK}")).replace('#', &format!("#{BREAK}"))
}

/// Renders the title and the body. A template changes the title with `{% set title = ... %}`.
pub fn render(facts: &TemplateContext, own: Option<&Arc<Source>>) -> Result<(String, String)> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.add_filter("code", markdown::code);
    environment.add_filter("cell", |text: &str| markdown::code(text).replace('|', "\\|"));
    environment.add_filter("prose", markdown::prose);
    environment.add_filter("fenced", |text: &str| markdown::fence("text", text));
    let failed = |error| template_error(&error, own);
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).build().map_err(failed)?);
    let text = own.map_or(TEMPLATE, |source| &source.text);
    let template = environment.template_from_str(text).map_err(failed)?;
    let rendered = template.render_captured(minijinja::value::Serde(facts)).map_err(failed)?;
    let title = rendered.state().lookup("title").map(|title| title.to_string());
    let title =
        title.filter(|title| !title.trim().is_empty()).unwrap_or_else(|| facts.title.clone());
    let body = shortened(defuse(rendered.output().trim()), MAX_BODY_BYTES, "\n[...]");
    Ok((defuse(&title), body))
}

fn template_error(error: &minijinja::Error, template: Option<&Arc<Source>>) -> Diagnostic {
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    Diagnostic::error(format!("cannot use the pull request template: {}{detail}", error.kind()))
        .at(template.map(|source| source.locate(error.range().unwrap_or_default())))
        .fix("correct it; docs/reference/bumps.md lists the variables")
}

/// Defuses text. Much of it comes from upstream, which must not close issues or forge our markers.
fn defuse(text: &str) -> String {
    let text = text.replace("<!-- stackbridge", &format!("<!-- {BREAK}stackbridge"));
    let Some(closes) = CLOSES.as_ref() else { return text };
    closes.replace_all(&text, format!("${{1}}{BREAK}${{2}}")).into_owned()
}

fn shortened(mut text: String, max_bytes: usize, ending: &str) -> String {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes));
        text.push_str(ending);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_way_of_closing_an_issue_survives() {
        for text in [
            "Fixes #1",
            "closes: acme/platform#12",
            "RESOLVED GH-3",
            "fix https://git.test/acme/platform/issues/4",
            "reopens !5",
            "implementing #6",
        ] {
            assert_eq!(defuse(text).matches(BREAK).count(), 1, "{text}");
            assert_eq!(defuse(text).replace(BREAK, ""), text);
        }
        assert_eq!(defuse("fix the prefix #a"), "fix the prefix #a");
    }
}
