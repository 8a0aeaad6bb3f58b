//! All printing: each command's result as text, JSON or Markdown.
//!
//! JSON is a promise to users' scripts. Its keys are spelled out here, and never derived from a
//! command's own types.

pub mod adopt;
pub mod apply;
pub mod bump;
pub mod charts;
pub mod check;
pub mod diff;
mod file_diff;
pub mod generate;
pub mod graph;
pub mod init;
pub mod list;
pub mod log;
mod pins;
pub mod print;
pub mod render;
mod sarif;
pub mod switch;
pub mod why;

/// The form that a result is printed in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Github,
    Sarif,
    Html,
    Dot,
    Mermaid,
    Svg,
}
