//! What a change does to each environment, object by object.
//!
//! `workspaces` decides what to render, `objects` compares it, and `view` writes the report.

mod dangers;
mod fields;
mod images;
mod objects;
mod pairs;
mod report;
mod secrets;
mod view;

pub use report::Report;
pub use view::{Detail, json, markdown, text};
