//! Edits to files as a unified diff.

use anstyle::{AnsiColor, Style};
use similar::TextDiff;

use crate::stack::generated;
use crate::tree::{Edits, Tree};

pub fn of(tree: &dyn Tree, edits: &Edits) -> String {
    let mut text = String::new();
    for (path, new) in edits {
        let old = tree.bytes(path).ok();
        let name = |side, content: &Option<_>| match content {
            Some(_) => format!("{side}/{path}"),
            None => "/dev/null".to_owned(),
        };
        let bold = Style::new().bold();
        text += &format!("{bold}--- {}\n+++ {}{bold:#}\n", name("a", &old), name("b", new));
        if old.iter().chain(new).any(|content| generated::may_hold_secret(content)) {
            text += "(not shown: it may hold a secret)\n";
            continue;
        }
        let lines = |content: &Option<Vec<u8>>| {
            String::from_utf8_lossy(content.as_deref().unwrap_or_default()).replace("\r\n", "\n")
        };
        let (old, new) = (lines(&old), lines(new));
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
