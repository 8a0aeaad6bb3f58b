//! Runs a parsed Go template by the rules of Go's text/template.
//!
//! The crate that parses templates can run them too. But it cannot tell a missing key from a null,
//! nor a map of strings from any other, and nothing bounds its time and memory.

use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Number, PipeNode, SmolStr, TemplateNode};

use super::functions;
use super::limits::{MAX_DEPTH, MAX_STEPS, NODE_SIZE, check_size};
use super::stop::{Outcome, Stop};
use super::syntax::Template;
use super::templates::Renderer;
use super::value::Value;
use crate::diagnostic::Diagnostic;

/// What a key that a map lacks gives, as the option `missingkey` says.
#[derive(Clone, Copy, PartialEq)]
pub enum MissingKey {
    Default,
    Zero,
    Error,
}

/// How a block ended.
#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

struct Evaluator<'a> {
    template: &'a Template,
    missing: MissingKey,
    renderer: &'a Renderer,
    /// The variables in scope, the innermost last.
    variables: Vec<(&'a str, Value)>,
    output: String,
    steps: usize,
    depth: usize,
}

/// Runs a template on a map of parameters.
pub fn evaluate(
    template: &Template,
    parameters: &Value,
    missing: MissingKey,
    renderer: &Renderer,
) -> Outcome<String> {
    let (variables, output) = (vec![("$", parameters.clone())], String::new());
    let mut run = Evaluator { template, missing, renderer, variables, output, steps: 0, depth: 0 };
    match run.block(&template.body, parameters)? {
        Flow::Next => Ok(run.output),
        _ => Err(Stop::in_template("`break` or `continue` is outside a `range`")),
    }
}

