//! Sprig's functions for strings and paths, and Argo CD's for names.

use std::collections::BTreeSet;

use super::super::limits::check_size;
use super::super::names::normalize;
use super::super::stop::Outcome;
use super::super::value::Value;
use super::printf::quoted;
use super::{Call, Function, MANY};

/// The length of a slug, unless the call gives another.
const SLUG_LENGTH: usize = 50;

pub const FUNCTIONS: &[Function] = &[
    ("toString", 1..=1, |c| Ok(c.value(0).to_string().into())),
    ("lower", 1..=1, |c| recase(c, |letter| letter.to_lowercase().collect())),
    ("upper", 1..=1, |c| recase(c, |letter| letter.to_uppercase().collect())),
    ("title", 1..=1, title),
    ("trim", 1..=1, |c| Ok(c.text(0)?.trim().into())),
    ("trimAll", 2..=2, trim_all),
    ("trimPrefix", 2..=2, |c| Ok(c.text(1)?.strip_prefix(c.text(0)?).unwrap_or(c.text(1)?).into())),
    ("trimSuffix", 2..=2, |c| Ok(c.text(1)?.strip_suffix(c.text(0)?).unwrap_or(c.text(1)?).into())),
    ("nospace", 1..=1, |c| Ok(ascii(c)?.replace(char::is_whitespace, "").into())),
    ("contains", 2..=2, |c| Ok(Value::Bool(c.text(1)?.contains(c.text(0)?)))),
    ("hasPrefix", 2..=2, |c| Ok(Value::Bool(c.text(1)?.starts_with(c.text(0)?)))),
    ("hasSuffix", 2..=2, |c| Ok(Value::Bool(c.text(1)?.ends_with(c.text(0)?)))),
    ("replace", 3..=3, |c| Ok(replace(c.text(2)?, c.text(0)?, c.text(1)?)?.into())),
    ("repeat", 2..=2, |c| Ok(repeat(c.text(1)?, c.count(0)?)?.into())),
    ("trunc", 2..=2, truncate),
    ("substr", 3..=3, substring),
    ("indent", 2..=2, |c| Ok(indent(c)?.into())),
    ("nindent", 2..=2, |c| Ok(format!("\n{}", indent(c)?).into())),
    ("quote", 0..=MANY, quote),
    ("squote", 0..=MANY, single_quote),
    ("cat", 0..=MANY, |c| Ok(printed(c.arguments).join(" ").into())),
    ("join", 2..=2, join),
    ("splitList", 2..=2, |c| Ok(Value::texts(pieces(c)?))),
    ("split", 2..=2, split),
    ("toStrings", 1..=1, |c| Ok(Value::texts(strings(c.value(0)).iter().map(String::as_str)))),
    ("sortAlpha", 1..=1, sort),
    ("base", 1..=1, |c| Ok(base(c.text(0)?).into())),
    ("dir", 1..=1, |c| Ok(clean(c.text(0)?.trim_end_matches(|c| c != '/')).into())),
    ("clean", 1..=1, |c| Ok(clean(c.text(0)?).into())),
    ("ext", 1..=1, |c| Ok(extension(c.text(0)?).into())),
    ("normalize", 1..=1, |c| Ok(normalize(c.text(0)?).into())),
    ("slugify", 1..=3, slugify),
];

/// Returns the first argument, for a function whose result is known only for ASCII.
fn ascii<'a>(call: &'a Call) -> Outcome<&'a str> {
    Some(call.text(0)?).filter(|text| text.is_ascii()).ok_or_else(|| call.unknown())
}

/// Changes the case of each letter by itself. Go never makes two letters of one.
fn recase(call: &Call, change: fn(char) -> Vec<char>) -> Outcome<Value> {
    let mut text = String::new();
    for letter in call.text(0)?.chars() {
        let [changed] = change(letter)[..] else { return Err(call.unknown()) };
        text.push(changed);
    }
    Ok(text.into())
}

fn title(call: &Call) -> Outcome<Value> {
    let (mut text, mut is_in_word) = (String::new(), false);
    for c in ascii(call)?.chars() {
        text.push(if is_in_word { c } else { c.to_ascii_uppercase() });
        is_in_word = c.is_ascii_alphanumeric() || c == '_';
    }
    Ok(text.into())
}

fn trim_all(call: &Call) -> Outcome<Value> {
    let unwanted: BTreeSet<_> = call.text(0)?.chars().collect();
    Ok(call.text(1)?.trim_matches(|c| unwanted.contains(&c)).into())
}

fn replace(text: &str, old: &str, new: &str) -> Outcome<String> {
    check_size(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new))
}

