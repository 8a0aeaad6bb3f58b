//! Environment variables.

/// Reads a variable, trimmed. An empty one counts as unset: CI sets missing secrets that way.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
