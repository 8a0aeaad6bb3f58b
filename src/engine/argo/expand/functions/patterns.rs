//! Sprig's functions for regular expressions, where Go's and Rust's mean the same.

use std::cell::RefCell;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};
use rustc_hash::FxHashMap;

use super::super::limits::check_size;
use super::super::stop::Outcome;
use super::super::value::Value;
use super::{Call, Function};

/// The size limit for a compiled expression.
const LARGEST: usize = 1 << 20;
/// Syntax that only Rust has, or that it reads in another way.
const DIVERGENT: [&str; 8] = ["&&", "--", "~~", "\\<", "\\>", "\\b{", "\\u", "\\U"];
/// The classes that hold only ASCII in Go.
const ASCII_CLASSES: [&str; 8] = ["\\w", "\\W", "\\d", "\\D", "\\s", "\\S", "\\b", "\\B"];

pub const FUNCTIONS: &[Function] = &[
    ("regexMatch", 2..=2, |c| Ok(Value::Bool(compile(c)?.is_match(c.text(1)?)))),
    ("regexFind", 2..=2, |c| Ok(compile(c)?.find(c.text(1)?).map_or("", |m| m.as_str()).into())),
    ("regexReplaceAll", 3..=3, |c| replace_all(c, c.text(2)?)),
    ("mustRegexReplaceAll", 3..=3, |c| replace_all(c, c.text(2)?)),
    ("regexReplaceAllLiteral", 3..=3, |c| replace_all(c, &c.text(2)?.replace('$', "$$"))),
];

/// The expressions that a set has compiled.
#[derive(Default)]
pub struct Patterns(RefCell<FxHashMap<String, Rc<Regex>>>);

/// Compiles the first argument, to search the second.
fn compile(call: &Call) -> Outcome<Rc<Regex>> {
    let (pattern, subject) = (call.text(0)?, call.text(1)?);
    if DIVERGENT.iter().any(|syntax| pattern.contains(syntax))
        || has_nested_class(pattern)
        || (!subject.is_ascii() && ASCII_CLASSES.iter().any(|class| pattern.contains(class)))
    {
        return Err(call.unknown());
    }
    call.renderer.budget.spend(pattern.len().saturating_mul(subject.len()))?;
    let mut compiled = call.renderer.patterns.0.borrow_mut();
    if let Some(regex) = compiled.get(pattern) {
        return Ok(regex.clone());
    }
    call.renderer.budget.spend(LARGEST)?;
    let built = RegexBuilder::new(pattern).size_limit(LARGEST).dfa_size_limit(LARGEST).build();
    let regex = Rc::new(built.map_err(|_| call.unknown())?);
    compiled.insert(pattern.to_owned(), regex.clone());
    Ok(regex)
}

/// Tells whether a class has a bare `[`, which opens another class in Rust but not in Go.
fn has_nested_class(pattern: &str) -> bool {
    let bare = pattern.replace("\\\\", "x").replace("\\[", "x").replace("\\]", "x");
    bare.replace("[:", "x").split(']').any(|part| part.matches('[').count() > 1)
}

fn replace_all(call: &Call, replacement: &str) -> Outcome<Value> {
    let (regex, subject) = (compile(call)?, call.text(1)?);
    check_size(replacement.matches('$').count().saturating_mul(subject.len()))?;
    let (mut text, mut end) = (String::new(), 0);
    for captures in regex.captures_iter(subject) {
        // Each search may read the subject to its end.
        call.renderer.budget.spend(subject.len() - end + replacement.len())?;
        let found = captures.get_match();
        text.push_str(&subject[end..found.start()]);
        captures.expand(replacement, &mut text);
        check_size(text.len())?;
        end = found.end();
    }
    Ok((text + &subject[end..]).into())
}
