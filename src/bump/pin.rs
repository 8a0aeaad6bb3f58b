//! A version written in a file.

use std::ops::Range;
use std::sync::Arc;

use regex::Regex;

use super::edit::Replacement;
use super::version::{Family, Version, starts_with_digit};
use crate::diagnostic::Location;
use crate::git::remote_cache::is_commit_hash;
use crate::registry::{Catalog, ImageName};
use crate::tree::RepoPath;

/// One place where a dependency's version is written.
#[derive(Clone, Debug)]
pub struct Pin {
    pub kind: Kind,
    /// The dependency. Pins with one name move together.
    pub name: String,
    /// Where its versions are listed, or why there is no telling.
    pub catalog: Result<Catalog, Skip>,
    pub file: RepoPath,
    pub location: Location,
    /// The version, which is empty if there is only a digest.
    pub version: String,
    /// Everywhere that the version is written. None if it cannot be edited.
    pub slots: Vec<Slot>,
    pub digest: Option<Digest>,
    pub spelling: Spelling,
    /// What a commit or a digest on its own follows, if a rule or a comment says.
    pub follows: Option<Follow>,
    /// The other names under which some environment runs the image. Each must have a new tag.
    pub also_in: Vec<ImageName>,
}

/// A branch or a tag that a pin follows.
#[derive(Clone, Debug)]
pub struct Follow {
    pub name: String,
    /// Where the name is listed.
    pub catalog: Catalog,
    /// Its bytes in a comment. There it can move on to a newer version.
    pub slot: Option<Range<usize>>,
}

/// What a pin is the version of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A remote base, with its folder in the other repository.
    Base {
        path: String,
    },
    /// A file on a web server, with the bytes of its whole URL.
    Download {
        url: Range<usize>,
    },
    Image,
    Chart,
    /// A Flux GitRepository or OCIRepository, or such a source of an Argo CD Application.
    Source,
    /// Flux's own `gotk-components.yaml`.
    Components,
    /// A value under a `# renovate:` comment.
    Annotated,
    /// A `revision` in the settings.
    Revision(RevisionOwner),
}

/// Whose `revision` it is. A unit's with no environment holds in all of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RevisionOwner {
    pub environment: Option<String>,
    pub unit: Option<String>,
}

impl Kind {
    /// The kind's name in JSON.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Base { .. } => "base",
            Self::Download { .. } => "url",
            Self::Image => "image",
            Self::Chart => "chart",
            Self::Source => "source",
            Self::Components => "flux",
            Self::Annotated => "annotated",
            Self::Revision(_) => "revision",
        }
    }
}

/// Bytes of a file that hold the version.
#[derive(Clone, Debug)]
pub struct Slot {
    pub bytes: Range<usize>,
    pub form: Form,
}

/// How a slot writes the version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Whole,
    /// Percent-encoded, as in a URL.
    Encoded,
    /// Without the family's prefix, as in `.../v1.2.0/tool_1.2.0.yaml`.
    Bare,
    /// The key before a revision: `tag` or `commit`.
    RevisionKey,
}

/// An image's digest, and its bytes in the file.
#[derive(Clone, Debug)]
pub struct Digest {
    pub value: String,
    pub bytes: Range<usize>,
    /// Whether the file leaves out the `sha256:`.
    pub is_bare: bool,
}

/// How a listed tag is written in the pin.
#[derive(Clone, Debug)]
pub enum Spelling {
    Exact,
    /// As a semantic version: with the pin's `v` or lack of one, and `+` for a registry's `_`.
    Semantic,
    /// The group `version` of this pattern.
    Extracted(Regex),
}

/// Why a pin stays as it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skip(pub String);

impl Skip {
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

/// What a pin is to become.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub version: String,
    /// Set whenever the pin has a digest: the two change together or not at all.
    pub digest: Option<String>,
    /// The newer tag that the pin's comment is to name.
    pub followed: Option<String>,
    /// The whole new text, for a file that a release generates.
    pub file: Option<Arc<str>>,
}

/// A pin, and the version that it is to get.
#[derive(Clone, Debug)]
pub struct Move {
    pub pin: Pin,
    pub to: Target,
}

impl Target {
    /// A version and nothing else.
    pub fn of(version: impl Into<String>) -> Self {
        Self { version: version.into(), ..Self::default() }
    }

