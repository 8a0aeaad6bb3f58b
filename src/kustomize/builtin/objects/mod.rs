//! The objects of a build: their identities, their history, and the ways to pick some of them.

mod id;
mod kinds;
mod label_selector;
mod pattern;
mod read;
mod resmap;
mod resource;
mod selector;

pub use id::{Gvk, NO_NAMESPACE, ResId, namespace_or_default};
pub use kinds::{FIRST_KINDS, LAST_KINDS, rank};
pub use pattern::{Pattern, regex};
pub use read::{check, parse_inline, read, read_inline, relocate};
pub use resmap::ResMap;
pub use resource::Resource;
pub use selector::Selector;
