//! Kubernetes' rules for names and labels, and Argo CD's way to make a name that meets them.

const LONGEST_NAME: usize = 253;
const LONGEST_LABEL: usize = 63;

/// Turns any text into an object's name (applicationset/utils/template_functions.go).
pub fn normalize(text: &str) -> String {
    let lower = text.chars().filter_map(|c| c.to_lowercase().next());
    let kept = lower.map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' });
    kept.take(LONGEST_NAME).collect::<String>().trim_matches(['-', '.']).to_owned()
}

/// Tells whether an object may have this name.
pub fn is_name(text: &str) -> bool {
    text.len() <= LONGEST_NAME
        && !text.contains(|c: char| c.is_ascii_uppercase())
        && text.split('.').all(|part| is_word(part, "-"))
}

/// Tells whether a label may have this key.
pub fn is_label_key(text: &str) -> bool {
    let (is_prefix_valid, name) = match text.split_once('/') {
        Some((prefix, name)) => (is_name(prefix), name),
        None => (true, text),
    };
    is_prefix_valid && !name.is_empty() && is_label_value(name)
}

/// Tells whether a label may have this value.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= LONGEST_LABEL && is_word(text, "-_."))
}

/// Tells whether the text has only letters and digits, and `inner` between them.
fn is_word(text: &str, inner: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.ends_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || inner.contains(c))
}
