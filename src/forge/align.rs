//! Makes a pull request say what a proposal says. Hidden marks in its text record what is done.

use super::Forge;
use super::comments::same_text;
use super::pulls::{Content, PullRequest};
use crate::diagnostic::{Diagnostic, Result};

/// Records that we made it a draft, so that a person's "ready for review" is not undone.
const DRAFT_MARK: &str = "\n<!-- stackbridge: draft -->";
/// Marks a pull request whose labels, which take a second call, are not set yet.
const UNLABELLED_MARK: &str = "\n<!-- stackbridge: unlabelled -->";
/// Records that we ask for auto-merge, so that one which a person turned on is told from ours. It
/// is written before auto-merge is turned on, and removed after that is turned off.
pub(super) const AUTO_MERGE_MARK: &str = "\n<!-- stackbridge: auto-merge -->";

/// What the hidden marks of a pull request say.
#[derive(Clone, Copy)]
pub(super) struct Marks {
    pub is_draft: bool,
    pub is_unlabelled: bool,
    pub may_merge: bool,
}

impl Marks {
    pub fn of(pull: &PullRequest) -> Self {
        Self {
            is_draft: pull.body.contains(DRAFT_MARK),
            is_unlabelled: pull.body.contains(UNLABELLED_MARK),
            may_merge: pull.body.contains(AUTO_MERGE_MARK),
        }
    }

    /// Appends the marks to `body`.
    pub fn after(self, body: &str) -> String {
        let marks = [
            (self.is_draft, DRAFT_MARK),
            (self.is_unlabelled, UNLABELLED_MARK),
            (self.may_merge, AUTO_MERGE_MARK),
        ];
        let marks: String =
            marks.into_iter().filter(|(is_set, _)| *is_set).map(|it| it.1).collect();
        format!("{body}{marks}")
    }
}

/// What a pull request should be like. The body has no marks.
pub(super) struct Wanted<'a> {
    pub content: Content<'a>,
    pub labels: &'a [String],
    pub may_merge: bool,
}

/// What went wrong in steps that must not hold back the title and the text.
#[derive(Default)]
struct Setbacks {
    warnings: Vec<Diagnostic>,
    errors: Vec<Diagnostic>,
}

impl Setbacks {
    /// Keeps a refusal as a warning and any other failure as an error. Returns whether it worked.
    fn note(&mut self, attempt: Result<Option<Diagnostic>>) -> bool {
        match attempt {
            Ok(None) => return true,
            Ok(Some(refusal)) => self.warnings.push(refusal),
            Err(error) => self.errors.push(error),
        }
        false
    }
}

impl Forge {
    /// Brings `pull`, which has the marks `had`, up to date, and returns it and whether its title
    /// or text changed. A step that fails is not marked as done, so the next run tries it again.
    pub(super) fn align(
        &self,
        pull: &PullRequest,
        had: Marks,
        wanted: &Wanted,
    ) -> Result<(PullRequest, bool)> {
        let (mut setbacks, content) = (Setbacks::default(), wanted.content);
        let mut marks =
            Marks { is_draft: content.is_draft, is_unlabelled: false, may_merge: wanted.may_merge };
        let mut is_draft =
            if had.is_draft == content.is_draft { pull.is_draft } else { content.is_draft };
        if is_draft != pull.is_draft && !setbacks.note(self.set_draft(pull, is_draft)) {
            (is_draft, marks.is_draft) = (pull.is_draft, had.is_draft);
        }
        if had.is_unlabelled && !wanted.labels.is_empty() {
            let attempt = self.add_labels(pull, wanted.labels, &mut setbacks.warnings);
            marks.is_unlabelled = !setbacks.note(attempt);
        }
        let body = marks.after(content.body);
        let is_changed = pull.title != content.title || !same_text(&pull.body, &body);
        let mut aligned = match is_changed {
            true => self.update(pull, Content { title: content.title, body: &body, is_draft })?,
            false => pull.clone(),
        };
        Diagnostic::fail_on(setbacks.errors)?;
        aligned.warnings = setbacks.warnings;
        Ok((aligned, is_changed))
    }
}
