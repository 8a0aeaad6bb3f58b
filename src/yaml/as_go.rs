//! Writes YAML byte for byte as go-yaml 2 does, for text that Helm, Argo CD or Flux would have written.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::{Kind, Scalar};

/// The column after which a scalar breaks at its next space.
const WIDTH: usize = 80;
const LONGEST_KEY: usize = 128;

/// Matches the dates and base-60 numbers of YAML 1.1.
static DATE_OR_BASE_60: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let time = r"[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}(\.[0-9]+)?";
    let day = "[0-9]{4}-(0?[1-9]|1[0-2])-(0?[1-9]|[12][0-9]|3[01])";
    let date = format!("{day}( {time}|[Tt]{time}(Z|[-+][0-9]{{2}}:[0-9]{{2}}))?");
    Regex::new(&format!(r"^({date}|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?)$")).ok()
});

/// Writes a document without its last line end. Returns `None` for the rare text whose form is not
/// known here: control characters, emoji, and keys that are long or have several lines.
pub fn to_go_string(value: &Json) -> Option<String> {
    let mut writer = Writer::default();
    writer.node(value, 0)?;
    Some(writer.text.strip_suffix('\n').unwrap_or(&writer.text).to_owned())
}

/// Prints a float as Go's `%g` does, so that a million is `1e+06`.
pub fn float_text(number: f64) -> String {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}

#[derive(Default)]
struct Writer {
    text: String,
    column: usize,
}

impl Writer {
    fn put(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.chars().count();
    }

    fn end_line(&mut self) {
        self.text.push('\n');
        self.column = 0;
    }

    /// Moves to the column `indent`, on a new line if this one is past it.
    fn move_to(&mut self, indent: usize) {
        if self.column > indent {
            self.end_line();
        }
        self.put(&" ".repeat(indent - self.column));
    }

    fn node(&mut self, value: &Json, indent: usize) -> Option<()> {
        match value {
            Json::Array(items) if !items.is_empty() => {
                for item in items {
                    self.move_to(indent);
                    self.put("- ");
                    self.node(item, indent + 2)?;
                }
            }
            Json::Object(fields) if !fields.is_empty() => {
                let mut entries: Vec<_> = fields.iter().collect();
                entries.sort_by_cached_key(|(key, _)| pieces(key));
                for (key, field) in entries {
                    self.entry(key, field, indent)?;
                }
            }
            Json::String(text) => self.string(text, Some(indent.max(2)))?,
            Json::Number(number) if number.is_f64() => self.put(&float_text(number.as_f64()?)),
            other => self.put(&other.to_string()),
        }
        Some(())
    }

    fn entry(&mut self, key: &str, value: &Json, indent: usize) -> Option<()> {
        if key.len() > LONGEST_KEY || key.contains('\n') {
            return None;
        }
        self.move_to(indent);
        self.string(key, None)?;
        self.put(":");
        match value {
            Json::Array(items) if !items.is_empty() => self.node(value, indent),
            Json::Object(fields) if !fields.is_empty() => {
                self.end_line();
                self.node(value, indent + 2)
            }
            _ => {
                self.put(" ");
                self.node(value, indent + 2)
            }
        }
    }

    /// Writes a string, whose further lines start at `indent`. A key has none.
    fn string(&mut self, text: &str, indent: Option<usize>) -> Option<()> {
        if text.contains(is_unusual) {
            return None;
        }
        let has_lines = text.contains('\n');
        let has_trailing_space = text.ends_with(' ') || text.contains(" \n");
        if text.contains(['\t', '\r']) || (has_lines && has_trailing_space) || is_retyped(text) {
            let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            self.flow(&escaped.replace('\t', "\\t").replace('\r', "\\r"), "\"", indent);
        } else if has_lines {
            self.block(text, indent?);
        } else if is_plain(text) {
            self.flow(text, "", indent);
        } else {
            self.flow(&text.replace('\'', "''"), "'", indent);
        }
        Some(())
    }

    /// Writes escaped text between quotes, and folds it at spaces.
    fn flow(&mut self, text: &str, quote: &str, indent: Option<usize>) {
        self.put(quote);
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            let may_fold = c == ' '
                && self.column > WIDTH
                && !(before.is_empty() || before.ends_with(' ') || after.is_empty())
                && (quote == "\"" || !after.starts_with(' '));
            match indent.filter(|_| may_fold) {
                Some(indent) => {
                    self.end_line();
                    self.move_to(indent);
                    self.put(if after.starts_with(' ') { "\\" } else { "" });
                }
                None => self.put(c.encode_utf8(&mut [0; 4])),
            }
        }
        self.put(quote);
    }

    fn block(&mut self, text: &str, indent: usize) {
        self.put(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        if !text.ends_with('\n') {
            self.put("-");
        } else if text == "\n" || text.ends_with("\n\n") {
            self.put("+");
        }
        for line in text.split('\n') {
            self.end_line();
            if !line.is_empty() {
                self.move_to(indent);
                self.put(line);
            }
        }
    }
}

fn is_unusual(c: char) -> bool {
    (c.is_control() && !"\t\r\n".contains(c))
        || c > '\u{fffd}'
        || "\u{2028}\u{2029}\u{feff}".contains(c)
}

/// Tells whether the text would be read as another type if it had no quotes.
fn is_retyped(text: &str) -> bool {
    let scalar = Scalar::plain(text);
    text.is_empty()
        || scalar.kind == Kind::Null
        || scalar.as_old_bool().is_some()
        || scalar.as_float().is_some()
        || DATE_OR_BASE_60.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

/// Tells whether nothing in a line of text would be read as YAML's own syntax.
fn is_plain(text: &str) -> bool {
    let padded = format!("{text} ");
    !(text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["- ", "? ", "---", "..."].iter().any(|start| padded.starts_with(start))
        || text.ends_with(' ')
        || padded.contains(": ")
        || text.contains(" #"))
}

/// A piece of a key, in the order of go-yaml: signs, then numbers by their value, then letters.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    Sign(char),
    Number { value: u128, digits: usize },
    Letter(char),
}

fn pieces(key: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for c in key.chars() {
        match (c.to_digit(10).map(u128::from), pieces.last_mut()) {
            (Some(digit), Some(Piece::Number { value, digits })) => {
                *value = value.saturating_mul(10).saturating_add(digit);
                *digits += 1;
            }
            (Some(value), _) => pieces.push(Piece::Number { value, digits: 1 }),
            (None, _) if c.is_alphabetic() => pieces.push(Piece::Letter(c)),
            (None, _) => pieces.push(Piece::Sign(c)),
        }
    }
    pieces
}
