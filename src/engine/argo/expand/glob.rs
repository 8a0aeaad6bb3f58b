//! The two kinds of pattern of the git generator. Neither has braces, and `**` is only two stars.

/// Whose rules a pattern follows.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Go's `path.Match`, where wildcards stop at `/`.
    Go,
    /// A git pathspec, where they do not.
    Git,
}

/// A parsed pattern.
pub struct Glob {
    parts: Vec<Part>,
    dialect: Dialect,
}

enum Part {
    Star,
    Any,
    Class { ranges: Vec<(char, char)>, is_negated: bool },
}

impl Glob {
    /// Parses a pattern. Returns `None` for a malformed one, which matches nothing.
    pub fn new(pattern: &str, dialect: Dialect) -> Option<Self> {
        let characters: Vec<_> = pattern.chars().collect();
        let (mut rest, mut parts) = (characters.as_slice(), Vec::new());
        while let [first, after @ ..] = rest {
            let part;
            (part, rest) = match first {
                '*' => (Part::Star, after),
                '?' => (Part::Any, after),
                '[' => class(after, dialect)?,
                _ => {
                    let (only, after) = literal(rest)?;
                    (Part::Class { ranges: vec![(only, only)], is_negated: false }, after)
                }
            };
            parts.push(part);
        }
        Some(Self { parts, dialect })
    }

    /// Tells whether the pattern matches the whole path.
    pub fn matches(&self, path: &str) -> bool {
        let path: Vec<_> = path.chars().collect();
        // Tells for each length whether the parts so far match that much of the path.
        let mut reached = vec![false; path.len() + 1];
        reached[0] = true;
        for part in &self.parts {
            if let Part::Star = part {
                for (at, c) in path.iter().enumerate() {
                    reached[at + 1] |= reached[at] && self.takes(part, *c);
                }
            } else {
                for (at, c) in path.iter().enumerate().rev() {
                    reached[at + 1] = reached[at] && self.takes(part, *c);
                }
                reached[0] = false;
            }
        }
        reached[path.len()]
    }

    fn takes(&self, part: &Part, c: char) -> bool {
        match part {
            Part::Star | Part::Any => c != '/' || self.dialect == Dialect::Git,
            Part::Class { ranges, is_negated } => {
                ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != *is_negated
            }
        }
    }
}

/// Reads what follows a `[`, and returns the rest too.
fn class(text: &[char], dialect: Dialect) -> Option<(Part, &[char])> {
    let (is_negated, mut rest) = match (text, dialect) {
        (['^', rest @ ..], _) | (['!', rest @ ..], Dialect::Git) => (true, rest),
        _ => (false, text),
    };
    let mut ranges = Vec::new();
    loop {
        match (rest, dialect) {
            ([']', after @ ..], _) if !ranges.is_empty() => {
                return Some((Part::Class { ranges, is_negated }, after));
            }
            ([']' | '-', ..], Dialect::Go) => return None,
            _ => {}
        }
        let (low, after) = literal(rest)?;
        let high;
        (high, rest) = match after {
            ['-', end @ ..] if end.first() != Some(&']') => literal(end)?,
            _ => (low, after),
        };
        ranges.push((low, high));
    }
}

/// Reads one character, which may be escaped, and returns the rest too.
fn literal(text: &[char]) -> Option<(char, &[char])> {
    match text {
        [] | ['\\'] => None,
        ['\\', c, rest @ ..] | [c, rest @ ..] => Some((*c, rest)),
    }
}
