//! The report for a pull request. What matters most comes first and is the last to be cut.

use super::lines::{self, Detail, Line};
use super::{Shared, outcome, short_version, unit_outcome};
use crate::diagnostic::{Diagnostic, Severity, count};
use crate::diff::report::{Report, UnitDiff};
use crate::markdown::{code, fence, header, html_code, prose, row};

/// Up to this many lines, a report shows its units unfolded.
const MAX_UNFOLDED_LINES: usize = 60;
/// A list with more items is folded.
const MAX_UNFOLDED_ITEMS: usize = 10;
/// Kept free for the last heading, and a line that says what was left out.
const NOTE_ROOM: usize = 200;

/// Writes the report, with no title, in at most `limit` bytes, or 200 if that is more.
pub fn markdown(report: &Report, detail: Detail, limit: usize) -> String {
    if report.affected().next().is_none() {
        return "No environment changes.\n".to_owned();
    }
    let mut page = Page { text: String::new(), limit };
    let title = if report.is_broken() { "❌ Builds" } else { "Not fully compared" };
    page.list(title, "", report.shared_problems().iter().map(problem), Rank::Urgent);
    page.list("⚠️ Dangers", "", dangers(report), Rank::Urgent);
    let environments =
        report.environments.iter().map(|diff| row([code(&diff.name), outcome(diff)]));
    page.list("Environments", &header(&["Environment", "Change"]), environments, Rank::Ordinary);
    let settings = report.shared_settings().into_iter().map(|settings| {
        let lines = settings.item.iter().flat_map(|field| lines::of_field(field, detail));
        format!("{}:\n\n{}", places(&settings), block(lines))
    });
    page.list("Settings", "", settings, Rank::Ordinary);
    let units = report.shared_units();
    let head = header(&["Image", "From", "To", "Unit"]);
    page.list("Images", &head, units.iter().flat_map(images), Rank::Ordinary);
    let edges = report.shared_edges().into_iter().map(|edge| {
        let change = prose(&edge.item.to_string());
        format!("- {change} in {} ({})\n", places(&edge), prose(&edge.item.cause()))
    });
    page.list("Order", "", edges, Rank::Ordinary);
    page.units(&units, detail);
    page.text
}

#[derive(Clone, Copy, PartialEq)]
enum Rank {
    /// Gets more room, and is never folded.
    Urgent,
    Ordinary,
}

struct Page {
    text: String,
    limit: usize,
}

impl Page {
    fn room(&self) -> usize {
        self.limit.saturating_sub(self.text.len() + NOTE_ROOM)
    }

    /// Adds the items that fit in the list's share of the remaining room, and counts the others.
    fn list(
        &mut self,
        title: &str,
        head: &str,
        items: impl IntoIterator<Item = String>,
        rank: Rank,
    ) {
        let share = self.room() / if rank == Rank::Urgent { 2 } else { 4 };
        let (mut kept, mut total, mut left_out) = (head.to_owned(), 0, 0);
        for item in items {
            total += 1;
            if kept.len() + item.len() <= share {
                kept += &item;
            } else {
                left_out += 1;
            }
        }
        if left_out > 0 {
            kept += &format!("\n… and {left_out} more.\n");
        }
        if rank == Rank::Ordinary && total > MAX_UNFOLDED_ITEMS {
            kept = format!("<details><summary>{total} in all</summary>\n\n{kept}\n</details>\n");
        }
        let list = format!("#### {title}\n\n{kept}\n");
        if total > 0 && list.len() <= self.room() {
            self.text += &list;
        }
    }

