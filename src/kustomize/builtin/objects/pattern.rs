//! Names that kustomize treats as regular expressions. Most are plain, and compiling is slow.

use regex::Regex;

use crate::kustomize::builtin::error::{Result, invalid, unsupported};

/// A regular expression, compiled only if it has to be.
pub enum Pattern<'a> {
    /// Matches itself, except that `.` matches any character.
    Simple(&'a str),
    Compiled(Regex),
}

impl<'a> Pattern<'a> {
    /// Whether `.` is the only special character in `text`.
    pub fn is_simple(text: &str) -> bool {
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:@ =,".contains(&byte))
    }

    /// Creates a pattern for a whole text. The empty one matches everything.
    pub fn whole(text: &'a str) -> Result<Self> {
        match Self::is_simple(text) {
            true => Ok(Self::Simple(text)),
            false => regex(&format!("^(?:{text})$"), text).map(Self::Compiled),
        }
    }

    /// Whether the pattern matches all of `text`.
    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Simple("") => true,
            Self::Simple(pattern) => Self::strip_simple(pattern, text) == Some(""),
            Self::Compiled(regex) => regex.is_match(text),
        }
    }

    /// Returns the rest of `text`, if it starts with the simple `pattern`.
    pub fn strip_simple<'t>(pattern: &str, text: &'t str) -> Option<&'t str> {
        let mut rest = text.chars();
        for wanted in pattern.chars() {
            rest.next().filter(|&found| found == wanted || (wanted == '.' && found != '\n'))?;
        }
        Some(rest.as_str())
    }

    /// Returns the only text that it matches, if there is just one.
    pub fn exact(&self) -> Option<&'a str> {
        match self {
            Self::Simple(text) if !text.is_empty() && !text.contains('.') => Some(text),
            _ => None,
        }
    }
}

/// Compiles Go's syntax. `written` is the user's part of it.
pub fn regex(pattern: &str, written: &str) -> Result<Regex> {
    // Go refuses to repeat a repetition, as in `app-**`.
    let repeats_twice = written.as_bytes().windows(2).any(|pair| {
        matches!(pair, [b'*' | b'+' | b'?' | b'}', b'*' | b'+'] | [b'*' | b'+' | b'?', b'{'])
    });
    if repeats_twice
        || ["\\Q", "\\<", "\\>", "&&", "~~"].iter().any(|differs| written.contains(differs))
    {
        return Err(unsupported(format!("the regular expression `{written}`")));
    }
    Regex::new(pattern).or_else(|_| Regex::new(&with_literal_braces(pattern))).map_err(|_| {
        invalid(
            format!("`{written}` is not a regular expression"),
            "kustomize reads this as one: write `.*` for any text, and `\\` before other signs",
        )
    })
}

/// Escapes each brace that starts no count, as in `{{image}}`, since Go takes it for itself.
fn with_literal_braces(pattern: &str) -> String {
    let mut parts = pattern.split('{');
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let count = part.split_once('}').map_or("", |(count, _)| count);
        let is_count = count.starts_with(|c: char| c.is_ascii_digit())
            && count.bytes().all(|b| b.is_ascii_digit() || b == b',');
        result.push_str(if is_count || result.ends_with('\\') { "{" } else { "\\{" });
        result.push_str(part);
    }
    result
}
