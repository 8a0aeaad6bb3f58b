//! Places in users' files.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::redact::{excerpt, redact_urls};
use super::{Diagnostic, Result};

/// A text file and the name to show for it.
pub struct Source {
    /// A path from the repository's root, or a URL.
    pub name: String,
    pub text: String,
    /// Where each line feed is, once a line's number has been asked for.
    line_ends: OnceLock<Vec<usize>>,
}

impl Source {
    /// Wraps text that is already decoded.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), line_ends: OnceLock::new() })
    }

    /// Decodes a file, which must be UTF-8. This is the one place where a user's bytes become text:
    /// no encoding is guessed, and nothing is replaced.
    pub fn from_bytes(name: impl Into<String>, bytes: Vec<u8>) -> Result<Arc<Self>> {
        let name = name.into();
        String::from_utf8(bytes).map(|text| Self::new(&name, text)).map_err(|error| {
            let at = error.utf8_error().valid_up_to();
            // Only the line's number is kept: nothing tells whether its text is a secret.
            let at = error.as_bytes().iter().take(at).filter(|byte| **byte == b'\n').count();
            let readable = Self::new(&name, "\n".repeat(at));
            Diagnostic::error(format!("`{name}` is not UTF-8 text"))
                .at(readable.locate(at..at))
                .fix("save the file as UTF-8, not as UTF-16 or in a legacy code page")
        })
    }

    /// Points at `bytes`, moved back to whole characters.
    pub fn locate(self: &Arc<Self>, bytes: Range<usize>) -> Location {
        let start = self.text.floor_char_boundary(bytes.start);
        let end = self.text.floor_char_boundary(bytes.end).max(start);
        Location { source: Arc::clone(self), bytes: start..end }
    }
}

/// A range of bytes in a [`Source`].
#[derive(Clone)]
pub struct Location {
    source: Arc<Source>,
    bytes: Range<usize>,
}

impl Location {
    /// The file that this is a place in.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// The range within the file's text.
    pub fn bytes(&self) -> Range<usize> {
        self.bytes.clone()
    }

    /// The file's name, without a URL's secrets.
    pub fn file(&self) -> String {
        redact_urls(&self.source.name)
    }

    /// The number of the first line, counted from 1.
    pub fn line(&self) -> usize {
        let find_all = || self.source.text.match_indices('\n').map(|(at, _)| at).collect();
        self.source.line_ends.get_or_init(find_all).partition_point(|end| *end < self.bytes.start)
            + 1
    }

    /// The first line as it may be shown, and the part of it to underline.
    pub fn excerpt(&self) -> (String, Range<usize>) {
        let line_start = self.line_start();
        let shown = excerpt::source_line(&self.source, line_start);
        let clamp = |at: usize| shown.floor_char_boundary(at - line_start);
        let underline = clamp(self.bytes.start)..clamp(self.bytes.end);
        (shown, underline)
    }

    /// Hides what `message` quotes from the hidden part of the first line.
    pub(super) fn without_hidden_quotes(&self, message: &str) -> String {
        excerpt::without_hidden_quotes(message, &self.source, self.line_start())
    }

    /// Returns the line as the file has it. It may hold a secret, so it is only for comparing.
    pub fn written_line(&self) -> &str {
        self.source.text[self.line_start()..].lines().next().unwrap_or_default()
    }

    fn line_start(&self) -> usize {
        self.source.text[..self.bytes.start].rfind('\n').map_or(0, |at| at + 1)
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.source.name == other.source.name
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file(), self.line())
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

// The text may hold secrets, so it stays out of debug output.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_not_utf_8_are_refused_with_their_line() {
        let utf_16 = "\u{feff}a: b".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (bytes, line) in [(utf_16, 1), (b"a: b\nc: caf\xe9\n".to_vec(), 2)] {
            let error = Source::from_bytes("a.yaml", bytes).unwrap_err();
            assert_eq!(error.to_string(), format!("a.yaml:{line}: `a.yaml` is not UTF-8 text"));
            assert!(error.fix.as_ref().unwrap().contains("UTF-16"));
        }
    }
}
