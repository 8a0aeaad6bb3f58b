//! The settings in `stackbridge.yaml`.

pub mod argo;
pub mod bump;
pub mod check;
mod deployers;
mod entry;
mod environment;
mod file;
pub mod fleet;
pub mod flux;
mod safety;
mod unit;
mod values;

pub use entry::PluginTool;
pub use environment::{EngineKind, Environment, EnvironmentSettings, SourceKind};
pub use file::{Config, LoadRestrictor, Settings, check_version};
pub use safety::{KindGrades, ObjectName, Protect};
pub use unit::{Lifecycle, OnRemoval, Provided, UnitSettings};
pub use values::{Duration, Fields, KubernetesVersion, MergePatch, Revision, check_name};
