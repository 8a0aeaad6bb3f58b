//! Parses a Go template, and checks that all its functions are known.

use std::collections::BTreeMap;
use std::thread;

use gotmpl::parse::{DefineNode, Expr, ListNode, Node, Parser, PipeNode};

use super::functions;
use super::stop::{Outcome, Stop};

/// The most `else if` and `else with` in a template. The parser recurses for each, unchecked.
const MAX_CHAINED: usize = 150;

/// The most actions that are parsed on the caller's stack.
const FEW_ACTIONS: usize = 32;
/// The stack for a longer template. Unoptimized, the parser needs over 2 MiB at its deepest.
const PARSER_STACK: usize = 16 << 20;

type Parsed = gotmpl::Result<(ListNode, Vec<DefineNode>)>;

/// A parsed template.
pub struct Template {
    pub body: ListNode,
    /// The templates that `define` and `block` declare.
    pub named: BTreeMap<String, ListNode>,
}

impl Template {
    /// Parses a template. A function counts even in a branch that is never taken, because Go
    /// refuses the whole template if that function does not exist.
    pub fn parse(text: &str) -> Outcome<Self> {
        if text.split("else").skip(1).filter(|rest| is_chained(rest)).count() > MAX_CHAINED {
            return Err(Stop::Unknown(format!("a template with over {MAX_CHAINED} `else if`")));
        }
        let parsed =
            if text.matches("{{").count() > FEW_ACTIONS { parse_apart(text)? } else { parse(text) };
        let (body, definitions) = parsed.map_err(|error| {
            Stop::in_template(error.to_string().trim_start_matches("template: "))
        })?;
        let named: BTreeMap<_, _> =
            definitions.into_iter().map(|define| (define.name.to_string(), define.body)).collect();
        named.values().chain([&body]).try_for_each(check_list)?;
        Ok(Self { body, named })
    }
}

fn parse(text: &str) -> Parsed {
    Parser::new(text, "{{", "}}")?.parse()
}

/// Parses on a thread whose stack holds the deepest template.
fn parse_apart(text: &str) -> Outcome<Parsed> {
    let builder = thread::Builder::new().stack_size(PARSER_STACK);
    let parsed =
        thread::scope(|scope| builder.spawn_scoped(scope, || parse(text)).ok()?.join().ok());
    parsed.ok_or_else(|| Stop::failed("cannot start a thread to parse a template", "try again"))
}

/// Tells whether the text after an `else` starts another branch.
fn is_chained(rest: &str) -> bool {
    ["if", "with"].iter().any(|word| rest.trim_start().starts_with(word))
}

fn check_list(list: &ListNode) -> Outcome<()> {
    for node in &list.nodes {
        match node {
            Node::Action(action) => check_pipe(&action.pipe)?,
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                check_pipe(&branch.pipe)?;
                branch.else_body.iter().chain([&branch.body]).try_for_each(check_list)?;
            }
            Node::Template(call) => call.pipe.iter().try_for_each(check_pipe)?,
            Node::List(list) => check_list(list)?,
            Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => {}
        }
    }
    Ok(())
}

fn check_pipe(pipe: &PipeNode) -> Outcome<()> {
    pipe.commands.iter().flat_map(|command| &command.args).try_for_each(check_expression)
}

fn check_expression(expression: &Expr) -> Outcome<()> {
    match expression {
        Expr::Identifier(_, name) if name != "and" && name != "or" => {
            functions::find(name).map(drop)
        }
        Expr::Pipe(_, pipe) => check_pipe(pipe),
        Expr::Chain(_, start, _) => check_expression(start),
        _ => Ok(()),
    }
}
