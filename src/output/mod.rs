//! All printing: each command's result as text, JSON or Markdown.

pub mod file_diff;
pub mod log;
pub mod print;
