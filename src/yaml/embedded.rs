//! YAML that is written as the text of a scalar, as an inline patch is.

use super::{Node, Span, Style};

/// Leads from a `span` of `inner`, which the scalar `holder` of the file `outer` holds, to that file.
/// Returns the whole scalar's span unless it is a `|` block, whose lines are kept as they are.
pub fn span_within(outer: &str, holder: &Node, inner: &str, span: Span) -> Span {
    let scalar = holder.as_scalar();
    let is_literal = scalar.is_some_and(|text| text.style == Style::Block && !text.marks.is_folded);
    let (before, rest) = inner.split_at_checked(span.start as usize).unwrap_or_default();
    let wanted = rest.lines().next().unwrap_or_default();
    if is_literal
        && !wanted.is_empty()
        && let Some(block) = outer.get(holder.span.bytes())
        && let Some((at, _)) = block.match_indices(wanted).nth(before.matches(wanted).count())
    {
        let start = holder.span.start + at as u32;
        return Span { start, end: start + wanted.len() as u32 };
    }
    holder.span
}
