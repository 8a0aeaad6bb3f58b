//! JSON as Go writes it, and what a node loses by passing through it.

use super::scalars::is_ambiguous;
use super::{Edit, children, settle, timestamp};
use crate::kustomize::builtin::error::Result;
use crate::yaml::{KeyStyle, Kind, Marks, Node, Scalar, Sorted, Style, Value};

/// Writes a settled node with sorted keys, and with the characters escaped that Go escapes for
/// HTML.
pub fn to_json(node: &Node, is_pretty: bool) -> String {
    let json = match is_pretty {
        true => serde_json::to_string_pretty(&Sorted(node)),
        false => serde_json::to_string(&Sorted(node)),
    };
    let mut text = json.unwrap_or_default();
    for special in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        if text.contains(special) {
            text = text.replace(special, &format!("\\u{:04x}", u32::from(special)));
        }
    }
    text
}

/// Formats a number as Go does: the shortest spelling, with an exponent from a million up.
pub fn go_float(number: f64) -> String {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    match exponent.parse::<i32>().unwrap_or(0) {
        -4..6 => number.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}

/// Returns the node as if written as JSON, decoded, and written as YAML again: needless quotes go,
/// and numbers are floats.
pub fn through_json(node: &Node) -> Result<Node> {
    convert(node, &|scalar| match scalar.kind {
        Kind::String if needs_quotes(&scalar.text) => Scalar::string(scalar.text.clone()),
        Kind::String => Scalar { style: Style::Plain, ..Scalar::string(scalar.text.clone()) },
        _ => scalar
            .as_float()
            .map_or_else(|| scalar.clone(), |number| Scalar::plain(go_float(number))),
    })
}

/// Returns the node as if decoded where it stands, written as JSON, and read as YAML: every string
/// has quotes.
pub fn through_json_text(node: &Node) -> Result<Node> {
    let unmarked = without_marks(node)?;
    convert(unmarked.as_ref().unwrap_or(node), &|scalar| match scalar.kind {
        Kind::String => Scalar::string(scalar.text.clone()),
        _ => scalar.clone(),
    })
}

fn without_marks(node: &Node) -> Edit {
    match node.as_scalar() {
        Some(scalar) => Ok((scalar.marks != Marks::NONE)
            .then(|| Scalar { marks: Marks::NONE, ..scalar.clone() }.into())),
        None => children(node, |_, child| without_marks(child)),
    }
}

fn needs_quotes(text: &str) -> bool {
    is_ambiguous(text)
        || text.starts_with([
            ' ', '#', ',', '[', ']', '{', '}', '&', '*', '!', '|', '>', '\'', '"', '%', '@', '`',
        ])
        || text.ends_with([' ', ':'])
        || text == "-"
        || text.starts_with("- ")
        || text.starts_with("---")
        || [": ", " #", "\n"].iter().any(|part| text.contains(part))
        || timestamp::normalize(text).is_some()
}

fn convert(node: &Node, respell: &dyn Fn(&Scalar) -> Scalar) -> Result<Node> {
    let settled = settle(node, None)?.unwrap_or_else(|| node.clone());
    Ok(respell_all(&settled, respell)?.unwrap_or(settled))
}

fn respell_all(node: &Node, respell: &dyn Fn(&Scalar) -> Scalar) -> Edit {
    let Some(old) = node.as_scalar() else {
        let mut changed = children(node, |_, child| respell_all(child, respell))?;
        let mut keys = node.entries().map(|(key, _)| key);
        if keys.any(|key| Kind::of(key) != Kind::String || timestamp::normalize(key).is_some())
            && let Some(map) = changed.get_or_insert_with(|| node.clone()).as_map_mut()
        {
            map.0.iter_mut().for_each(|entry| entry.key_style = KeyStyle::Quoted);
        }
        return Ok(changed);
    };
    let new = respell(old);
    let is_same = old.text == new.text
        && (old.style == Style::Plain) == (new.style == Style::Plain)
        && old.marks == Marks::NONE;
    Ok((!is_same).then_some(Node { value: Value::Scalar(new), span: node.span }))
}
