//! The settings in `stackbridge.yaml`.

pub mod argo;
pub mod bump;
pub mod check;
mod deployers;
mod environment;
mod file;
pub mod fleet;
pub mod flux;
mod unit;
mod values;

pub use environment::{EngineKind, Environment, EnvironmentSettings, SourceKind};
pub use file::{Config, LoadRestrictor, Settings, check_version};
pub use unit::{Lifecycle, OnRemoval, Provided, UnitSettings};
pub use values::{Duration, Fields, KubernetesVersion, MergePatch, Revision, check_name};
