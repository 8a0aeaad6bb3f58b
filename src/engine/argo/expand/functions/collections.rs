//! Sprig's functions for defaults, lists and maps.

use std::collections::BTreeSet;

use super::super::stop::Outcome;
use super::super::value::{Fields, Value};
use super::numbers::to_int;
use super::{Call, Function, MANY};

pub const FUNCTIONS: &[Function] = &[
    ("default", 1..=MANY, |c| Ok(c.value(usize::from(c.value(1).is_true())).clone())),
    ("empty", 1..=1, |c| Ok(Value::Bool(!c.value(0).is_true()))),
    ("coalesce", 0..=MANY, |c| Ok(or_missing(c.arguments.iter().find(|value| value.is_true())))),
    ("all", 0..=MANY, |c| Ok(Value::Bool(c.arguments.iter().all(Value::is_true)))),
    ("any", 0..=MANY, |c| Ok(Value::Bool(c.arguments.iter().any(Value::is_true)))),
    ("ternary", 3..=3, |c| Ok(c.value(usize::from(!c.flag(2)?)).clone())),
    ("fail", 1..=1, |c| Err(c.fails(format!("says: {}", c.text(0)?)))),
    ("kindIs", 2..=2, |c| Ok(Value::Bool(c.text(0)? == go_kind(c)?))),
    ("kindOf", 1..=1, |c| Ok(go_kind(c)?.into())),
    ("deepCopy", 1..=1, deep_copy),
    ("list", 0..=MANY, |c| Ok(listed(c.arguments))),
    ("tuple", 0..=MANY, |c| Ok(listed(c.arguments))),
    ("first", 1..=1, |c| Ok(or_missing(c.list(0)?.first()))),
    ("last", 1..=1, |c| Ok(or_missing(c.list(0)?.last()))),
    ("rest", 1..=1, |c| Ok(listed(c.list(0)?.iter().skip(1)))),
    ("initial", 1..=1, |c| Ok(listed(c.list(0)?.iter().rev().skip(1).rev()))),
    ("reverse", 1..=1, |c| Ok(listed(c.list(0)?.iter().rev()))),
    ("compact", 1..=1, |c| Ok(listed(c.list(0)?.iter().filter(|item| item.is_true())))),
    ("append", 2..=2, |c| Ok(listed(c.list(0)?.iter().chain([c.value(1)])))),
    ("prepend", 2..=2, |c| Ok(listed([c.value(1)].into_iter().chain(c.list(0)?)))),
    ("concat", 0..=MANY, concat),
    ("has", 2..=2, |c| Ok(Value::Bool(!c.value(1).is_nil() && c.list(1)?.contains(c.value(0))))),
    ("without", 1..=MANY, without),
    ("uniq", 1..=1, distinct),
    ("slice", 1..=3, slice),
    ("dict", 0..=MANY, dict),
    ("get", 2..=2, |c| Ok(entry(c)?.cloned().unwrap_or_else(|| "".into()))),
    ("hasKey", 2..=2, |c| Ok(Value::Bool(entry(c)?.is_some()))),
    ("dig", 3..=MANY, dig),
    ("pick", 1..=MANY, |c| filter_keys(c, true)),
    ("omit", 1..=MANY, |c| filter_keys(c, false)),
];

fn or_missing(value: Option<&Value>) -> Value {
    value.cloned().unwrap_or(Value::Missing)
}

/// Returns a value as a collection holds it, where a missing one is null.
fn stored(value: &Value) -> Value {
    if value.is_nil() { Value::Null } else { value.clone() }
}

fn listed<'a>(items: impl IntoIterator<Item = &'a Value>) -> Value {
    Value::list(items.into_iter().map(stored).collect())
}

/// Names the kind of the last argument. That of an integer depends on the function that made it.
fn go_kind(call: &Call) -> Outcome<&'static str> {
    Ok(match call.value(call.arguments.len() - 1) {
        Value::Missing | Value::Null => "invalid",
        Value::Bool(_) => "bool",
        Value::Int(_) => return Err(call.unknown()),
        Value::Float(_) => "float64",
        Value::Text(_) => "string",
        Value::List(_) => "slice",
        Value::Map(_) => "map",
    })
}

fn deep_copy(call: &Call) -> Outcome<Value> {
    if call.value(0).is_nil() { Err(call.wrong(0, "a value")) } else { Ok(call.value(0).clone()) }
}

fn concat(call: &Call) -> Outcome<Value> {
    let lists: Vec<_> =
        (0..call.arguments.len()).map(|at| call.list(at)).collect::<Outcome<_>>()?;
    Ok(listed(lists.into_iter().flatten()))
}

fn without(call: &Call) -> Outcome<Value> {
    call.renderer.budget.spend(call.size().saturating_mul(call.arguments.len()))?;
    let unwanted: Vec<_> = call.arguments[1..].iter().map(stored).collect();
    Ok(listed(call.list(0)?.iter().filter(|item| !unwanted.contains(item))))
}

fn distinct(call: &Call) -> Outcome<Value> {
    let mut kept = Vec::new();
    for item in call.list(0)? {
        call.renderer.budget.spend(item.size().saturating_mul(kept.len()))?;
        if !kept.contains(item) {
            kept.push(item.clone());
        }
    }
    Ok(Value::list(kept))
}

/// Cuts a list. Sprig's `slice` replaces Go's, and takes no string.
fn slice(call: &Call) -> Outcome<Value> {
    let Value::List(list) = call.value(0) else { return Err(call.wrong(0, "a list")) };
    if list.items.is_empty() {
        return Ok(Value::Missing);
    }
    let mut bounds = [0, list.items.len() as i64];
    for (bound, at) in bounds.iter_mut().zip(1..call.arguments.len()) {
        *bound = to_int(call, call.value(at))?;
    }
    let [start, end] = bounds.map(|bound| usize::try_from(bound).unwrap_or(usize::MAX));
    let items = list.items.get(start..end).ok_or_else(|| call.fails("is out of range"))?;
    Ok(Value::list_with(items.to_vec(), list.is_typed))
}

fn dict(call: &Call) -> Outcome<Value> {
    let mut fields = Fields::new();
    for pair in call.arguments.chunks(2) {
        fields.insert(pair[0].to_string().into(), pair.get(1).map_or_else(|| "".into(), stored));
    }
    Ok(Value::map(fields))
}

fn entry<'a>(call: &'a Call) -> Outcome<Option<&'a Value>> {
    let key = call.text(1)?;
    Ok(call.map(0)?.and_then(|fields| fields.get(key)))
}

/// Follows keys into the last argument, and returns the one before it if a key is missing.
fn dig(call: &Call) -> Outcome<Value> {
    let fallback = call.arguments.len() - 2;
    let mut value = call.value(fallback + 1);
    for at in 0..fallback {
        let key = call.text(at)?;
        let found = match value {
            Value::Map(map) if !map.is_typed => map.items.get(key),
            _ => return Err(call.fails(format!("cannot look for `{key}` in {}", value.kind()))),
        };
        let Some(found) = found else { return Ok(call.value(fallback).clone()) };
        value = found;
    }
    Ok(value.clone())
}

/// Keeps only the named keys of a map, or only the others.
fn filter_keys(call: &Call, keeps_named: bool) -> Outcome<Value> {
    let named = (1..call.arguments.len()).map(|at| call.text(at));
    let named: BTreeSet<_> = named.collect::<Outcome<_>>()?;
    let mut fields = call.map(0)?.cloned().unwrap_or_default();
    fields.retain(|key, _| named.contains(&**key) == keeps_named);
    Ok(Value::map(fields))
}
