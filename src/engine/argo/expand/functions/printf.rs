//! Go's `fmt.Sprintf`, for the verbs and types whose result is known here.

use super::super::limits::check_size;
use super::super::stop::Outcome;
use super::super::value::Value;
use super::Call;

/// The most characters of flags, width and precision in a verb.
const LONGEST_FLAGS: usize = 4;

/// Fills the verbs of the first argument with the others.
pub fn printf(call: &Call) -> Outcome<Value> {
    let (mut text, mut rest) = (String::new(), call.text(0)?);
    let mut values = call.arguments.iter().skip(1);
    while let Some((before, opened)) = rest.split_once('%') {
        text.push_str(before);
        let after = opened.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.".contains(c));
        let flags = &opened[..opened.len() - after.len()];
        let verb = after.chars().next().filter(|c| "%vsqdxXobfet".contains(*c));
        let verb = verb.filter(|_| flags.len() <= LONGEST_FLAGS).ok_or_else(|| call.unknown())?;
        if verb == '%' {
            text.push('%');
        } else if let Some(value) = values.next() {
            text.push_str(&field(flags, verb, value).ok_or_else(|| call.unknown())?);
        } else {
            text.push_str(&format!("%!{verb}(MISSING)"));
        }
        check_size(text.len())?;
        rest = &after[1..];
    }
    if values.next().is_some() { Err(call.unknown()) } else { Ok((text + rest).into()) }
}

/// Formats one value. Go prints a complaint for a verb that does not suit the value's type.
fn field(flags: &str, verb: char, value: &Value) -> Option<String> {
    let scalar = match (flags, verb, value) {
        ("", 'v', _) | ("", 's', Value::Text(_)) | ("", 't', Value::Bool(_)) => {
            return Some(value.to_string());
        }
        ("", 'q', Value::Text(text)) => return quoted(text),
        ("", _, Value::Missing | Value::Null) => return Some(format!("%!{verb}(<nil>)")),
        ("", 's' | 'q' | 'd', Value::Float(_)) => {
            return Some(format!("%!{verb}(float64={value})"));
        }
        ("", 's' | 'q' | 'd', Value::Bool(_)) => return Some(format!("%!{verb}(bool={value})")),
        ("", 'd', Value::Text(_)) => return Some(format!("%!d(string={value})")),
        (_, 's', _) if flags.trim_start_matches(['+', '-']).starts_with('0') => return None,
        (_, 's', Value::Text(text)) | ("", 'x' | 'X', Value::Text(text)) => {
            gotmpl::Value::String((**text).into())
        }
        (_, 'd' | 'x' | 'X' | 'o' | 'b', Value::Int(number)) => gotmpl::Value::Int(*number),
        (_, 'f' | 'e', Value::Float(number)) => gotmpl::Value::Float(*number),
        _ => return None,
    };
    gotmpl::execute(&format!("{{{{printf `%{flags}{verb}` .}}}}"), &scalar).ok()
}

/// Quotes text as `%q` does. Returns `None` if Go may or may not take a character as printable.
pub fn quoted(text: &str) -> Option<String> {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            '\x07' => quoted.push_str("\\a"),
            '\x08' => quoted.push_str("\\b"),
            '\x0b' => quoted.push_str("\\v"),
            '\x0c' => quoted.push_str("\\f"),
            _ if c.is_ascii_control() => quoted.push_str(&format!("\\x{:02x}", u32::from(c))),
            _ if c.is_ascii() || c.escape_debug().len() == 1 => quoted.push(c),
            _ if c.is_control() || c.is_whitespace() => {
                quoted.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            _ => return None,
        }
    }
    Some(quoted + "\"")
}
