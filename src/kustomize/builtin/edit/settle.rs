//! What an object becomes when kustomize prints it: it writes YAML, reads that back, and makes JSON.

use compact_str::ToCompactString;

use super::{Edit, children, go_float, timestamp};
use crate::diagnostic::Location;
use crate::kustomize::builtin::error::{Result, invalid, unsupported};
use crate::yaml::{Entry, KeyStyle, Kind, Node, Scalar, Style, Value};

/// Gives every scalar its final type and spelling. Errors point into `origin`'s file if they can.
pub fn settle(node: &Node, origin: Option<&Location>) -> Edit {
    children(node, |key, child| settle_below(key, child, origin))
}

fn settle_below(key: &str, node: &Node, origin: Option<&Location>) -> Edit {
    match &node.value {
        Value::Scalar(scalar) => Ok(settle_scalar(key, scalar)?
            .map(|scalar| Node { value: Value::Scalar(scalar), span: node.span })),
        Value::List(_) => children(node, |_, item| settle_below(key, item, origin)),
        Value::Map(map) => {
            map.0.iter().try_for_each(|entry| check_key(entry, origin))?;
            settle(node, origin)
        }
    }
}

/// Refuses a key that kustomize cannot print, or may print differently.
pub fn check_key(entry: &Entry, origin: Option<&Location>) -> Result<()> {
    let key = &entry.key;
    let error = match entry.key_style {
        KeyStyle::Repeated => {
            invalid(format!("the key `{key}` appears twice"), "remove one of them")
        }
        _ if key == "<<" => unsupported("what kustomize makes of a key that is the text `<<`"),
        KeyStyle::Plain
            if (Kind::of(key) != Kind::String && !key.is_empty())
                || timestamp::normalize(key).is_some() =>
        {
            invalid(
                format!("the key `{key}` is not text, which kustomize cannot print"),
                "put it in quotes, or start it with a letter",
            )
        }
        _ => return Ok(()),
    };
    // The key may have come from a patch, whose spans are of another file.
    let written = origin.map(|origin| origin.source()).filter(|source| {
        let text = source.text.get(entry.key_span.bytes());
        text.is_some_and(|text| text.trim_matches(['"', '\'']) == key)
    });
    Err(match written {
        Some(source) => error.at(source.locate(entry.key_span.bytes())),
        None => error,
    })
}

fn settle_scalar(key: &str, scalar: &Scalar) -> Result<Option<Scalar>> {
    let text = scalar.text.as_str();
    // Between brackets, kustomize's YAML writer puts these in quotes.
    let needs_quotes = match scalar.kind {
        Kind::Null => text.is_empty(),
        Kind::String => text.is_empty() || text.contains(':'),
        _ => false,
    };
    if scalar.marks.is_bare_in_flow && needs_quotes {
        return Ok(Some(Scalar::string(text)));
    }
    if scalar.kind == Kind::String {
        return match scalar.style {
            Style::Plain if scalar.marks.is_untyped && Kind::of(text) != Kind::String => {
                canonical(key, &Scalar::plain(text)).map(Some)
            }
            Style::Plain if scalar.marks.is_no_date => Ok(None),
            Style::Plain => Ok(timestamp::normalize(text).map(Scalar::string)),
            _ if scalar.marks.is_folded => Ok(refolded(text).map(Scalar::string)),
            _ => Ok(None),
        };
    }
    let spelled = Scalar::plain(text);
    if spelled.kind == scalar.kind && scalar.style != Style::Plain {
        return Ok(Some(Scalar::string(text)));
    }
    if spelled.kind != scalar.kind && (spelled.kind, scalar.kind) != (Kind::Int, Kind::Float) {
        let was = match scalar.kind {
            Kind::Null => "null",
            Kind::Bool => "a boolean",
            _ => "a number",
        };
        let message =
            format!("`{key}` is {was}, and a replacement gave it a value of another type");
        return Err(invalid(message, "give the field a placeholder of the right type"));
    }
    let settled = canonical(key, &spelled)?;
    Ok((settled.text != text || settled.kind != scalar.kind).then_some(settled))
}

fn canonical(key: &str, scalar: &Scalar) -> Result<Scalar> {
    let text = match (scalar.as_bool(), scalar.as_int(), scalar.as_float()) {
        (Some(flag), ..) => flag.to_compact_string(),
        (_, Some(whole), _) => whole.to_compact_string(),
        (.., Some(number)) if number.is_finite() => go_float(number).into(),
        (.., Some(_)) => {
            return Err(invalid(
                format!("`{key}` is not a finite number"),
                "put the value in quotes",
            ));
        }
        _ => return Ok(Scalar::NULL),
    };
    Ok(Scalar::plain(text))
}

/// Returns the new text of a folded block, if it changes. A `>` block does not survive being
/// written and read again. kustomize's YAML writer decides once, by the first line, whether to
/// double line breaks; the reader decides line by line.
fn refolded(text: &str) -> Option<String> {
    let body = text.trim_end_matches('\n');
    if body.is_empty() || text.ends_with(' ') || text.contains(" \n") || text.contains(is_special) {
        return None;
    }
    let doubles = !is_indented(text.trim_start_matches('\n'));
    let mut result = String::new();
    let (mut previous, mut breaks) = (None, 0);
    for line in body.split('\n') {
        if !line.is_empty() {
            if previous.is_some_and(|previous| !is_indented(previous)) {
                breaks = breaks + usize::from(doubles) - usize::from(!is_indented(line));
                result.extend((breaks == 0).then_some(' '));
            }
            result.extend(std::iter::repeat_n('\n', breaks));
            result.push_str(line);
            (previous, breaks) = (Some(line), 0);
        }
        breaks += 1;
    }
    let ending = text.len() - body.len();
    let gains_one = ending > 1 && doubles && previous.is_some_and(|last| !is_indented(last));
    result.extend(std::iter::repeat_n('\n', ending + usize::from(gains_one)));
    (result != text).then_some(result)
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// Whether the YAML writer escapes the character, and so writes no block.
fn is_special(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t')) || c > '\u{fffd}' || c == '\u{feff}'
}
