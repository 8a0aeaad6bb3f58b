//! Masks what differs between two runs' texts, and as little else as it can, so that a change to the
//! rest of a file or a URL still shows.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::scan::{Pattern, pattern};

/// Stands for what differs. It is a valid name and valid base64.
pub const PLACEHOLDER: &str = "volatile";

static PEM: Pattern = pattern!(r"(?s)(-----BEGIN [A-Z ]+-----)(.*?)(-----END [A-Z ]+-----)");

/// Returns `own` with a placeholder for each part that `other` has otherwise.
pub fn masked(own: &str, other: &str) -> String {
    if let Some((own, other)) = decoded(own).zip(decoded(other)) {
        let text = masked_text(&own, &other);
        return if text == PLACEHOLDER { text } else { BASE64_STANDARD.encode(text) };
    }
    masked_text(own, other)
}

/// A short random word may well be valid base64, but then hardly of text.
fn decoded(text: &str) -> Option<String> {
    const MIN_LENGTH: usize = 16;
    let bytes = BASE64_STANDARD.decode(text).ok().filter(|_| text.len() >= MIN_LENGTH)?;
    String::from_utf8(bytes).ok()
}

fn masked_text(own: &str, other: &str) -> String {
    // The lines of two certificates may agree by chance, and their number may differ.
    let [own, other] =
        [(own, other), (other, own)].map(|(text, rest)| without_new_keys(text, rest));
    let [ours, theirs] = [&own, &other].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    if ours.len() != theirs.len() {
        return masked_middle(&ours, &theirs);
    }
    ours.iter().zip(theirs).map(|(own, other)| masked_line(own, other)).collect()
}

/// Masks the body of each PEM block that the other text lacks.
fn without_new_keys(text: &str, other: &str) -> String {
    let masked = PEM.replace(text.as_bytes(), |block| match str::from_utf8(&block[2]) {
        Ok(body) if other.contains(body) => block[0].to_vec(),
        _ => [&block[1], PLACEHOLDER.as_bytes(), &block[3]].join(&b'\n'),
    });
    String::from_utf8(masked).unwrap_or_default()
}

fn masked_line(own: &str, other: &str) -> String {
    let [ours, theirs] = [own, other].map(tokens);
    let is_alike =
        |(a, b): (&&str, &&str)| a == b || a.starts_with(is_in_word) && b.starts_with(is_in_word);
    if ours.len() != theirs.len() || !ours.iter().zip(&theirs).all(is_alike) {
        return masked_middle(&ours, &theirs);
    }
    ours.into_iter()
        .zip(theirs)
        .map(|(own, other)| if own == other { own } else { PLACEHOLDER })
        .collect()
}

/// Splits a line into its words, and each single character between them.
fn tokens(line: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
        let (token, after) = rest.split_at(word.max(first.len_utf8()));
        tokens.push(token);
        rest = after;
    }
    tokens
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+/".contains(character)
}

/// Keeps only the pieces that the two start and end with alike.
fn masked_middle(ours: &[&str], theirs: &[&str]) -> String {
    let start = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
    let ends = ours[start..].iter().rev().zip(theirs[start..].iter().rev());
    let end = ours.len() - ends.take_while(|(a, b)| a == b).count();
    let line_end =
        if ours[start..end].last().is_some_and(|last| last.ends_with('\n')) { "\n" } else { "" };
    [&ours[..start].concat(), PLACEHOLDER, line_end, &ours[end..].concat()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_differs_is_masked() {
        let file = |salt, key| {
            format!("salt={salt}\nhost=db\n-----BEGIN KEY-----\n{key}\n-----END KEY-----\n")
        };
        let url = |password| BASE64_STANDARD.encode(format!("postgres://app:{password}@db"));
        for (first, second, expected) in [
            ("web-test-abcde", "web-test-abxyz", "web-test-volatile"),
            (
                r#"{"a":"x1","host":"db","b":"x2"}"#,
                r#"{"a":"y1","host":"db","b":"y2"}"#,
                r#"{"a":"volatile","host":"db","b":"volatile"}"#,
            ),
            ("key: a(b)", "key: !c d", "key: volatile"),
            ("a\nb\nz\n", "a\nc\nd\nz\n", "a\nvolatile\nz\n"),
            (&file("x", "MIIB\nabc"), &file("y", "MIIB\nxyz\nz"), &file("volatile", "volatile")),
            (&url("abc"), &url("xyz"), &url("volatile")),
            ("YWJjZGVmZ2hpamts", "enl4d3Z1dHNycXBv", "volatile"),
        ] {
            assert_eq!(masked(first, second), expected);
        }
    }
}
