//! Secrets in URLs.

use super::HIDDEN;
use super::names::{is_secret_name, is_secret_value};

/// Schemes whose URLs can hold both a port and a later `@`, as in `oci://host:5000/a@sha256:..`.
const PATH_SCHEMES: [&str; 6] = ["http", "https", "oci", "ssh", "git", "docker"];
/// Parameters that say what to fetch or how to connect.
const PLAIN_PARAMETERS: [&str; 9] =
    ["ref", "version", "timeout", "path", "branch", "tag", "sslmode", "charset", "region"];
/// A shorter value, such as `true` or `disable`, is a setting unless its name says otherwise.
const MIN_TOKEN_LEN: usize = 8;
/// What follows each of these in a URL is all that it takes to post.
const WEBHOOKS: [&str; 4] =
    ["hooks.slack.com/services/", "/api/webhooks/", "/webhookb2/", "api.telegram.org/bot"];

/// Removes `user:password@` from every URL in `text`. An SSH user name is no secret and stays.
pub fn without_credentials(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        clean.extend([before, "://"]);
        rest = &after[credentials_len(before, first_word(after))..];
    }
    clean + rest
}

/// Returns `text` as it may be shown: its URLs lose their credentials, and whatever in their
/// queries may be a token. The result is for reading, not for fetching.
pub fn redact_urls(text: &str) -> String {
    // A URL that was taken for a path has lost one of its slashes.
    let text = text.replace("https://", "https:/").replace("https:/", "https://");
    let text = without_credentials(&text);
    let mut clean = String::with_capacity(text.len());
    let mut rest = text.as_str();
    while let Some((before, after)) = rest.split_once("://") {
        let url = first_word(after).trim_end_matches(['\'', ')', ']', '}', ',', ':']);
        clean.extend([before, "://", &without_tokens(url)]);
        rest = &after[url.len()..];
    }
    clean + rest
}

/// Returns `text` up to a space or a closing quote. A quote that a letter follows closes nothing.
fn first_word(text: &str) -> &str {
    let mut ends = text.match_indices(|c: char| c.is_whitespace() || "`\"".contains(c));
    let end =
        ends.find(|(at, end)| *end != "\"" || !text[at + 1..].starts_with(char::is_alphanumeric));
    &text[..end.map_or(text.len(), |(at, _)| at)]
}

/// Measures the `user:password@` that `url` starts with. `before` ends in the scheme.
fn credentials_len(before: &str, url: &str) -> usize {
    let url = url.split("://").next().unwrap_or(url);
    let authority = url.split('/').next().unwrap_or(url);
    let has_paths = PATH_SCHEMES.iter().any(|scheme| before.ends_with(scheme));
    // A password is often pasted unescaped, and a `/` in it then seems to end the host.
    let is_cut_short = authority.split_once(':').is_some_and(|(user, rest)| {
        let is_port = rest.bytes().all(|byte| byte.is_ascii_digit()) || rest.starts_with("${");
        let is_address = user.starts_with('[') || (is_port && url.contains('?'));
        !is_address && !(has_paths && (is_port || authority.contains('@')))
    });
    match if is_cut_short { url.rfind('@') } else { authority.rfind('@') } {
        Some(at) if !before.ends_with("ssh") || url[..at].contains(':') => at + 1,
        _ => 0,
    }
}

/// Hides the tokens in a URL that has lost its scheme.
fn without_tokens(url: &str) -> String {
    if let Some(end) = WEBHOOKS.iter().find_map(|hook| Some(url.find(hook)? + hook.len())) {
        return format!("{}{HIDDEN}", &url[..end]);
    }
    let (address, query) = url.split_at(url.find(['?', ';']).map_or(url.len(), |at| at + 1));
    let mut clean = address.to_owned();
    for part in query.split_inclusive(['&', ';']) {
        let parameter = part.trim_end_matches(['&', ';']);
        let (name, value) = parameter.split_at(parameter.find('=').map_or(0, |at| at + 1));
        let shown = if is_token(name.trim_end_matches('='), value) { HIDDEN } else { value };
        clean.extend([name, shown, &part[parameter.len()..]]);
    }
    clean
}

fn is_token(name: &str, value: &str) -> bool {
    let is_plain = PLAIN_PARAMETERS.contains(&name) && !value.contains('?');
    !is_plain && is_secret_value(value) && (value.len() >= MIN_TOKEN_LEN || is_secret_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_lose_their_credentials_and_tokens() {
        for (text, shown) in [
            ("https://bot:p@ss@host/a@b, https://token@host", "https://host/a@b, https://host"),
            ("postgres://app:12/b@db/shop", "postgres://db/shop"),
            ("https://bot:a/b@host/r", "https://host/r"),
            (
                "`https://h/a?ref=v1.2.3-rc.1&sig=12345678`",
                "`https://h/a?ref=v1.2.3-rc.1&sig=<hidden>`",
            ),
            ("sqlserver://db;password=abc;ssl=true", "sqlserver://db;password=<hidden>;ssl=true"),
        ] {
            assert_eq!(redact_urls(text), shown);
            assert_eq!(redact_urls(shown), shown);
        }
    }

    #[test]
    fn other_urls_stay() {
        let text = "ssh://git@host/r oci://host:5000/a@sha256:f https://[::1]:80/@a \
                    postgres://db:5432/a?sslmode=verify-full&password=$(PASSWORD)";
        assert_eq!(redact_urls(text), text);
    }
}
