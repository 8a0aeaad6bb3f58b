//! Apps, stacks, units and their names.
//!
//! `flatten` reads a stack into entries and steps, `layout` groups the entries into named units,
//! `split` renders each unit with its share of the steps, and `verify` compares the units with the
//! stack.

mod apps;
mod change;
mod entry;
mod flatten;
pub mod generated;
mod layout;
mod names;
mod overlay;
mod selector;
mod slice;
mod split;
mod verify;

pub use apps::Scan;
pub use entry::split_lock_key;
pub use flatten::{is_in_stacks, no_kustomization};
pub use layout::{Layout, Slot, empty_stack, overlay_folder};
pub use names::{app_folder, environment_name, environment_names, object_name, valid_name};
pub use split::render_units;
pub use verify::{Verdict, adopt_stack_objects, check_owners, verify};
