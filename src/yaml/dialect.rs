//! Text that our parser accepts, but that kustomize's older one refuses or reads in another way.

use granit_parser::{Event, ScalarStyle};

use super::{Kind, Span};

/// The first place in a file that kustomize may refuse or read differently.
#[derive(Clone, Copy, Debug)]
pub struct Oddity {
    pub what: &'static str,
    pub span: Span,
}

/// Where an event's node stands.
#[derive(Clone, Copy)]
pub struct Position {
    pub is_in_flow: bool,
    pub is_key: bool,
}

/// Looks for an [`Oddity`] in the parser's events.
pub struct DialectChecker<'a> {
    text: &'a str,
    has_tabs: bool,
    /// Where the last scalar ended.
    read_to: usize,
    pub found: Option<Oddity>,
}

impl<'a> DialectChecker<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut checker = Self { text, has_tabs: text.contains('\t'), read_to: 0, found: None };
        let lone_return =
            text.match_indices('\r').map(|(at, _)| at).find(|at| !text[at + 1..].starts_with('\n'));
        checker.note(lone_return, "an unusual line break");
        if !text.is_ascii() {
            checker.note(text.find(['\u{85}', '\u{2028}', '\u{2029}']), "an unusual line break");
        }
        checker
    }

    fn note(&mut self, at: Option<usize>, what: &'static str) {
        if let (None, Some(at)) = (self.found, at) {
            self.found = Some(Oddity { what, span: Span { start: at as u32, end: at as u32 + 1 } });
        }
    }

    pub fn check_event(
        &mut self,
        event: &Event,
        span: Span,
        Position { is_in_flow, is_key }: Position,
    ) {
        let start = span.start as usize;
        if let Event::Scalar { anchor_id: 1.., .. }
        | Event::SequenceStart { anchor_id: 1.., .. }
        | Event::MappingStart { anchor_id: 1.., .. } = event
        {
            self.check_anchors(start);
        }
        match event {
            Event::Scalar { value, style, tag, .. } => {
                let is_missing = is_key && span.start == span.end;
                self.note(is_missing.then_some(start), "a value with no key");
                self.check_tabs(start, is_in_flow);
                self.read_to = self.read_to.max(span.end as usize);
                let tag = tag.as_ref().map(|tag| tag.core_suffix());
                if let Some(what) = self.odd_scalar(value, *style, tag, span, is_in_flow) {
                    self.note(Some(start), what);
                }
            }
            Event::DocumentStart { .. } => {
                let before = self.text.get(self.read_to..start).unwrap_or_default();
                let is_marked = self.text.get(start..).is_some_and(|rest| rest.starts_with("---"));
                let has_directive = before.lines().any(|line| line.starts_with('%'));
                let follows_end = self.read_to > 0 && !is_marked;
                self.note(has_directive.then_some(start), "a YAML directive");
                self.note(follows_end.then_some(start), "a document after `...`");
            }
            // The search for anchors misses one that no space precedes, as in `{"a":&b.c d}`.
            Event::Alias { .. } => {
                let name = self.text.get(span.bytes()).unwrap_or_default();
                self.note(is_odd_name(name).then_some(start), "this anchor's name");
            }
            Event::StreamEnd { .. } => self.check_tabs(self.text.len(), false),
            _ => {}
        }
    }

    /// Checks the anchors' names since the last scalar, because events do not hold them.
    fn check_anchors(&mut self, end: usize) {
        let gap = self.text.get(self.read_to..end).unwrap_or_default();
        let mut words = gap.lines().flat_map(|line| {
            line.split([' ', '\t', ',', '[', ']', '{', '}'])
                .take_while(|word| !word.starts_with('#'))
        });
        let is_odd = words.any(|word| word.starts_with('&') && is_odd_name(word));
        self.note(is_odd.then_some(end), "this anchor's name");
    }

    fn check_tabs(&mut self, end: usize, is_in_flow: bool) {
        let Some(gap) = self.text.get(self.read_to..end).filter(|_| self.has_tabs && !is_in_flow)
        else {
            return;
        };
        let mut starts = gap.match_indices('\n').map(|(at, _)| at + 1);
        let line = starts.find(|&at| gap[at..].trim_start_matches([' ', '-']).starts_with('\t'));
        self.note(line.map(|at| self.read_to + at), "a tab at the start of a line");
    }

    fn odd_scalar(
        &self,
        text: &str,
        style: ScalarStyle,
        tag: Option<Option<&str>>,
        span: Span,
        is_in_flow: bool,
    ) -> Option<&'static str> {
        let is_usual_tag = match tag {
            None => true,
            Some(Some("str")) => {
                Kind::of(text) != Kind::String || !text.starts_with(|c: char| c.is_ascii_digit())
            }
            Some(Some("null")) => Kind::of(text) == Kind::Null,
            Some(_) => text == "<<",
        };
        match style {
            _ if !is_usual_tag => Some("this YAML tag"),
            ScalarStyle::Plain { .. } if is_in_flow => {
                let after = self.text.as_bytes().get(span.end as usize..span.end as usize + 2);
                let is_odd = text.contains('?')
                    || text.starts_with(':')
                    || matches!(after, Some([b':', b',' | b']' | b'}']));
                is_odd.then_some("a `?`, or a first or last `:`, between brackets without quotes")
            }
            ScalarStyle::DoubleQuoted { .. } => {
                let written = self.text.get(span.bytes()).filter(|text| text.contains('\\'))?;
                written.split("\\\\").any(has_odd_escape).then_some("an escape in this string")
            }
            ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. } => text
                .trim_start_matches('\n')
                .starts_with('\t')
                .then_some("a block that starts with a tab"),
            _ => None,
        }
    }
}

fn has_odd_escape(text: &str) -> bool {
    ["\\/", "\\ud8", "\\uD8", "\\N", "\\u0085"].iter().any(|escape| text.contains(escape))
}

/// Whether kustomize refuses an anchor's name, which is given with its `&` or `*`.
fn is_odd_name(name: &str) -> bool {
    name.chars().skip(1).any(|c| !c.is_ascii_alphanumeric() && !"-_".contains(c))
}
