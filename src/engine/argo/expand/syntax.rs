//! Parses a Go template, and checks that all its functions are known.

use std::collections::BTreeMap;

use gotmpl::parse::{Expr, ListNode, Node, Parser, PipeNode};

use super::functions;
use super::stop::{Outcome, Stop};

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
        let parsed = Parser::new(text, "{{", "}}").and_then(Parser::parse);
        let (body, definitions) = parsed.map_err(|error| {
            Stop::in_template(error.to_string().trim_start_matches("template: "))
        })?;
        let named: BTreeMap<_, _> =
            definitions.into_iter().map(|define| (define.name.to_string(), define.body)).collect();
        named.values().chain([&body]).try_for_each(check_list)?;
        Ok(Self { body, named })
    }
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