    /// The version, with the start of the digest where the version alone does not tell.
    pub fn shown_beside(&self, other: &Self) -> String {
        const SHORT: usize = "sha256:".len() + 12;
        let shown = match self.digest.as_ref().filter(|_| self.version == other.version) {
            Some(digest) => format!("{}@{}", self.version, digest.get(..SHORT).unwrap_or(digest)),
            None => self.version.clone(),
        };
        self.followed.as_ref().map_or(shown.clone(), |tag| format!("{tag} ({shown})"))
    }
}

impl Move {
    /// From and to, as people should read them.
    pub fn shown(&self) -> (String, String) {
        let from = self.pin.current();
        (from.shown_beside(&self.to), self.to.shown_beside(&from))
    }
}

impl Pin {
    /// A pin of this version at `location`, with no way yet to edit it.
    pub fn new(
        kind: Kind,
        catalog: Catalog,
        file: &RepoPath,
        location: Location,
        version: &str,
    ) -> Self {
        Self {
            kind,
            name: catalog.name(),
            catalog: Ok(catalog),
            file: file.clone(),
            location,
            version: version.to_owned(),
            slots: Vec::new(),
            digest: None,
            spelling: Spelling::Exact,
            follows: None,
            also_in: Vec::new(),
        }
    }

    /// The version and digest as they are written now.
    pub fn current(&self) -> Target {
        let digest = self.digest.as_ref().map(|digest| digest.value.clone());
        Target { digest, ..Target::of(&self.version) }
    }

    /// The version that the comment beside a commit or a digest names.
    pub fn commented(&self) -> Option<(&str, Version)> {
        let name = &self.follows.as_ref().filter(|it| it.slot.is_some())?.name;
        Some((name, Version::parse(name)?))
    }

    /// Keeps the pin where it is, whatever the catalog holds.
    pub fn hold(&mut self, reason: impl Into<String>) {
        self.catalog = Err(Skip::new(reason));
        self.slots.clear();
    }

    /// Writes `tag` as this pin would. `None` if it is not meant for this pin.
    pub fn spell(&self, tag: &str) -> Option<String> {
        match &self.spelling {
            Spelling::Exact => Some(tag.to_owned()),
            Spelling::Extracted(pattern) => {
                Some(pattern.captures(tag)?.name("version")?.as_str().into())
            }
            Spelling::Semantic => {
                let is_oci = matches!(self.catalog, Ok(Catalog::Oci(_)));
                let tag = if is_oci { tag.replace('_', "+") } else { tag.to_owned() };
                let bare = tag.strip_prefix('v').unwrap_or(&tag);
                let v = if starts_with_digit(&self.version) { "" } else { "v" };
                Some(if starts_with_digit(bare) { format!("{v}{bare}") } else { tag.clone() })
            }
        }
    }

    /// Lists the edits to the pin's file that move it.
    pub fn replacements(&self, to: &Target) -> Vec<Replacement> {
        let text = &self.location.source().text;
        let version = self.slots.iter().map(|slot| {
            let written = text.get(slot.bytes.clone()).unwrap_or_default();
            let new = match slot.form {
                Form::Whole => to.version.clone(),
                Form::RevisionKey if is_commit_hash(&to.version) => "commit".to_owned(),
                Form::RevisionKey => "tag".to_owned(),
                Form::Bare => without_prefix(&to.version).to_owned(),
                Form::Encoded if written.contains('/') => to.version.replace('+', "%2B"),
                Form::Encoded if !self.version.contains('/') => to.version.replace('+', "%2B"),
                Form::Encoded => to.version.replace('+', "%2B").replace('/', "%2F"),
            };
            Replacement { bytes: slot.bytes.clone(), text: new }
        });
        let version = version.filter(|_| to.version != self.version);
        let digest = self.digest.as_ref().zip(to.digest.clone());
        let digest = digest.map(|(old, new)| {
            let text = if old.is_bare { new.trim_start_matches("sha256:").to_owned() } else { new };
            Replacement { bytes: old.bytes.clone(), text }
        });
        let comment = self.follows.as_ref().and_then(|it| it.slot.clone()).zip(to.followed.clone());
        let comment = comment.map(|(bytes, text)| Replacement { bytes, text });
        version.chain(digest).chain(comment).collect()
    }

    /// The URL that a download would have after the move.
    pub fn url_after(&self, to: &Target) -> Option<String> {
        let Kind::Download { url } = &self.kind else { return None };
        super::edit::splice(&self.location.source().text, url.clone(), &self.replacements(to))
    }
}

/// Drops what precedes the numbers, such as `v`.
pub fn without_prefix(version: &str) -> &str {
    let prefix = Family::of(version).map(|family| family.prefix).unwrap_or_default();
    version.strip_prefix(&prefix).unwrap_or(version)
}
