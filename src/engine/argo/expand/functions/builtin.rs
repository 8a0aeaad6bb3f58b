//! The functions of Go's text/template.

use std::cmp::Ordering;

use super::super::stop::Outcome;
use super::super::value::Value;
use super::printf::printf;
use super::{Call, Function, MANY};

pub const FUNCTIONS: &[Function] = &[
    ("not", 1..=1, |c| Ok(Value::Bool(!c.value(0).is_true()))),
    ("eq", 2..=MANY, |c| Ok(Value::Bool(equals_any(c)?))),
    ("ne", 2..=2, |c| Ok(Value::Bool(!equals_any(c)?))),
    ("lt", 2..=2, |c| Ok(Value::Bool(order(c)?.is_lt()))),
    ("le", 2..=2, |c| Ok(Value::Bool(order(c)?.is_le()))),
    ("gt", 2..=2, |c| Ok(Value::Bool(order(c)?.is_gt()))),
    ("ge", 2..=2, |c| Ok(Value::Bool(order(c)?.is_ge()))),
    ("len", 1..=1, length),
    ("index", 1..=MANY, index),
    ("print", 0..=MANY, print),
    ("println", 0..=MANY, println),
    ("printf", 1..=MANY, printf),
    ("urlquery", 1..=1, |c| Ok(gotmpl::url_encode(c.text(0).map_err(|_| c.unknown())?).into())),
];

fn equals_any(call: &Call) -> Outcome<bool> {
    for other in &call.arguments[1..] {
        let is_equal = match (call.value(0), other) {
            (a, b) if a.is_nil() || b.is_nil() => a.is_nil() && b.is_nil(),
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (a, b) => compare(call, a, b)?.is_eq(),
        };
        if is_equal {
            return Ok(true);
        }
    }
    Ok(false)
}

fn order(call: &Call) -> Outcome<Ordering> {
    compare(call, call.value(0), call.value(1))
}

fn compare(call: &Call, left: &Value, right: &Value) -> Outcome<Ordering> {
    let order = match (left, right) {
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
        _ => None,
    };
    order.ok_or_else(|| call.fails(format!("cannot compare {} with {}", left.kind(), right.kind())))
}

fn length(call: &Call) -> Outcome<Value> {
    let length = match call.value(0) {
        Value::Text(text) => text.len(),
        Value::List(list) => list.items.len(),
        Value::Map(map) => map.items.len(),
        _ => return Err(call.wrong(0, "a string, list or map")),
    };
    Ok(Value::Int(length as i64))
}

/// Looks up each key in turn. A key that a map lacks is never an error, whatever the options.
fn index(call: &Call) -> Outcome<Value> {
    let mut value = call.value(0).clone();
    for key in &call.arguments[1..] {
        let found = match (&value, key) {
            (Value::Map(map), Value::Text(key)) => Some(map.get_or_zero(key)),
            (Value::List(list), Value::Int(at)) => {
                usize::try_from(*at).ok().and_then(|at| list.items.get(at)).cloned()
            }
            (Value::Text(_), Value::Int(_)) => return Err(call.unknown()),
            _ => None,
        };
        value = found.ok_or_else(|| call.fails(format!("finds no `{key}` in {}", value.kind())))?;
    }
    Ok(value)
}

/// Joins the arguments, with a space between any two that are not strings.
fn print(call: &Call) -> Outcome<Value> {
    let (mut text, mut was_text) = (String::new(), true);
    for value in call.arguments {
        let is_text = matches!(value, Value::Text(_));
        if !is_text && !was_text {
            text.push(' ');
        }
        text.push_str(&value.to_string());
        was_text = is_text;
    }
    Ok(text.into())
}

fn println(call: &Call) -> Outcome<Value> {
    let texts: Vec<_> = call.arguments.iter().map(Value::to_string).collect();
    Ok((texts.join(" ") + "\n").into())
}
