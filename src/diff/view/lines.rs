//! A unit's changes as lines with a sign in the margin, for a terminal or a `diff` code block.

use indexmap::IndexMap;
use serde_json::json;
use similar::{ChangeTag, TextDiff};

use crate::diagnostic::count;
use crate::diff::charts::ChartChange;
use crate::diff::fields::FieldChange;
use crate::diff::report::{ObjectDiff, Status, UnitDiff};
use crate::markdown::printable;
use crate::yaml::{self, Node, Scalar, Sorted, Value};

const CONTEXT_LINES: usize = 2;
const MAX_NAMED_USERS: usize = 3;
const MAX_INLINE_WIDTH: usize = 110;

/// How much of each change a report shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only which objects change.
    Names,
    /// Long values are cut, schemas are summed up, and a shared label change is shown once.
    Brief,
    Full,
}

impl Detail {
    fn limit(self, when_brief: usize) -> usize {
        if self == Self::Full { usize::MAX } else { when_brief }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Object(Status),
    Before,
    After,
    Context,
}

pub struct Line {
    pub role: Role,
    /// With the sign and the indent.
    pub text: String,
    /// Whether it is the first line of a field's change.
    pub starts_field: bool,
}

impl Line {
    fn new(role: Role, text: &str) -> Self {
        let margin = match role {
            Role::Object(Status::Added) => "+ ",
            Role::Object(Status::Removed) => "- ",
            Role::Object(Status::Changed) => "~ ",
            Role::Before => "-     ",
            Role::After => "+     ",
            Role::Context => "      ",
        };
        let text = format!("{margin}{}", printable(text)).trim_end().to_owned();
        Self { role, text, starts_field: false }
    }

    /// Returns the text without the margin.
    pub fn content(&self) -> &str {
        let margin = if matches!(self.role, Role::Object(_)) { 2 } else { 6 };
        self.text.get(margin..).unwrap_or_default()
    }
}

/// Lists a unit's changed objects, each with its changed fields.
pub fn of_unit(unit: &UnitDiff, detail: Detail) -> Vec<Line> {
    let shared = if detail == Detail::Full { IndexMap::new() } else { shared_labels(unit) };
    let mut lines = Vec::new();
    for ChartChange { name, before, after } in &unit.charts {
        let title = format!("chart {name} {before} → {after}  (its version labels are not listed)");
        lines.push(Line::new(Role::Object(Status::Changed), &title));
    }
    for object in &unit.objects {
        let mut own = Vec::from_iter(&object.fields);
        if label_changes(object).next().is_some() {
            own.retain(|field| !shared.contains_key(&label_key(field)));
        }
        let mut remarks = remarks(object, detail);
        if own.is_empty() && remarks.is_empty() {
            continue;
        }
        remarks.extend(object.chart.iter().map(|chart| format!("chart {chart}")));
        let title =
            if remarks.is_empty() { String::new() } else { format!("  ({})", remarks.join("; ")) };
        lines.push(Line::new(Role::Object(object.status), &format!("{}{title}", object.id)));
        if detail != Detail::Names {
            let (schema, other): (Vec<_>, Vec<_>) = own
                .into_iter()
                .partition(|field| detail == Detail::Brief && field.path.in_schema().is_some());
            let fields = other.into_iter().flat_map(|field| of_field(field, detail));
            lines.extend(truncate(fields.collect(), detail.limit(40)));
            lines.extend(of_schema(schema));
        }
        if let Some(content) = object.content.as_ref().filter(|_| detail == Detail::Full) {
            lines.extend(written(content).lines().map(|line| Line::new(Role::After, line)));
        }
    }
    let mut previous = None;
    for (field, objects) in shared.into_values() {
        if previous.replace(objects.clone()).is_none_or(|previous| previous != objects) {
            let title = format!("labels of {}", count(objects.len(), "object"));
            lines.push(Line::new(Role::Object(Status::Changed), &title));
        }
        lines.extend(of_field(field, detail));
    }
    lines
}

/// Names the changed fields of a CRD's schema and only counts the descriptions, which are many.
fn of_schema(mut fields: Vec<&FieldChange>) -> Vec<Line> {
    let (mut lines, mut descriptions) = (Vec::new(), 0);
    // What users can no longer write comes first, what is new last, and the deepest last of each.
    fields.sort_by_cached_key(|field| {
        (field.after.is_some(), field.before.is_none(), field.path.to_string().len())
    });
    for FieldChange { path, before, after } in fields {
        let Some((version, short)) = path.in_schema() else { continue };
        let is_text = before.iter().chain(after).all(|node| node.text().is_some());
        if is_text && path.last_key() == Some("description") {
            descriptions += 1;
            continue;
        }
        for (role, node) in [(Role::Before, before), (Role::After, after)] {
            let Some(node) = node else { continue };
            let value = inline(node).map(|text| format!(": {}", clip(&text, "", Detail::Brief)));
            let text = format!("schema {version}: {short}{}", value.unwrap_or_default());
            lines.push(Line::new(role, &text));
        }
    }

    let mut lines = truncate(lines, 8);
    if descriptions > 0 {
        let text = format!("schema: {} changed", count(descriptions, "description"));
        lines.push(Line::new(Role::Context, &text));
    }
    lines
}

/// Returns the label changes that may be folded. A Namespace's may not: they switch on policies.
fn label_changes(object: &ObjectDiff) -> impl Iterator<Item = &FieldChange> {
    let fields = object.fields.iter().filter(|field| field.path.is_within("metadata.labels"));
    fields.filter(|_| object.id.kind != "Namespace")
}

/// Label changes by their [`label_key`], each with the positions of the objects that have it.
type SharedLabels<'a> = IndexMap<String, (&'a FieldChange, Vec<usize>)>;

