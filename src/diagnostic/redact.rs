//! Keeps secrets out of messages.

const HIDDEN: &str = "<hidden>";

/// Removes `user:password@` from every URL in `text`. An SSH user name is no secret and stays.
pub fn without_credentials(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        clean.push_str(before);
        clean.push_str("://");
        let authority = after
            .split(|c: char| c.is_whitespace() || "/`\"".contains(c))
            .next()
            .unwrap_or_default();
        rest = match authority.rfind('@') {
            Some(at) if !before.ends_with("ssh") || authority[..at].contains(':') => {
                &after[at + 1..]
            }
            _ => after,
        };
    }
    clean + rest
}

/// Returns `line` without its value, if `file` could make that value a secret. This works on text
/// because the file may be the one that does not parse.
pub fn source_line(line: &str, file: &str) -> String {
    let holds_secret = file.lines().any(|line| {
        let bare: String = line.chars().filter(|c| !" \"'".contains(*c)).collect();
        bare.contains("kind:Secret") || bare.contains("stringData")
    });
    let generates_secret =
        ["secretGenerator", "SecretGenerator"].iter().any(|key| file.contains(key));
    let line = match line.split_once("literals: [") {
        Some((before, _)) if generates_secret => &format!("{before}literals: {HIDDEN}"),
        _ => line,
    };
    let shown = match (line.split_once('='), line.split_once(':')) {
        (Some((key, _)), _) if generates_secret && !line.contains("ref=") => {
            format!("{key}={HIDDEN}")
        }
        _ if !holds_secret || is_structural(line) => line.to_owned(),
        (_, Some((key, value))) if value.starts_with(' ') => format!("{key}: {HIDDEN}"),
        _ => format!("{}{HIDDEN}", &line[..line.len() - line.trim_start().len()]),
    };
    without_credentials(&shown)
}

/// Whether the line is a path, a bare key, or part of an object's identity.
fn is_structural(line: &str) -> bool {
    let line = line.trim().trim_start_matches("- ");
    let key = line.split_once(": ").map(|(key, _)| key);
    line.starts_with("../")
        || line.ends_with(':')
        || matches!(key, Some("apiVersion" | "kind" | "name" | "namespace" | "path"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_lose_their_credentials() {
        let text = "from https://bot:p@ss@host/a@b and https://token@host, not ssh://git@host/r";
        assert_eq!(
            without_credentials(text),
            "from https://host/a@b and https://host, not ssh://git@host/r"
        );
    }

    #[test]
    fn values_are_hidden_only_where_they_can_be_secret() {
        assert_eq!(source_line("  key: hunter2", "kind: Secret"), "  key: <hidden>");
        assert_eq!(source_line("    hunter2", "kind: 'Secret'"), "    <hidden>");
        assert_eq!(source_line("  - key=hunter2", "secretGenerator:"), "  - key=<hidden>");
        assert_eq!(source_line("  name: db", "kind: Secret"), "  name: db");
        assert_eq!(source_line("  key: value", "kind: ConfigMap"), "  key: value");
    }
}
