//! Sprig's functions for whole numbers.

use super::super::limits::{NODE_SIZE, check_size};
use super::super::stop::Outcome;
use super::super::value::Value;
use super::{Call, Function, MANY};

pub const FUNCTIONS: &[Function] = &[
    ("int", 1..=1, |c| Ok(Value::Int(to_int(c, c.value(0))?))),
    ("int64", 1..=1, |c| Ok(Value::Int(to_int(c, c.value(0))?))),
    ("atoi", 1..=1, |c| Ok(Value::Int(c.text(0)?.parse().unwrap_or(0)))),
    ("add1", 1..=1, |c| Ok(Value::Int(to_int(c, c.value(0))?.wrapping_add(1)))),
    ("add", 0..=MANY, |c| fold(c, |a, b| Some(a.wrapping_add(b)))),
    ("sub", 2..=2, |c| fold(c, |a, b| Some(a.wrapping_sub(b)))),
    ("mul", 1..=MANY, |c| fold(c, |a, b| Some(a.wrapping_mul(b)))),
    ("div", 2..=2, |c| fold(c, i64::checked_div)),
    ("mod", 2..=2, |c| fold(c, i64::checked_rem)),
    ("max", 1..=MANY, |c| fold(c, |a, b| Some(a.max(b)))),
    ("min", 1..=MANY, |c| fold(c, |a, b| Some(a.min(b)))),
    ("until", 1..=1, until),
];

/// Converts a value as Sprig does, where anything that is no number is 0.
pub fn to_int(call: &Call, value: &Value) -> Outcome<i64> {
    match value {
        Value::Int(number) => Ok(*number),
        Value::Float(number) => Ok(*number as i64),
        Value::Bool(flag) => Ok(i64::from(*flag)),
        Value::Text(text) if text.contains(|c: char| c.is_ascii_digit()) => {
            // Other spellings, such as `010` and `1.0`, have rules of their own.
            let number = text.parse().ok().filter(|number: &i64| number.to_string() == **text);
            number.ok_or_else(|| call.unknown())
        }
        _ => Ok(0),
    }
}

fn fold(call: &Call, operation: fn(i64, i64) -> Option<i64>) -> Outcome<Value> {
    let mut result = to_int(call, call.value(0))?;
    for value in call.arguments.iter().skip(1) {
        let next = operation(result, to_int(call, value)?);
        result = next.ok_or_else(|| call.fails("divides by zero"))?;
    }
    Ok(Value::Int(result))
}

fn until(call: &Call) -> Outcome<Value> {
    let end = call.int(0)?;
    let length = usize::try_from(end.unsigned_abs()).unwrap_or(usize::MAX);
    check_size(length.saturating_mul(NODE_SIZE))?;
    Ok(Value::list_with((0..end.abs()).map(|n| Value::Int(n * end.signum())).collect(), true))
}
