//! The fields that a chart fills differently each time: passwords, certificates, dates and their
//! checksums. They are found by rendering twice.

use super::mask::{PLACEHOLDER, masked};
use super::scan::{ACTION, Pattern, pattern};
use crate::k8s::Object;
use crate::yaml::{Kind, Marks, Node, Scalar, Value};

static FUNCTION: Pattern = pattern!(
    r"\b(?:rand[A-Z]|gen(?:CA|PrivateKey|Self|Signed)|uuidv4|htpasswd|bcrypt|encryptAES|shuffle|now\b)"
);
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

/// Changes a template so that it fails if it gets as far as asking the cluster for an object.
pub(super) fn without_lookup(template: &[u8]) -> Vec<u8> {
    ACTION.replace(template, |action| {
        TOKEN.replace(&action[0], |token| {
            if &token[0] == b"lookup" { b"fail" } else { &token[0] }.to_vec()
        })
    })
}

/// Whether anything in the object differs each time.
pub fn varies(object: &Object) -> bool {
    let mut varies = false;
    // A post-renderer keeps the placeholder and drops the mark.
    object.node.walk(&mut |node| varies |= is_marked(node) || node.text() == Some(PLACEHOLDER));
    varies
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
    for_each_difference(documents, second, &|own, _| Scalar {
        marks: Marks { is_made_up: true, ..own.marks },
        ..own.clone()
    });
}

/// Whether the node is a scalar that differs each time.
pub fn is_marked(node: &Node) -> bool {
    node.as_scalar().is_some_and(|scalar| scalar.marks.is_volatile)
}

/// Whether the node holds what one run made up, so that comparing it tells nothing.
pub fn is_made_up(node: &Node) -> bool {
    node.as_scalar().is_some_and(|scalar| scalar.marks.is_made_up)
}

/// Whether a chart gives the object another name each time.
pub fn has_random_name(object: &Object) -> bool {
    object.chart.is_some() && object.name().contains(PLACEHOLDER)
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

#[cfg(test)]
mod tests {
    use super::*;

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