    /// Names as many units as fit, then gives more detail to the smallest first, so that one huge
    /// unit costs the others nothing.
    fn units(&mut self, units: &[Shared<UnitDiff>], detail: Detail) {
        let wanted: Vec<_> = units.iter().map(|unit| lines::of_unit(unit.item, detail)).collect();
        let is_open = wanted.iter().map(Vec::len).sum::<usize>() <= MAX_UNFOLDED_LINES;
        let mut forms = Vec::new();
        for (unit, wanted) in units.iter().zip(wanted) {
            let names = lines::of_unit(unit.item, Detail::Names);
            forms.push([Vec::new(), names, wanted].map(|lines| section(unit, lines, is_open)));
        }
        let mut chosen = vec![""; forms.len()];
        let mut room = self.room();
        for level in 0..3 {
            let mut upgrades: Vec<_> =
                forms.iter().map(|unit| &unit[level]).zip(&mut chosen).collect();
            upgrades.sort_by_key(|(form, _)| form.len());
            for (form, current) in upgrades {
                if let Some(left) = (room + current.len()).checked_sub(form.len()) {
                    (room, *current) = (left, form);
                }
            }
        }
        let cut = forms.iter().zip(&chosen).filter(|([.., wanted], form)| wanted != *form).count();
        if !units.is_empty() {
            self.text += &format!("#### Units\n\n{}", chosen.concat());
        }
        if cut > 0 {
            let units = count(cut, "unit");
            self.text += &format!(
                "{units} shortened or left out to fit. `stackbridge diff --full` prints everything.\n"
            );
        }
    }
}

fn places<T: ?Sized>(shared: &Shared<T>) -> String {
    shared.environments.iter().map(|name| code(name)).collect::<Vec<_>>().join(", ")
}

fn problem(problem: &Shared<Diagnostic>) -> String {
    let Shared { item, .. } = problem;
    let level = if item.severity == Severity::Error { "Error" } else { "Warning" };
    let at = item.location.iter().map(|at| format!(" at {}", code(&at.to_string())));
    let at: String = at.collect();
    let mut text = format!("- **{level}** in {}{at}: {}\n", places(problem), prose(&item.message));
    text.extend(item.notes.iter().map(|note| format!("  - Note: {}\n", prose(note))));
    text.extend(item.fix.iter().map(|fix| format!("  - Fix: {}\n", prose(fix))));
    text
}

/// Lists the dangers. The last of those that have the same fix carries it.
fn dangers(report: &Report) -> Vec<String> {
    let mut items = Vec::new();
    for same in
        report.shared_dangers().chunk_by(|a, b| a.item.diagnostic.fix == b.item.diagnostic.fix)
    {
        for danger in same {
            let message = prose(&danger.item.diagnostic.message);
            items.push(format!(
                "- {message} ({} in {})\n",
                code(&danger.item.unit),
                places(danger)
            ));
        }
        let fix = same.first().and_then(|danger| danger.item.diagnostic.fix.as_ref());
        if let Some((last, fix)) = items.last_mut().zip(fix) {
            *last += &format!("  - Fix: {}\n", prose(fix));
        }
    }
    items
}

fn images<'a>(unit: &'a Shared<UnitDiff>) -> impl Iterator<Item = String> + 'a {
    unit.item.images.iter().map(move |image| {
        let (name, before, after) = image.parts();
        let [from, to] =
            [before, after].map(|side| side.map_or(String::new(), |tag| code(&short_version(tag))));
        row([code(name), from, to, format!("{} in {}", code(&unit.item.name), places(unit))])
    })
}

fn block(lines: impl IntoIterator<Item = Line>) -> String {
    fence("diff", &lines.into_iter().map(|line| line.text + "\n").collect::<String>())
}

fn section(unit: &Shared<UnitDiff>, lines: Vec<Line>, is_open: bool) -> String {
    let places: Vec<String> = unit.environments.iter().map(|name| html_code(name)).collect();
    let (name, outcome) = (html_code(&unit.item.name), unit_outcome(unit.item));
    let title = format!("<b>{name}</b> in {} ({outcome})", places.join(", "));
    if lines.is_empty() {
        return format!("<p>{title}</p>\n\n");
    }
    let open = if is_open { " open" } else { "" };
    format!("<details{open}><summary>{title}</summary>\n\n{}\n</details>\n\n", block(lines))
}
