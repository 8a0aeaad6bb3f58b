//! The functions of Go templates: Go's own, the part of Sprig 3.3 whose results are fixed and that
//! changes no argument, and Argo CD's (applicationset/utils/utils.go).

mod builtin;
mod collections;
mod encoding;
mod numbers;
mod patterns;
mod printf;
mod strings;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::limits::{MAX_DEPTH, check_size};
use super::stop::{Outcome, Stop};
use super::templates::Renderer;
use super::value::{Fields, Value};
pub use patterns::Patterns;

/// A function's name, how many arguments it takes, and its body.
pub type Function = (&'static str, RangeInclusive<usize>, fn(&Call) -> Outcome<Value>);

/// No limit to the number of arguments.
const MANY: usize = usize::MAX;
/// The functions whose cost does not grow with the collections that they are given.
const LOOKUPS: [&str; 7] = ["index", "dig", "get", "hasKey", "len", "default", "empty"];

static BY_NAME: LazyLock<FxHashMap<&str, &Function>> = LazyLock::new(|| {
    let tables = [
        builtin::FUNCTIONS,
        collections::FUNCTIONS,
        encoding::FUNCTIONS,
        numbers::FUNCTIONS,
        patterns::FUNCTIONS,
        strings::FUNCTIONS,
    ];
    tables.into_iter().flatten().map(|function| (function.0, function)).collect()
});

/// Finds a function. Any other than those here is unknown.
pub fn find(name: &str) -> Outcome<&'static Function> {
    let unknown = || Stop::Unknown(format!("the template function `{name}`"));
    BY_NAME.get(name).copied().ok_or_else(unknown)
}

/// Calls a function, within the limits of size.
pub fn call(name: &str, arguments: &[Value], renderer: &Renderer) -> Outcome<Value> {
    let (_, counts, body) = find(name)?;
    let call = Call { name, arguments, renderer };
    if !counts.contains(&arguments.len()) {
        return Err(call.fails("has the wrong number of arguments"));
    }
    if LOOKUPS.contains(&name) {
        let keys = arguments.iter().filter(|argument| argument.depth() == 0);
        renderer.budget.spend(keys.map(Value::size).sum())?;
        return body(&call);
    }
    check_size(call.size())?;
    let result = body(&call)?;
    check_size(result.size())?;
    if result.depth() > MAX_DEPTH {
        return Err(call.fails(format!("nests a value more than {MAX_DEPTH} levels deep")));
    }
    renderer.budget.keep(call.size() + result.size())?;
    Ok(result)
}

/// One call of a function. Go converts no argument, so each must have the type that is asked for.
pub struct Call<'a> {
    name: &'a str,
    arguments: &'a [Value],
    renderer: &'a Renderer,
}

impl Call<'_> {
    fn size(&self) -> usize {
        self.arguments.iter().map(Value::size).sum()
    }

    fn value(&self, at: usize) -> &Value {
        self.arguments.get(at).unwrap_or(&Value::Missing)
    }

    fn text(&self, at: usize) -> Outcome<&str> {
        match self.value(at) {
            Value::Text(text) => Ok(text),
            _ => Err(self.wrong(at, "a string")),
        }
    }

    fn int(&self, at: usize) -> Outcome<i64> {
        match self.value(at) {
            Value::Int(number) => Ok(*number),
            _ => Err(self.wrong(at, "an integer")),
        }
    }

    fn count(&self, at: usize) -> Outcome<usize> {
        usize::try_from(self.int(at)?).map_err(|_| self.fails("is given a negative number"))
    }

    fn flag(&self, at: usize) -> Outcome<bool> {
        match self.value(at) {
            Value::Bool(flag) => Ok(*flag),
            _ => Err(self.wrong(at, "a boolean")),
        }
    }

    fn list(&self, at: usize) -> Outcome<&[Value]> {
        match self.value(at) {
            Value::List(list) => Ok(&list.items),
            _ => Err(self.wrong(at, "a list")),
        }
    }

    /// Returns a map of any values, or `None` for a missing one. A map of strings is refused.
    fn map(&self, at: usize) -> Outcome<Option<&Fields>> {
        match self.value(at) {
            Value::Map(map) if !map.is_typed => Ok(Some(&map.items)),
            Value::Missing => Ok(None),
            _ => Err(self.wrong(at, "a map of any values")),
        }
    }

    fn wrong(&self, at: usize, wanted: &str) -> Stop {
        self.fails(format!("needs {wanted} as argument {}, not {}", at + 1, self.value(at).kind()))
    }

    fn fails(&self, problem: impl AsRef<str>) -> Stop {
        Stop::in_template(format!("`{}` {}", self.name, problem.as_ref()))
    }

    /// Says that the function's result is not known for these arguments.
    fn unknown(&self) -> Stop {
        Stop::Unknown(format!("the template function `{}` with these arguments", self.name))
    }
}
