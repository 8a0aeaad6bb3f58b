//! Replacements whose path goes on into the JSON or YAML that a string holds.

use std::fmt::Write;

use super::target_path;
use crate::diagnostic::Source;
use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::error::{Result, invalid, unsupported};
use crate::yaml::{self, KeyStyle, Kind, Node, Scalar, Style, Value};

/// Parses the JSON or YAML that a string holds.
pub fn parse(text: &str) -> Result<Node> {
    let first =
        yaml::parse(&Source::new("", text)).ok().map(|documents| documents.into_iter().next());
    match first {
        Some(Some(node)) => Ok(node),
        Some(None) if matches!(text.trim(), "null" | "~") => Ok(Node::NULL),
        _ => Err(invalid(
            "the path goes on below a value that holds no JSON or YAML",
            "correct the path; `create` cannot fill a key that is there but empty",
        )),
    }
}

/// Sets a field inside a string. Returns whether the path led into one.
pub fn replace(
    object: &mut Node,
    parts: &[String],
    value: &Node,
    create: Option<&Node>,
) -> Result<bool> {
    let found = (1..parts.len()).find_map(|length| {
        let (outer, inner) = parts.split_at(length);
        Some((outer, inner, edit::lookup(object, outer).ok()??.text()?.to_owned()))
    });
    let Some((outer, inner, text)) = found else { return Ok(false) };
    let mut document = parse(&text)?;
    let count = target_path::each(&mut document, inner, create, &mut |field| {
        target_path::assign(field, value);
        Ok(())
    })?;
    if count == 0 {
        return Ok(false);
    }
    let written = match text.trim_start().starts_with(['{', '[']) {
        true => {
            // kustomize drops an edit that does not fit the field's type, and reports nothing.
            let Ok(settled) = edit::settle(&document, None) else { return Ok(false) };
            edit::to_json(&settled.unwrap_or(document), text.contains('\n') && text.contains("  "))
        }
        false => rewrite_yaml(&text, &document)
            .ok_or_else(|| unsupported("how kustomize would lay out the YAML in this string"))?,
    };
    let written = Node::from(written.as_str());
    edit::check_copy(&written)?;
    let holder = edit::lookup(object, outer)?.map(std::ptr::from_ref);
    if let Some(changed) = replace_node(object, holder, &written)? {
        *object = changed;
    }
    Ok(true)
}

fn replace_node(node: &Node, wanted: Option<*const Node>, value: &Node) -> edit::Edit {
    if wanted != Some(std::ptr::from_ref(node)) {
        return edit::children(node, |_, child| replace_node(child, wanted, value));
    }
    let mut changed = node.clone();
    target_path::assign(&mut changed, value);
    Ok(Some(changed))
}

/// Writes block collections of one-line scalars, without comments. For the rest it returns `None`,
/// since the layout depends on details of kustomize's YAML writer.
fn rewrite_yaml(old: &str, document: &Node) -> Option<String> {
    if old.contains(['#', '&', '!', '{', '[', '\\']) || old.contains("---") || !old.is_ascii() {
        return None;
    }
    let mut text = String::new();
    write_block(&mut text, document, 0)?;
    Some(text.trim().to_owned())
}

/// Writes a node in block style. The first line's indentation has been written already.
fn write_block(text: &mut String, node: &Node, indent: usize) -> Option<()> {
    match &node.value {
        Value::Scalar(scalar) => text.push_str(&spell(scalar)?),
        _ if edit::is_empty(node) => return None,
        Value::List(items) => {
            for (at, item) in items.iter().enumerate() {
                if at > 0 {
                    write!(text, "\n{:indent$}", "").ok()?;
                }
                text.push_str("- ");
                write_block(text, item, indent + 2)?;
            }
        }
        Value::Map(map) => {
            for (at, entry) in map.0.iter().enumerate() {
                if at > 0 {
                    write!(text, "\n{:indent$}", "").ok()?;
                }
                (entry.key_style == KeyStyle::Plain && is_plain(&entry.key)).then_some(())?;
                write!(text, "{}:", entry.key).ok()?;
                let below = indent + if entry.value.as_map().is_some() { 2 } else { 0 };
                match entry.value.as_scalar() {
                    Some(_) => text.push(' '),
                    None => write!(text, "\n{:below$}", "").ok()?,
                }
                write_block(text, &entry.value, below)?;
            }
        }
    }
    Some(())
}

fn spell(scalar: &Scalar) -> Option<String> {
    let text = &scalar.text;
    let is_tame = text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"\"'\\".contains(&byte));
    let keeps_type = scalar.marks.is_untyped || Kind::of(text) == scalar.kind;
    match scalar.style {
        _ if !is_tame => None,
        Style::Plain if keeps_type && is_plain(text) => Some(text.to_string()),
        Style::Plain if keeps_type || scalar.kind != Kind::String => None,
        Style::Plain | Style::DoubleQuoted => Some(format!("\"{text}\"")),
        Style::SingleQuoted => Some(format!("'{text}'")),
        Style::Block => None,
    }
}

fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/' || c == '_')
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
}