/// Finds the label changes that several objects have.
fn shared_labels(unit: &UnitDiff) -> SharedLabels<'_> {
    let mut shared = SharedLabels::new();
    for (at, object) in unit.objects.iter().enumerate() {
        for field in label_changes(object) {
            shared.entry(label_key(field)).or_insert((field, Vec::new())).1.push(at);
        }
    }
    shared.retain(|_, (_, objects)| objects.len() > 1);
    shared.sort_by(|_, a, _, b| b.1.len().cmp(&a.1.len()).then_with(|| a.1.cmp(&b.1)));
    shared
}

fn label_key(FieldChange { path, before, after }: &FieldChange) -> String {
    format!("{path} {}", json!([before, after]))
}

fn remarks(object: &ObjectDiff, detail: Detail) -> Vec<String> {
    let mut remarks = Vec::new();
    match object.status {
        Status::Changed => {}
        Status::Removed if object.orphaned => remarks.push("removed, left in the cluster".into()),
        status => remarks.push(status.word().to_owned()),
    }
    remarks.extend(object.moved_from.iter().map(|unit| format!("moved here from {unit}")));
    if let Some(rehash) = &object.rehash {
        let named = rehash.users.iter().take(detail.limit(MAX_NAMED_USERS));
        let mut users: Vec<String> = named.map(|id| format!("{}/{}", id.kind, id.name)).collect();
        if users.len() < rehash.users.len() {
            users.push(format!("{} more", rehash.users.len() - users.len()));
        }
        let follow = if users.is_empty() { "" } else { ", which updates " };
        remarks.push(format!("new hash{follow}{}", users.join(", ")));
    }
    remarks
}

