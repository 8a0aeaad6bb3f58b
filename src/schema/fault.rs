//! One thing that is wrong with an object. It never holds a value, which may be a secret.

use compact_str::CompactString;

use super::IsUnknown;
use crate::yaml::Node;

/// A step from a collection to one of its members.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Key(CompactString),
    Index(usize),
}

/// The faults that some ways of applying an object forgive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    UnknownField,
    /// Two items of a built-in kind's list have the same key.
    Duplicate,
    /// A custom resource has a null where its schema allows none.
    Null,
    /// A word that is not among those allowed, of which a later version may have more.
    Unlisted,
    /// A value that a feature gate allows.
    Gated,
    Invalid,
}

/// What is wrong, and where in the object.
#[derive(Clone, Debug)]
pub struct Fault {
    pub path: Vec<Step>,
    pub class: Class,
    /// It follows the field's name, as in "must be a string".
    pub problem: String,
    pub fix: String,
}

impl Fault {
    /// Spells the path, as in `spec.ports[0].name`. A key that no field could have may hold a value, as
    /// `password:hunter2` does. So it is cut short, and in a Secret, left out.
    pub fn field(&self, is_secret: bool) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        let steps = self.path.iter().map(|step| match step {
            Step::Key(key) => match key.split_once(|c| !is_plain(c)) {
                Some(_) if is_secret => ".<hidden>".to_owned(),
                Some((start, _)) if key.contains([':', '=']) => format!(".{start}<hidden>"),
                _ => format!(".{key}"),
            },
            Step::Index(index) => format!("[{index}]"),
        });
        steps.collect::<String>().trim_start_matches('.').to_owned()
    }
}

/// Collects the faults of one object while a walk goes through it.
pub struct Faults<'a> {
    pub found: Vec<Fault>,
    pub path: Vec<Step>,
    pub is_unknown: IsUnknown<'a>,
}

impl<'a> Faults<'a> {
    pub fn new(is_unknown: IsUnknown<'a>) -> Self {
        Self { found: Vec::new(), path: Vec::new(), is_unknown }
    }

    /// Adds a fault of the present field, unless it has one.
    pub fn add(&mut self, class: Class, problem: impl Into<String>, fix: impl Into<String>) {
        if self.found.last().is_none_or(|last| last.path != self.path) {
            let (path, problem, fix) = (self.path.clone(), problem.into(), fix.into());
            self.found.push(Fault { path, class, problem, fix });
        }
    }

    /// Adds that the present field breaks a rule, which also says how to mend it.
    pub fn refuse(&mut self, problem: impl Into<String>) {
        self.add(Class::Invalid, problem, "correct it");
    }

    /// Like [`Self::refuse`], for a field of the present one.
    pub fn refuse_at(&mut self, key: &str, problem: impl Into<String>) {
        self.below(key, |faults| faults.refuse(problem));
    }

    /// Adds that a field of the present one is missing.
    pub fn require(&mut self, key: &str) {
        self.below(key, |faults| faults.add(Class::Invalid, "is required", "add it"));
    }

    /// Runs `visit` with this member as the present field.
    pub fn below(&mut self, step: impl Into<Step>, visit: impl FnOnce(&mut Self)) {
        self.path.push(step.into());
        visit(self);
        self.path.pop();
    }

    /// Whether the node is a scalar whose value is not known yet.
    pub fn is_open(&self, node: &Node) -> bool {
        node.as_scalar().is_some_and(|it| it.marks.is_volatile || (self.is_unknown)(&it.text))
    }

    /// Whether anything below the node is not known yet.
    pub fn has_open(&self, node: &Node) -> bool {
        let mut is_open = false;
        node.walk(&mut |below| {
            is_open |=
                self.is_open(below) || below.entries().any(|(key, _)| (self.is_unknown)(key));
        });
        is_open
    }
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.into())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}
