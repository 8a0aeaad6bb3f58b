//! Finds and reads what kustomizations name, each thing once however many builds ask.

mod file;
mod place;
mod repository;

pub use file::{Documents, File};
pub use place::{Place, Target};
pub use repository::{Folder, Repository, View};
