//! Secrets in free text: a configuration file, a script, or a manifest that is not parsed.

use super::HIDDEN;
use super::names::{is_secret_flag, is_secret_name, is_secret_value};
use super::url::redact_urls;

/// How the tokens of some common services start.
const TOKEN_STARTS: [&str; 9] = [
    "ghp_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "sk_live_",
    "AGE-SECRET-KEY-",
    "Bearer ",
];
/// What follows such a start in prose is shorter than this.
const MIN_TOKEN_LEN: usize = 16;

/// Returns `text` without private keys, tokens, the secrets in its URLs, and values whose names
/// mark them as secrets. Each line stays where it is.
pub fn redact_text(text: &str) -> String {
    let mut scanner = Scanner::default();
    let mut clean = String::with_capacity(text.len());
    for line in redact_urls(text).split_inclusive('\n') {
        let content = line.trim_end();
        match scanner.secret_start(content) {
            Some(start) => clean.extend([&content[..start], HIDDEN, &line[content.len()..]]),
            None => clean.push_str(line),
        }
    }
    clean
}

/// A name that is given a value, as in `name: value`, `name=value` or `--name value`.
pub(super) struct Assignment<'a> {
    pub name: &'a str,
    /// The rest of the line.
    pub value: &'a str,
}

/// Finds each name in `line` that is given a value.
pub(super) fn assignments(line: &str) -> impl Iterator<Item = Assignment<'_>> {
    line.match_indices([':', '=', ' ']).filter_map(|(at, separator)| {
        let (before, after) = (&line[..at], &line[at + 1..]);
        if separator == " " && !before.ends_with(char::is_alphanumeric) {
            return None;
        }
        let before = before.trim_end_matches([' ', '"', '\'', '\\']);
        let name = &before[before.trim_end_matches(is_name_char).len()..];
        let is_assignment = match separator {
            " " => name.starts_with("--") && !after.starts_with('-'),
            // A line's own key may lack its space by mistake. Further on, `token:1.2` is an image.
            ":" if before.trim_start() == name && !after.starts_with('/') => true,
            ":" => after.is_empty() || after.starts_with([' ', '\t', '"', '\'', '\\', '{', '[']),
            _ => true,
        };
        (is_assignment && !name.is_empty()).then(|| Assignment { name, value: after.trim_start() })
    })
}

/// Whether a name or a path can hold this character.
pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-./".contains(c)
}

/// Measures what comes before a line's content: its indentation, and a list item's dash.
pub(super) fn margin(line: &str) -> usize {
    line.len() - line.trim_start().trim_start_matches("- ").trim_start().len()
}

/// Finds the first token of a known shape.
fn token_start(line: &str) -> Option<usize> {
    let starts = TOKEN_STARTS.iter().filter_map(|start| Some(line.find(start)? + start.len()));
    starts
        .filter(|at| line[*at..].chars().take_while(|c| is_name_char(*c)).count() >= MIN_TOKEN_LEN)
        .min()
}

/// What the lines so far say about the next one.
#[derive(Default)]
struct Scanner {
    is_in_private_key: bool,
    /// Lines with a wider margin than this continue a secret.
    secret_margin: Option<usize>,
    follows_secret_flag: bool,
    /// Whether the last `name` or `path` makes the next `value` a secret.
    is_value_secret: bool,
}

impl Scanner {
    /// Returns where a secret starts in the next line. It is taken to fill the rest of the line.
    fn secret_start(&mut self, line: &str) -> Option<usize> {
        let margin = margin(line);
        let content = Some(&line[margin..]).filter(|content| !content.is_empty())?;
        self.secret_margin = self.secret_margin.filter(|outer| margin > *outer);
        let follows_flag =
            std::mem::replace(&mut self.follows_secret_flag, is_secret_flag(content));
        let is_argument = follows_flag && !content.starts_with('-') && is_secret_value(content);
        let is_continued = self.is_in_private_key || self.secret_margin.is_some() || is_argument;
        let private_key = line.find("-----BEGIN").filter(|_| line.contains("PRIVATE KEY"));
        self.is_in_private_key =
            (self.is_in_private_key || private_key.is_some()) && !line.contains("-----END");
        if is_continued {
            return Some(margin);
        }
        // Go's MySQL driver takes `user:password@tcp(host)`, with no scheme.
        let login = line.find("@tcp(").and_then(|at| Some(line[..at].rfind(':')? + 1));
        let login = login.filter(|start| is_secret_value(&line[*start..]));
        [private_key, login, token_start(line), self.named_secret_start(line)]
            .into_iter()
            .flatten()
            .min()
    }

    fn named_secret_start(&mut self, line: &str) -> Option<usize> {
        for Assignment { name, value } in assignments(line) {
            if matches!(name, "name" | "path") {
                let word = value.trim_start_matches(['"', '\'', '\\']);
                let word = word.split(|c| !is_name_char(c)).next().unwrap_or(word);
                self.is_value_secret = is_secret_name(word)
                    || (name == "path"
                        && (word.starts_with("/data") || word.contains("stringData")));
            }
            let is_named = is_secret_name(name) && !value.starts_with('{');
            let is_paired = name == "value" && std::mem::take(&mut self.is_value_secret);
            let is_block = name == "stringData" || (is_paired && value.is_empty());
            if is_block || ((is_named || is_paired) && is_secret_value(value)) {
                self.secret_margin = Some(margin(line));
                return (!value.is_empty()).then(|| line.len() - value.len());
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_to_its_end_and_no_further() {
        for (text, shown) in [
            ("a: 1\ntoken: |\n  x\nb: 2\n", "a: 1\ntoken: <hidden>\n  <hidden>\nb: 2\n"),
            (
                "- name: DB_PASS\n  value: x\n- value: y",
                "- name: DB_PASS\n  value: <hidden>\n- value: y",
            ),
            ("- --token\n- x\n- y", "- --token\n- <hidden>\n- y"),
            ("run --port 1 --password x", "run --port 1 --password <hidden>"),
        ] {
            assert_eq!(redact_text(text), shown);
        }
    }

    #[test]
    fn references_and_switches_stay() {
        let text = "secret:\n  secretName: db\nautomountServiceAccountToken: false\n\
                    password: ${PASSWORD}\nimage: a/token:1.2\nrun --token=$TOKEN é\n";
        assert_eq!(redact_text(text), text);
    }
}
