//! Reads our own files into typed settings.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_saphyr::Error;

use crate::diagnostic::{Diagnostic, Result, Source, suggest};

/// Reads one document into a typed value. An error names its place and a fix.
pub fn deserialize<T: DeserializeOwned>(source: &Arc<Source>) -> Result<T> {
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    serde_saphyr::from_str_with_options(&source.text, options).map_err(|error| {
        // Syntax faults are worded once, by the parser that reads every other file.
        if let Err(fault) = super::parse(source) {
            return fault;
        }
        let diagnostic = match error.original_error() {
            Error::SerdeUnknownField { field, expected, .. } => {
                Diagnostic::error(format!("unknown key `{field}`"))
                    .fix(suggest(field, expected.iter().copied()))
            }
            Error::SerdeUnknownVariant { variant, expected, .. } => {
                Diagnostic::error(format!("unknown value `{variant}`"))
                    .fix(suggest(variant, expected.iter().copied()))
            }
            Error::SerdeMissingField { field, .. } => {
                Diagnostic::error(format!("the key `{field}` is missing"))
                    .fix(format!("add `{field}:` here"))
            }
            other => {
                let text = other.to_string();
                let cause = text.split(" at line ").next().unwrap_or(&text);
                let cause =
                    cause.replace("mapping start", "keys with values, as in `{key: value}`");
                Diagnostic::error(cause.replace("sequence start", "a list"))
                    .fix("correct the value; `stackbridge schema` prints what each key takes")
            }
        };
        let start = error.location().map_or(0, |at| offset(&source.text, at.line(), at.column()));
        let word = source.text[start..].find([' ', ':', ',', '}', '\r', '\n']).unwrap_or(1);
        diagnostic.at(source.locate(start..start + word))
    })
}

/// Returns the offset of a line and column, both counted from 1.
fn offset(text: &str, line: u64, column: u64) -> usize {
    let start: usize =
        text.split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum();
    let before = text[start..].chars().take(column.saturating_sub(1) as usize);
    start + before.map(char::len_utf8).sum::<usize>()
}
