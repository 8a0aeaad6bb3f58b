//! Edits to files as a unified diff.

use anstyle::{AnsiColor, Style};
use similar::TextDiff;

use super::print::BOLD;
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
        for line in TextDiff::from_lines(&old, &new).unified_diff().to_string().lines() {
            let style = match line.as_bytes().first() {
                Some(b'+') => AnsiColor::Green.on_default(),
                Some(b'-') => AnsiColor::Red.on_default(),
                Some(b'@') => AnsiColor::Cyan.on_default(),
                _ => Style::new(),
            };
            text += &format!("{style}{line}{style:#}\n");
        }
    }
    text
}