impl<'a> Evaluator<'a> {
    /// Counts a step, and fails at a limit.
    fn step(&mut self) -> Outcome<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.depth > MAX_DEPTH {
            return Err(Stop::failed(
                format!("a template takes more than {MAX_STEPS} steps or {MAX_DEPTH} levels"),
                "look for a loop or a recursion that does not end",
            ));
        }
        self.renderer.budget.spend(2 * NODE_SIZE + self.variables.len())
    }

    fn block(&mut self, list: &'a ListNode, dot: &Value) -> Outcome<Flow> {
        self.depth += 1;
        self.step()?;
        let (scope, mut flow) = (self.variables.len(), Flow::Next);
        for node in &list.nodes {
            flow = self.node(node, dot)?;
            if flow != Flow::Next {
                break;
            }
        }
        self.variables.truncate(scope);
        self.depth -= 1;
        Ok(flow)
    }

    fn node(&mut self, node: &'a Node, dot: &Value) -> Outcome<Flow> {
        self.step()?;
        match node {
            Node::Text(text) => self.write(&text.text)?,
            Node::Action(action) => match self.pipeline(&action.pipe, dot)? {
                _ if !action.pipe.decl.is_empty() => {}
                Value::Missing => self.write("<no value>")?,
                value => self.write(&value.to_string())?,
            },
            Node::If(branch) => return self.choose(branch, dot, false),
            Node::With(branch) => return self.choose(branch, dot, true),
            Node::Range(branch) => return self.range(branch, dot),
            Node::Template(call) => self.include(call, dot)?,
            Node::List(list) => return self.block(list, dot),
            Node::Define(_) => {}
            Node::Break(_) => return Ok(Flow::Break),
            Node::Continue(_) => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn write(&mut self, text: &str) -> Outcome<()> {
        check_size(self.output.len() + text.len())?;
        self.output.push_str(text);
        self.renderer.budget.spend(text.len())
    }

    /// Runs an `if`, or a `with`, which also moves the dot.
    fn choose(&mut self, branch: &'a BranchNode, dot: &Value, moves: bool) -> Outcome<Flow> {
        let scope = self.variables.len();
        let value = self.pipeline(&branch.pipe, dot)?;
        let flow = match &branch.else_body {
            _ if value.is_true() => self.block(&branch.body, if moves { &value } else { dot })?,
            Some(otherwise) => self.block(otherwise, dot)?,
            None => Flow::Next,
        };
        self.variables.truncate(scope);
        Ok(flow)
    }

    fn range(&mut self, branch: &'a BranchNode, dot: &Value) -> Outcome<Flow> {
        let scope = self.variables.len();
        let subject = self.pipeline(&branch.pipe, dot)?;
        let names = branch.pipe.decl.as_slice();
        let mut is_empty = true;
        for (key, item) in entries(&subject, names.len())? {
            is_empty = false;
            for (name, value) in names.iter().rev().zip([item.clone(), key]) {
                *self.variable(name)? = value;
            }
            if self.block(&branch.body, &item)? == Flow::Break {
                break;
            }
        }
        let flow = match &branch.else_body {
            Some(otherwise) if is_empty => self.block(otherwise, dot)?,
            _ => Flow::Next,
        };
        self.variables.truncate(scope);
        Ok(flow)
    }

    /// Runs a named template, which sees no variable of its caller.
    fn include(&mut self, call: &'a TemplateNode, dot: &Value) -> Outcome<()> {
        let Some(body) = self.template.named.get(call.name.as_str()) else {
            return Err(Stop::in_template(format!("no template is named `{}`", call.name)));
        };
        let argument = match &call.pipe {
            Some(pipe) => self.pipeline(pipe, dot)?,
            None => Value::Missing,
        };
        let outer = std::mem::replace(&mut self.variables, vec![("$", argument.clone())]);
        self.block(body, &argument)?;
        self.variables = outer;
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Outcome<&mut Value> {
        match self.variables.iter_mut().rfind(|(known, _)| *known == name) {
            Some((_, value)) => Ok(value),
            None => Err(Stop::in_template(format!("the variable `{name}` is not defined"))),
        }
    }

    /// Evaluates a pipeline, and sets its variables. A null that leaves a command is missing.
    fn pipeline(&mut self, pipe: &'a PipeNode, dot: &Value) -> Outcome<Value> {
        self.depth += 1;
        let mut piped = None;
        for command in &pipe.commands {
            let value = self.command(&command.args, piped, dot)?;
            piped = Some(if value.is_nil() { Value::Missing } else { value });
        }
        self.depth -= 1;
        let value = piped.ok_or_else(|| Stop::in_template("an action is empty"))?;
        for name in &pipe.decl {
            if pipe.is_assign {
                *self.variable(name)? = value.clone();
            } else {
                self.variables.push((name, value.clone()));
            }
        }
        Ok(value)
    }

    fn command(&mut self, words: &'a [Expr], piped: Option<Value>, dot: &Value) -> Outcome<Value> {
        match (words, piped) {
            ([Expr::Identifier(_, name), rest @ ..], piped) => self.call(name, rest, piped, dot),
            ([only], None) if !matches!(only, Expr::Nil(_)) => self.operand(only, dot),
            _ => Err(Stop::in_template("something that is not a function is called")),
        }
    }

    /// Calls a function. `and` and `or` evaluate their arguments only as far as they must.
    fn call(
        &mut self,
        name: &str,
        words: &'a [Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Outcome<Value> {
        self.step()?;
        let is_lazy = name == "and" || name == "or";
        let mut arguments = Vec::with_capacity(words.len() + 1);
        for word in words {
            let value = self.operand(word, dot)?;
            if is_lazy && value.is_true() == (name == "or") {
                return Ok(value);
            }
            arguments.push(value);
        }
        arguments.extend(piped);
        if is_lazy {
            let problem = || Stop::in_template(format!("`{name}` has no arguments"));
            return arguments.pop().ok_or_else(problem);
        }
        functions::call(name, &arguments, self.renderer)
    }

    fn operand(&mut self, word: &'a Expr, dot: &Value) -> Outcome<Value> {
        self.step()?;
        match word {
            Expr::Dot(_) => Ok(dot.clone()),
            Expr::Field(_, keys) => self.follow(dot.clone(), keys),
            Expr::Variable(_, name, keys) => {
                let start = self.variable(name)?.clone();
                self.follow(start, keys)
            }
            Expr::Chain(_, start, keys) => {
                let start = self.operand(start, dot)?;
                self.follow(start, keys)
            }
            Expr::Identifier(_, name) => self.call(name, &[], None, dot),
            Expr::Pipe(_, pipe) => self.pipeline(pipe, dot),
            Expr::String(_, text) => {
                self.renderer.budget.spend(text.len())?;
                Ok((**text).into())
            }
            Expr::Number(_, Number::Int(number)) => Ok(Value::Int(*number)),
            Expr::Number(_, Number::Float(number)) => Ok(Value::Float(*number)),
            Expr::Number(_, Number::Uint(_)) => Err(Stop::in_template("a number is too large")),
            Expr::Bool(_, flag) => Ok(Value::Bool(*flag)),
            Expr::Nil(_) => Ok(Value::Missing),
        }
    }

    /// Follows a chain of keys such as `.path.basename`.
    fn follow(&mut self, mut value: Value, keys: &[SmolStr]) -> Outcome<Value> {
        for key in keys {
            self.step()?;
            value = match (&value, self.missing) {
                (Value::Map(map), _) if map.items.contains_key(key.as_str()) => {
                    map.get_or_zero(key)
                }
                (Value::Map(map), MissingKey::Zero) => map.get_or_zero(key),
                (Value::Map(_), MissingKey::Default) => Value::Missing,
                (Value::Missing, MissingKey::Default | MissingKey::Zero) => Value::Missing,
                _ => return Err(no_key(&value, key)),
            };
        }
        Ok(value)
    }
}

/// Lists the keys and items that a `range` with this many variables visits.
fn entries(
    subject: &Value,
    names: usize,
) -> Outcome<Box<dyn Iterator<Item = (Value, Value)> + '_>> {
    Ok(match subject {
        Value::List(list) => Box::new((0..).map(Value::Int).zip(list.items.iter().cloned())),
        Value::Map(map) => {
            Box::new(map.items.iter().map(|(key, item)| (Value::Text(key.clone()), item.clone())))
        }
        Value::Int(end) if names < 2 => Box::new((0..*end).map(|n| (Value::Int(n), Value::Int(n)))),
        Value::Missing => Box::new(std::iter::empty()),
        _ => return Err(Stop::in_template(format!("`range` cannot visit {}", subject.kind()))),
    })
}

fn no_key(value: &Value, key: &str) -> Stop {
    let message = match value {
        Value::Map(_) => format!("a template reads the key `{key}`, which the parameters lack"),
        _ => format!("a template reads the key `{key}` of {}", value.kind()),
    };
    let error = Diagnostic::error(message)
        .fix("give every set of parameters this key, or read it with `dig` or `index`");
    if value.is_nil() { Stop::Failed(error) } else { Stop::MissingKey(error) }
}
