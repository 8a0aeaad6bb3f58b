//! GitHub-flavoured Markdown in which users' text stays text: no markup, link or mention.

/// The most characters that GitHub takes in a comment or a pull request's body. GitLab takes a
/// million.
pub const COMMENT_LIMIT: usize = 65_536;

/// Escapes `text` into one line that cannot move a terminal's cursor or reorder what stands around
/// it.
pub fn printable(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\t') {
            clean.extend(c.escape_default());
        } else {
            clean.push(c);
        }
    }
    clean
}

/// Formats a code span. In a table, pass it through [`row`].
pub fn code(text: &str) -> String {
    let text = printable(text);
    let ticks = "`".repeat(longest_tick_run(&text) + 1);
    let pad = if text.is_empty() || ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Formats a code span for places where only HTML counts, such as `<summary>`.
pub fn html_code(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<code>{text}</code>")
}

/// Formats one of our messages: what it quotes in backticks becomes code, and the rest plain text.
pub fn prose(message: &str) -> String {
    let mut markdown = String::new();
    let mut rest = message;
    while let Some((plain, (quoted, after))) =
        rest.split_once('`').and_then(|(plain, after)| Some((plain, after.split_once('`')?)))
    {
        // Two spans that touch would read as one longer run of backticks.
        let gap = if plain.is_empty() && !markdown.is_empty() { " " } else { "" };
        markdown.extend([gap, &escape(plain), &code(quoted)]);
        rest = after;
    }
    markdown + &escape(rest)
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        match c {
            // GitHub finds mentions and references after it has undone backslashes.
            '@' | '#' => escaped.extend(["\\", c.encode_utf8(&mut [0; 4]), "&#8203;"]),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '~' | '$' | ':' | '!' => {
                escaped.extend(['\\', c]);
            }
            _ => escaped.push(c),
        }
    }
    escaped.replace("www.", "www\\.")
}

/// Puts a space of no width before each `/` that starts a line, which GitLab would run as a command
/// with the token's rights. Code blocks get it too: its versions differ on where one ends.
pub fn without_quick_actions(markdown: &str) -> String {
    let (mut harmless, mut starts_line) = (String::with_capacity(markdown.len()), true);
    for c in markdown.chars() {
        if c == '/' && starts_line {
            harmless.push('\u{200b}');
        }
        harmless.push(c);
        let is_blank = c.is_whitespace() || c.is_control() || c == '\u{feff}';
        starts_line = matches!(c, '\n' | '\r') || (starts_line && is_blank);
    }
    harmless
}

/// Formats a table's row, with its line end, from cells that are already Markdown.
pub fn row(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let cells = cells.into_iter().map(|cell| format!(" {} |", cell.as_ref().replace('|', "\\|")));
    format!("|{}\n", cells.collect::<String>())
}

/// Formats a table's two first lines.
pub fn header(titles: &[&str]) -> String {
    row(titles) + &row(titles.iter().map(|_| "---"))
}

/// Formats a code block, with its line end, that nothing in `text` can close.
pub fn fence(language: &str, text: &str) -> String {
    let ticks = "`".repeat(longest_tick_run(text).max(2) + 1);
    format!("{ticks}{language}\n{}\n{ticks}\n", text.trim_end_matches('\n'))
}

fn longest_tick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_leaves_a_span_a_cell_or_a_block() {
        assert_eq!(code("a`` @b\n# c"), "``` a`` @b\\n# c ```");
        assert_eq!(html_code("</summary>&"), "<code>&lt;/summary&gt;&amp;</code>");
        assert_eq!(row([code("a|b")]), "| `a\\|b` |\n");
        assert_eq!(fence("diff", "````\n"), "`````diff\n````\n`````\n");
    }

    #[test]
    fn prose_has_code_and_no_other_markup() {
        assert_eq!(prose("`a_b` <i> @c ` [d]"), "`a_b` \\<i\\> \\@&#8203;c \\` \\[d\\]");
        assert_eq!(prose("`a``<b>`"), "`a` `<b>`");
    }

    #[test]
    fn no_line_is_a_quick_action() {
        let harmless = without_quick_actions("/merge\na /b\r\n\r/close\n```\n  /label x");
        assert_eq!(
            harmless.replace('\u{200b}', "_"),
            "_/merge\na /b\r\n\r_/close\n```\n  _/label x"
        );
        assert_eq!(without_quick_actions(&harmless), harmless);
    }

    #[test]
    fn terminal_escapes_are_spelled_out() {
        assert_eq!(printable("\u{1b}[2J\r\u{202e}é"), "\\u{1b}[2J\\r\\u{202e}é");
    }
}
