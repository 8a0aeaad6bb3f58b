//! Edits to files as a unified diff.

use anstyle::{AnsiColor, Style};
use similar::{ChangeTag, TextDiff};

use super::print::BOLD;
use crate::diagnostic::redact::redact_text;
use crate::stack::generated;
use crate::tree::{Edits, Tree};

/// Writes the diff of each edit against `tree`, without the lines of a file that may hold a secret.
pub fn of(tree: &dyn Tree, edits: &Edits) -> String {
    let mut text = String::new();
    for (path, new) in edits {
        let old = tree.bytes(path).ok();
        let from = if old.is_some() { &format!("a/{path}") } else { "/dev/null" };
        let to = if new.is_some() { &format!("b/{path}") } else { "/dev/null" };
        text += &format!("{BOLD}--- {from}\n+++ {to}{BOLD:#}\n");
        if old.iter().chain(new).any(|content| generated::may_hold_secret(content)) {
            text += "(not shown: it may hold a secret)\n";
            continue;
        }
        let sides = [&old, new].map(|side| str::from_utf8(side.as_deref().unwrap_or_default()));
        let [Ok(old), Ok(new)] = sides else {
            text += "(not shown: it is not UTF-8 text)\n";
            continue;
        };
        // A checkout with CRLF line ends would otherwise differ in every line.
        let [old, new] = [old, new].map(|side| side.replace("\r\n", "\n"));
        text += &hunks(&old, &new);
    }
    text
}

/// Compares the real lines and shows the redacted ones, so that a changed secret is still a change.
fn hunks(old: &str, new: &str) -> String {
    let shown = [old, new].map(redact_text);
    let [old_lines, new_lines] = shown.each_ref().map(|side| Vec::from_iter(side.lines()));
    let [old, new] = [old, new].map(|side| Vec::from_iter(side.split_inclusive('\n')));
    let mut text = String::new();
    for hunk in TextDiff::from_slices(&old, &new).unified_diff().iter_hunks() {
        let cyan = AnsiColor::Cyan.on_default();
        text += &format!("{cyan}{}{cyan:#}\n", hunk.header());
        for change in hunk.iter_changes() {
            let (sign, style) = match change.tag() {
                ChangeTag::Insert => ('+', AnsiColor::Green.on_default()),
                ChangeTag::Delete => ('-', AnsiColor::Red.on_default()),
                ChangeTag::Equal => (' ', Style::new()),
            };
            let line = change.new_index().and_then(|at| new_lines.get(at));
            let line = line.or_else(|| old_lines.get(change.old_index()?)).unwrap_or(&"");
            text += &format!("{style}{sign}{line}{style:#}\n");
            if !change.value().ends_with('\n') {
                text += "\\ No newline at end of file\n";
            }
        }
    }
    text
}
