//! Every value is written quoted, in the way that its file needs.
//!
//! A file's name is known only after its text is rendered. So a value first goes into the text as
//! JSON between two marks, which JSON cannot hold, and is resolved when the file is closed.

use minijinja::{Error, ErrorKind, Value};

use super::refusal;

const MARK: char = '\0';

pub fn is_yaml(path: &str) -> bool {
    path.ends_with(".yaml") || path.ends_with(".yml")
}

pub fn mark(value: &Value) -> Result<String, Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    if value.is_safe() {
        return Ok(value.to_string());
    }
    let json = serde_json::to_string(value).map_err(|error| refusal(error.to_string()))?;
    Ok(format!("{MARK}{json}{MARK}"))
}

/// The values as they are, for a path that was put together in a `set` block.
pub fn unmark(text: &str) -> String {
    pieces(text)
        .map(|(is_value, piece)| if is_value { bare(piece) } else { piece.to_owned() })
        .collect()
}

pub fn resolve(path: &str, body: &str) -> Result<String, Error> {
    let mut text = String::new();
    for (is_value, piece) in pieces(body) {
        if !is_value {
            text += piece;
        } else if path.ends_with(".sh") {
            text += &shlex::try_quote(&bare(piece)).map_err(|error| refusal(error.to_string()))?;
        } else if is_yaml(path) && piece.starts_with('"') && !starts_a_value(&text) {
            let hint = r#"join the parts inside the braces, as in `{{ "prefix-" ~ unit.name }}`"#;
            return Err(refusal(format!(
                "in `{path}`, a quoted value is part of a longer text: {hint}"
            )));
        } else {
            text.extend(piece.chars().map(for_yaml));
        }
    }
    Ok(text)
}

fn pieces(text: &str) -> impl Iterator<Item = (bool, &str)> {
    [false, true].into_iter().cycle().zip(text.split(MARK))
}

fn bare(json: &str) -> String {
    serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())
}

/// Whether a quote after this text opens a YAML scalar, or lies in a comment. Anywhere else it
/// would be an ordinary character, and would protect nothing.
fn starts_a_value(text: &str) -> bool {
    let line = text.rsplit('\n').next().unwrap_or_default();
    let lead = line.trim_end();
    let is_spaced = lead.len() < line.len();
    lead.trim_start().starts_with('#')
        || lead.ends_with(['[', '{', ','])
        || (is_spaced && lead.ends_with(':'))
        || line.split(' ').all(|word| word.is_empty() || (word == "-" && is_spaced))
}

/// JSON may hold these as they are. YAML 1.1 reads them as line ends, or refuses them.
fn for_yaml(c: char) -> String {
    match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    }
}
