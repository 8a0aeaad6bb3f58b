//! All printing: each command's result as text, JSON or Markdown.

pub mod bump;
pub mod file_diff;
pub mod log;
mod pins;
pub mod print;
