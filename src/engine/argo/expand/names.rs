//! Argo CD's way to make a name that meets Kubernetes' rules.

const LONGEST_NAME: usize = 253;

/// Turns any text into an object's name (applicationset/utils/template_functions.go).
pub fn normalize(text: &str) -> String {
    let lower = text.chars().filter_map(|c| c.to_lowercase().next());
    let kept = lower.map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' });
    kept.take(LONGEST_NAME).collect::<String>().trim_matches(['-', '.']).to_owned()
}
