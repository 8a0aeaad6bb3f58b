//! The fields that a chart fills differently each time: passwords, certificates, dates and their
//! checksums. They are found by rendering twice.

use super::scan::{Pattern, pattern};
use crate::yaml::{Kind, Marks, Node, Scalar, Value};

/// Stands for what differs. It is a valid name and valid base64.
const PLACEHOLDER: &str = "volatile";

static FUNCTION: Pattern = pattern!(
    r"\b(?:rand[A-Z]|gen(?:CA|PrivateKey|Self|Signed)|uuidv4|htpasswd|bcrypt|encryptAES|shuffle|now\b)"
);
static ACTION: Pattern = pattern!(r"(?s)\{\{(.*?)\}\}");
/// A string or a comment, in which nothing is called, or else a word.
static TOKEN: Pattern = pattern!(r#"(?s)"(?:\\.|[^"\\])*"|`[^`]*`|/\*.*?\*/|([\w.$]+)"#);

/// Whether a text may call a function whose result differs each time.
pub(super) fn is_called(text: &[u8]) -> bool {
    let is_function =
        |word: &String| !word.contains(['.', '$']) && FUNCTION.is_match(word.as_bytes());
    FUNCTION.is_match(text)
        && ACTION.groups(text).iter().any(|action| {
            FUNCTION.is_match(action.as_bytes())
                && TOKEN.groups(action.as_bytes()).iter().any(is_function)
        })
}

/// Changes a template so that what two quick runs may well agree on is sure to differ. Its clock goes
/// back by 400 days, an hour, a minute and a second, and `randInt` returns a number beyond its range.
pub(super) fn shifted(template: &[u8]) -> Vec<u8> {
    ACTION.replace(template, |action| {
        TOKEN.replace(&action[0], |token| match &token[0] {
            b"now" => br#"(dateModify "-9601h1m1s" now)"#.to_vec(),
            b"randInt" => b"add".to_vec(),
            other => other.to_vec(),
        })
    })
}

/// Puts a placeholder for each part of the documents that a `second` run has otherwise.
pub(super) fn mask(documents: &mut [Node], second: &[Node]) {
    for_each_difference(documents, second, &|own, other| match own.kind {
        Kind::String => Scalar::string(masked(&own.text, &other.text)),
        _ => Scalar::plain("0"),
    });
}

/// Marks each scalar of the documents that a `second` run has otherwise, and keeps its value.
pub fn mark(documents: &mut [Node], second: &[Node]) {
    for_each_difference(documents, second, &|own, _| own.clone());
}

/// Whether the node is a scalar that differs each time.
pub fn is_marked(node: &Node) -> bool {
    node.as_scalar().is_some_and(|scalar| scalar.marks.is_volatile)
}

/// Whether the node holds what one run made up, so that comparing it tells nothing.
pub fn is_made_up(node: &Node) -> bool {
    is_marked(node) && node.text().is_some_and(|text| !text.contains(PLACEHOLDER))
}

type Replacement<'a> = &'a dyn Fn(&Scalar, &Scalar) -> Scalar;

fn for_each_difference(documents: &mut [Node], second: &[Node], with: Replacement) {
    let others = second.iter().filter(|other| other["kind"].text().is_some());
    for (own, other) in documents.iter_mut().filter(|own| own["kind"].text().is_some()).zip(others)
    {
        if own["kind"] == other["kind"] {
            replace(own, other, with);
        }
    }
}

fn replace(own: &mut Node, other: &Node, with: Replacement) {
    if own == other {
        return;
    }
    if let (Value::Scalar(scalar), Some(theirs)) = (&mut own.value, other.as_scalar()) {
        let new = with(scalar, theirs);
        *scalar = Scalar { marks: Marks { is_volatile: true, ..new.marks }, ..new };
    }
    for (item, theirs) in own.as_list_mut().into_iter().flatten().zip(other.items()) {
        replace(item, theirs, with);
    }
    for entry in own.as_map_mut().into_iter().flat_map(|map| &mut map.0) {
        if let Some(theirs) = other.get(&entry.key) {
            replace(&mut entry.value, theirs, with);
        }
    }
}

/// Masks only the words that differ, so that a change to the rest of a file still shows.
fn masked(own: &str, other: &str) -> String {
    // The lines of two certificates may agree by chance, and so must not be compared.
    let is_aligned = own.lines().count() == other.lines().count() && !own.contains("-----BEGIN");
    if !is_aligned {
        return masked_middle(own, other, |c| c == '\n');
    }
    let lines = own.split_inclusive('\n').zip(other.split_inclusive('\n'));
    let is_between_words = |c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c);
    lines.map(|(own, other)| masked_middle(own, other, is_between_words)).collect()
}

/// Keeps the pieces that the texts start and end with alike, but none after a certificate's first line.
fn masked_middle(own: &str, other: &str, is_end: fn(char) -> bool) -> String {
    if own == other {
        return own.to_owned();
    }
    let [ours, theirs] = [own, other].map(|text| Vec::from_iter(text.split_inclusive(is_end)));
    let same = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
    let begin = ours.iter().position(|piece| piece.contains("-----BEGIN"));
    let start = begin.map_or(same, |begin| same.min(begin + 1));
    let ends = ours[start..].iter().rev().zip(theirs[start..].iter().rev());
    let end = ours.len() - ends.take_while(|(a, b)| a == b).count();
    let last = ours[start..end].last().and_then(|piece| piece.chars().next_back());
    let separator = String::from_iter(last.filter(|last| is_end(*last)));
    [&ours[..start].concat(), PLACEHOLDER, &separator, &ours[end..].concat()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_differs_is_masked() {
        let pem = |body| format!("a: 1\n-----BEGIN KEY-----\n{body}\n-----END KEY-----\n");
        for (first, second, expected) in [
            ("c2VjcmV0MQ==", "c2VjcmV0Mg==", "volatile"),
            ("web-test-abcde", "web-test-abxyz", "web-test-volatile"),
            (
                "a: 1\nsalt: x1 # b\nc: 2\n",
                "a: 1\nsalt: y2 # b\nc: 2\n",
                "a: 1\nsalt: volatile # b\nc: 2\n",
            ),
            ("at 2026-12-29T08:00:01Z", "at 2025-11-24T06:59:00Z", "at volatile"),
            (&pem("MIIB\nabc"), &pem("MIIB\nxyz\nz"), &pem("volatile")),
        ] {
            assert_eq!(masked(first, second), expected);
        }
    }

    #[test]
    fn the_clock_is_shifted_only_where_it_is_read() {
        let text = r#"now {{ now | date "now" }} {{ .Values.now }} {{ $now := randInt 0 2 }}"#;
        assert_eq!(
            String::from_utf8(shifted(text.as_bytes())).unwrap(),
            r#"now {{ (dateModify "-9601h1m1s" now) | date "now" }} {{ .Values.now }} {{ $now := add 0 2 }}"#
        );
    }

    #[test]
    fn finds_calls_and_passes_over_prose() {
        for text in ["{{randAlpha 3}}", "{{ date \"06\" now }}", "{{- $ca := genCA\n \"a\" 1 }}"] {
            assert!(is_called(text.as_bytes()), "{text}");
        }
        for text in ["# it is now {{ .a }}", "{{ fail \"is now\" }}", "{{ .Values.randAlpha }}"] {
            assert!(!is_called(text.as_bytes()), "{text}");
        }
    }
}