/// Shows a field's old and new value, on one line each or as hunks.
pub fn of_field(field: &FieldChange, detail: Detail) -> Vec<Line> {
    let FieldChange { path, before, after } = field;
    let mut lines = Vec::new();
    let [old, new] = [before, after].map(|node| node.as_ref().and_then(inline));
    if old.is_some() == before.is_some() && new.is_some() == after.is_some() {
        let alike = if old == new { "  (changed)" } else { "" };
        for (role, text, other, remark) in
            [(Role::Before, &old, &new, ""), (Role::After, &new, &old, alike)]
        {
            let Some(text) = text else { continue };
            let text = clip(text, other.as_deref().unwrap_or_default(), detail);
            let line = Line::new(role, &format!("{path}: {text}{remark}"));
            lines.push(Line { starts_field: lines.is_empty(), ..line });
        }
        return lines;
    }
    let [old, new] = [before, after].map(|node| node.as_ref().map(written).unwrap_or_default());
    let role = match Status::between(before.as_ref(), after.as_ref()) {
        Status::Added => Role::After,
        Status::Removed => Role::Before,
        Status::Changed => Role::Context,
    };
    let alike = if old == new { "  (a hidden value changed)" } else { "" };
    lines.push(Line { starts_field: true, ..Line::new(role, &format!("{path}:{alike}")) });
    lines.extend(truncate(hunks(&old, &new, detail), detail.limit(20)));
    lines
}

fn hunks(old: &str, new: &str, detail: Detail) -> Vec<Line> {
    let diff = TextDiff::from_lines(old, new);
    let mut lines = Vec::new();
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        if !lines.is_empty() {
            lines.push(Line::new(Role::Context, "  …"));
        }
        for change in hunk.iter().flat_map(|edit| diff.iter_changes(edit)) {
            let role = match change.tag() {
                ChangeTag::Equal => Role::Context,
                ChangeTag::Delete => Role::Before,
                ChangeTag::Insert => Role::After,
            };
            let text = clip(change.value().trim_end_matches('\n'), "", detail);
            lines.push(Line::new(role, &format!("  {text}")));
        }
    }
    lines
}

/// Writes text as it is, and anything else as YAML.
fn written(node: &Node) -> String {
    match node.text() {
        Some(text) => text.to_owned(),
        None => yaml::to_string(&Sorted(node)).unwrap_or_default(),
    }
}

/// Writes the node on one line, if it is one line of text or a small collection.
fn inline(node: &Node) -> Option<String> {
    let collection = match &node.value {
        Value::Scalar(scalar) => return inline_scalar(scalar),
        Value::List(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Option<Vec<_>>>()?.join(", "))
        }
        Value::Map(_) => {
            let mut entries: Vec<_> = node.entries().collect();
            entries.sort_unstable_by_key(|entry| entry.0);
            let parts =
                entries.iter().map(|(key, value)| Some(format!("{key}: {}", inline(value)?)));
            format!("{{{}}}", parts.collect::<Option<Vec<_>>>()?.join(", "))
        }
    };
    (collection.len() <= MAX_INLINE_WIDTH).then_some(collection)
}

/// Writes a scalar of one line, in quotes only where the bare text would mislead, as `"1"` does.
fn inline_scalar(scalar: &Scalar) -> Option<String> {
    match &scalar.text {
        text if text.trim_end().contains('\n') => None,
        text if text.trim() == *text && *scalar == Scalar::plain(text.clone()) => {
            Some(text.to_string())
        }
        _ => serde_json::to_string(scalar).ok(),
    }
}

/// Shortens a long line, keeping the place where it first differs from `other`.
fn clip(text: &str, other: &str, detail: Detail) -> String {
    const LEAD: usize = 40;
    let (width, length) = (detail.limit(160), text.chars().count());
    if length <= width {
        return text.to_owned();
    }
    let same = text.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    let skipped = if same + LEAD < width { 0 } else { same - LEAD };
    let kept: String = text.chars().skip(skipped).take(width).collect();
    let start = if skipped > 0 { "…" } else { "" };
    let end = if skipped + width < length { "…" } else { "" };
    format!("{start}{kept}{end}")
}

fn truncate(mut lines: Vec<Line>, max: usize) -> Vec<Line> {
    let extra = lines.len().saturating_sub(max);
    if extra > 1 {
        lines.truncate(max);
        lines.push(Line::new(Role::Context, &format!("… {extra} more lines")));
    }
    lines
}