fn repeat(text: &str, times: usize) -> Outcome<String> {
    check_size(text.len().saturating_mul(times))?;
    Ok(text.repeat(times))
}

fn indent(call: &Call) -> Outcome<String> {
    let margin = repeat(" ", call.count(0)?)?;
    let lines = replace(call.text(1)?, "\n", &format!("\n{margin}"))?;
    Ok(margin + &lines)
}

/// Keeps the first bytes, or the last for a negative count.
fn truncate(call: &Call) -> Outcome<Value> {
    let (count, text) = (call.int(0)?, call.text(1)?);
    let length = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX).min(text.len());
    let kept = if count < 0 { text.get(text.len() - length..) } else { text.get(..length) };
    Ok(kept.ok_or_else(|| call.unknown())?.into())
}

fn substring(call: &Call) -> Outcome<Value> {
    let (start, end, text) = (call.int(0)?, call.int(1)?, call.text(2)?);
    let length = text.len() as i64;
    let end = if start >= 0 && !(0..=length).contains(&end) { length } else { end };
    if end > length || start.max(0) > end {
        return Err(call.fails("is out of range"));
    }
    Ok(text.get(start.max(0) as usize..end as usize).ok_or_else(|| call.unknown())?.into())
}

/// Prints each value that is not nil.
fn printed(values: &[Value]) -> Vec<String> {
    values.iter().filter(|value| !value.is_nil()).map(Value::to_string).collect()
}

/// Prints a list's items. Any other value counts as a list of one.
fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::List(list) => printed(&list.items),
        other => printed(std::slice::from_ref(other)),
    }
}

fn quote(call: &Call) -> Outcome<Value> {
    let texts: Option<Vec<_>> = printed(call.arguments).iter().map(|text| quoted(text)).collect();
    Ok(texts.ok_or_else(|| call.unknown())?.join(" ").into())
}

fn single_quote(call: &Call) -> Outcome<Value> {
    let texts: Vec<_> = printed(call.arguments).iter().map(|text| format!("'{text}'")).collect();
    Ok(texts.join(" ").into())
}

fn join(call: &Call) -> Outcome<Value> {
    let (separator, texts) = (call.text(0)?, strings(call.value(1)));
    check_size(separator.len().saturating_mul(texts.len()))?;
    Ok(texts.join(separator).into())
}

/// Splits the second argument at the first, or into characters if that is empty.
fn pieces<'a>(call: &'a Call) -> Outcome<Vec<&'a str>> {
    let (separator, text) = (call.text(0)?, call.text(1)?);
    Ok(text.split(separator).filter(|piece| !separator.is_empty() || !piece.is_empty()).collect())
}

fn split(call: &Call) -> Outcome<Value> {
    let numbered = pieces(call)?.into_iter().enumerate();
    let fields = numbered.map(|(index, piece)| (format!("_{index}").into(), piece.into()));
    Ok(Value::map_with(fields.collect(), true))
}

/// Sorts the items of a list as strings.
fn sort(call: &Call) -> Outcome<Value> {
    let Value::List(list) = call.value(0) else { return Err(call.unknown()) };
    let mut texts = printed(&list.items);
    texts.sort();
    Ok(Value::texts(texts.iter().map(String::as_str)))
}

fn base(path: &str) -> &str {
    match path.rsplit('/').find(|name| !name.is_empty()) {
        Some(name) => name,
        None if path.is_empty() => ".",
        None => "/",
    }
}

fn extension(path: &str) -> &str {
    path.rfind('.').map(|dot| &path[dot..]).filter(|end| !end.contains('/')).unwrap_or_default()
}

/// Returns the shortest path that means the same.
fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            ".." if !root.is_empty() => {}
            _ => names.push(name),
        }
    }
    if root.is_empty() && names.is_empty() {
        ".".into()
    } else {
        root.to_owned() + &names.join("/")
    }
}

/// Makes a slug of the last argument. Those before it are its greatest length, and whether to cut
/// it only between words (applicationset/utils/utils.go).
fn slugify(call: &Call) -> Outcome<Value> {
    let last = call.arguments.len() - 1;
    let length = if last > 0 { call.count(0)? } else { SLUG_LENGTH };
    let keeps_words = last < 2 || call.flag(1)?;
    let mut name = normalize(call.text(last)?);
    if !keeps_words {
        name.truncate(length);
    }
    let words: Vec<_> = name.split(['-', '.']).filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-");
    if length > 0 && slug.len() > length {
        slug.truncate(slug[..=length].rfind('-').unwrap_or(length));
    }
    Ok(slug.into())
}
