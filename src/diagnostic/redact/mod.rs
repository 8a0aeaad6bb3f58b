//! Keeps secrets out of what is printed. All of it works on text, because the file in question may
//! be the one that does not parse.

pub(super) mod excerpt;
mod names;
mod text;
mod url;

pub use names::{is_secret_flag, is_secret_name, is_secret_value};
pub use text::redact_text;
pub use url::{redact_urls, without_credentials};

/// What is printed in place of a secret.
pub const HIDDEN: &str = "<hidden>";
