//! The `bump:` settings.

use std::collections::BTreeMap;

use globset::{Glob, GlobMatcher};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::JsonSchema;
use serde::Deserialize;

/// Which versions `bump` looks for, and how it proposes them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct BumpSettings {
    /// Bump only what these environments reach. Default: every environment.
    pub environments: Vec<String>,
    /// Further files to search, such as a vendored `upstream/` folder. `*` matches any text.
    pub include: Vec<Pattern>,
    /// Files to leave alone. `*` matches any text.
    pub exclude: Vec<Pattern>,
    /// Settings by dependency. Where several rules set one key, the last wins.
    pub rules: Vec<Rule>,
    /// How old a version must be before it is offered, such as `3d`. A rule may set another.
    pub minimum_age: Option<Age>,
    /// The most bump pull requests that may be open at once.
    pub pull_request_limit: usize,
    /// A MiniJinja file that replaces the text of pull requests.
    pub template: Option<String>,
    /// The same as `mirrors` at the top of the file, which wins.
    pub mirrors: BTreeMap<String, String>,
}

impl Default for BumpSettings {
    fn default() -> Self {
        Self {
            environments: Vec::new(),
            include: Vec::new(),
            exclude: Vec::new(),
            rules: Vec::new(),
            minimum_age: None,
            pull_request_limit: 10,
            template: None,
            mirrors: BTreeMap::new(),
        }
    }
}

/// Settings for some dependencies.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// A dependency's name as `bump` prints it, or its last segments. `*` matches any text.
    pub name: Pattern,
    /// Never look it up or change it.
    pub ignore: Option<bool>,
    /// The versions it may move to, such as `<2` or `>=1.4, <1.9`.
    pub range: Option<VersionRange>,
    /// Dependencies with the same group share a pull request.
    pub group: Option<String>,
    /// Bump it only in files that these environments reach.
    pub environments: Option<Vec<String>>,
    /// How old a version must be before it is offered, such as `3d`.
    pub minimum_age: Option<Age>,
    /// Let the forge merge its pull request once the checks pass, if the change is known to be safe.
    pub automerge: Option<bool>,
    /// Let `automerge` hold for a new major version too.
    pub automerge_major: Option<bool>,
    /// The branch or tag that a pinned commit follows, or the tag that a digest on its own does.
    pub follow: Option<String>,
    /// The git repository to `follow`, for an image whose tag holds a commit.
    pub repository: Option<String>,
}

/// A length of time, such as `12h`, `3d` or `2w`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Age {
    pub length: SignedDuration,
    pub text: String,
}

impl TryFrom<String> for Age {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let length =
            text.parse().and_then(|it: Span| it.to_duration(SpanRelativeTo::days_are_24_hours()));
        match length {
            Ok(length) if !length.is_negative() => Ok(Self { length, text }),
            _ => Err(format!("`{text}` is not an age such as `12h`, `3d` or `2w`")),
        }
    }
}

/// Text in which `*` matches anything.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern(GlobMatcher);

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    pub fn as_str(&self) -> &str {
        self.0.glob().glob()
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Compiling panics on a pattern whose automaton is too large.
        const LONGEST: usize = 1000;
        if text.len() > LONGEST {
            return Err(format!("a pattern is longer than {LONGEST} characters"));
        }
        Glob::new(&text).map(|glob| Self(glob.compile_matcher())).map_err(|error| error.to_string())
    }
}

/// Comparisons joined by commas, such as `>=1.4, <2`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct VersionRange(pub semver::VersionReq);

impl TryFrom<String> for VersionRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // To the parser a bare `1.4` means `^1.4`, and to most people it means `1.4.x`.
        let is_bare = text.chars().all(|c| c.is_ascii_digit() || c == '.');
        let spelled_out = if is_bare { format!("={text}") } else { text.replace('v', "") };
        spelled_out
            .parse()
            .map(Self)
            .map_err(|_| format!("`{text}` is not a range such as `<2` or `>=1.4, <1.9`"))
    }
}
