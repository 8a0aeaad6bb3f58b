//! Kubernetes objects, their identities and their kinds, as known without asking a cluster.

mod grade;
pub mod immutable;
pub mod json;
pub mod kinds;
mod object;
pub mod sops;

pub use grade::Grade;
pub use kinds::Kinds;
pub use object::{ChartOrigin, Object, ObjectId, image_name};
