//! Turns a kustomization into objects. Knows nothing of stacks or engines.
//!
//! `load` finds and reads files, `remote` fetches what URLs name, `builtin` renders in this
//! process, and `program` runs `kustomize` for whatever `builtin` does not know.

mod build;
mod builtin;
mod inputs;
mod kustomization;
mod load;
mod program;
mod remote;
mod renderer;
mod shape;

pub use build::{Build, BuildOptions, RendererChoice, Unmatched, UnmatchedKind};
pub use inputs::Inputs;
pub use kustomization::Kustomization;
pub use program::{NO_DOWNLOAD, NO_PROGRAM};
pub use remote::{RemoteBase, is_remote};
pub use renderer::Renderer;
