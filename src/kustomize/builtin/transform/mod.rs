//! One file for each transformer but the patches.

pub mod affix;
mod embedded;
pub mod images;
pub mod metadata;
pub mod namespace;
pub mod replacement;
pub mod replicas;
mod target_path;
pub mod value_add;
