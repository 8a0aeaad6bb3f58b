//! The source line that a diagnostic quotes. The reader has the file at hand and the line may be
//! malformed, so this hides more than a diff does: every value in a place where secrets are kept.

use super::HIDDEN;
use super::names::is_secret_name;
use super::text::{Assignment, assignments, is_name_char, margin, redact_text};
use crate::diagnostic::Source;

/// Keys below which any value may be a secret.
const VALUE_KEYS: &str = "data stringdata binarydata literals substitute values valuesinline \
    value sourcevalue env args command kubectl.kubernetes.io/last-applied-configuration";
/// Keys that say which object this is.
const IDENTITY_KEYS: [&str; 6] = ["apiVersion", "kind", "metadata", "name", "namespace", "path"];
/// A shorter word turns up in a line by chance.
const MIN_QUOTE_LEN: usize = 4;

/// Returns the line that starts at byte `start`, as it may be shown.
pub fn source_line(source: &Source, start: usize) -> String {
    let (above, rest) = source.text.split_at(start);
    let line = rest.lines().next().unwrap_or_default();
    let content = &line[margin(line)..];
    let key = leading_key(content);
    let is_item = line.trim_start().starts_with("- ");
    let is_fragment = key.is_none() && !is_item && !content.starts_with(['{', '[']);
    let is_identity = key.as_ref().is_some_and(|key| IDENTITY_KEYS.contains(&key.name));
    let is_path = is_item && content.starts_with("../");
    let is_nested = is_below_value_key(above, line);
    // A literal that is not `key=value` may be nothing but the secret.
    let key =
        key.filter(|key| !(is_nested && is_item) || content.starts_with(&format!("{}=", key.name)));
    let is_secret = is_nested
        || (is_fragment && !content.contains("{{") && !content.contains("{%"))
        || (holds_secret(source) && !is_identity && !is_path);
    let hidden = match is_secret {
        true => key.map_or(content, |key| key.value),
        false => secret_end(content, &source.text),
    };
    let mark = if hidden.is_empty() { "" } else { HIDDEN };
    redact_text(&format!("{}{mark}", &line[..line.len() - hidden.len()]))
}

/// Hides what `message` quotes from the hidden part of the line that starts at byte `start`.
pub fn without_hidden_quotes(message: &str, source: &Source, start: usize) -> String {
    let line = source.text[start..].lines().next().unwrap_or_default();
    let mut clean = message.to_owned();
    for quote in ['`', '"'].into_iter().flat_map(|mark| message.split(mark).skip(1).step_by(2)) {
        // A value that is taken for a path gets its folder put in front.
        let word = quote.rsplit('/').next().unwrap_or(quote);
        let is_quoted = word.len() >= MIN_QUOTE_LEN && line.contains(word) && !is_file_name(word);
        if is_quoted && !is_value_key(word) && !source_line(source, start).contains(word) {
            clean = clean.replace(quote, HIDDEN);
        }
    }
    clean
}

/// Reads the key that `content` starts with. Base64 that ends in `=` has none.
fn leading_key(content: &str) -> Option<Assignment<'_>> {
    let key = assignments(content).next()?;
    let is_first = content.trim_start_matches(['"', '\'', '\u{feff}']).starts_with(key.name);
    let is_padding = content.trim_end().ends_with('=') && key.value.trim_matches('=').is_empty();
    (is_first && !is_padding).then_some(key)
}

/// Returns the end of `content` from the first value that may be a secret, or nothing.
fn secret_end<'a>(content: &'a str, file: &str) -> &'a str {
    let generates_secret = file.to_ascii_lowercase().contains("secretgenerator");
    for Assignment { name, value } in assignments(content) {
        let before = content[..content.len() - value.len()].trim_end();
        let is_literal = generates_secret && before.ends_with('=') && !before.contains('?');
        let is_variable = name.len() > 1 && !name.contains(char::is_lowercase);
        if is_literal || is_variable || is_value_key(name) {
            return value;
        }
    }
    ""
}

/// Whether one of the lines that `line` is nested in has a key whose value may be a secret.
fn is_below_value_key(above: &str, line: &str) -> bool {
    // A tab is a mistake, and most likely meant as the deepest indentation.
    let mut inner = if line[..margin(line)].contains('\t') { usize::MAX } else { margin(line) };
    for outer in above.lines().rev().take_while(|outer| !outer.starts_with("---")) {
        let content = &outer[margin(outer)..];
        if content.is_empty() || content.starts_with('#') || margin(outer) >= inner {
            continue;
        }
        inner = margin(outer);
        if assignments(content).any(|key| is_value_key(key.name) || is_secret_name(key.name)) {
            return true;
        }
    }
    false
}

/// Whether `key` is one of [`VALUE_KEYS`], or a slip of the finger away from a long one.
fn is_value_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let is_near = |known: &str| known.len() >= 8 && strsim::osa_distance(known, &key) == 1;
    VALUE_KEYS.split(' ').any(|known| known == key || is_near(known))
}

/// Whether the file is an env file or holds a Secret's manifest.
fn holds_secret(source: &Source) -> bool {
    let bare = source.text.replace([' ', '"', '\''], "").to_ascii_lowercase();
    let mut kinds = bare.split("kind:secret").skip(1);
    source.name.ends_with(".env")
        || bare.contains("stringdata")
        || kinds.any(|rest| !rest.starts_with(char::is_alphabetic))
}

fn is_file_name(word: &str) -> bool {
    let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
    word.chars().all(is_name_char)
        && (2..=4).contains(&extension.len())
        && extension.chars().all(|c| c.is_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_hidden_only_where_they_can_be_secret() {
        for (above, line, shown) in [
            ("kind: Secret\n", "  key: hunter2", "  key: <hidden>"),
            ("kind: 'Secret'\n", "    aHVudGVyMg==", "    <hidden>"),
            ("kind: Secret\n", "  name: db", "  name: db"),
            ("stringData:\n", "  name: hunter2", "  name: <hidden>"),
            ("secretGenerator:\n", "  - key=hunter2", "  - key=<hidden>"),
            ("literals:\n", "- key: hunter2", "- <hidden>"),
            ("secretGenerator: []\nresources:\n", "- a.yaml", "- a.yaml"),
            ("", "flux: {substitue: {a: hunter2}}", "flux: {substitue: <hidden>"),
            ("kind: ConfigMap\n", "  key: value", "  key: value"),
        ] {
            let source = Source::new("a.yaml", format!("{above}{line}"));
            assert_eq!(source_line(&source, above.len()), shown);
        }
    }
}
