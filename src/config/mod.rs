//! The settings in `stackbridge.yaml`.

pub mod argo;
pub mod bump;
pub mod check;
mod deployers;
mod edits;
mod entry;
mod environment;
mod file;
pub mod fleet;
pub mod flux;
mod placement;
mod platform;
mod safety;
mod unit;
mod units;
mod values;

pub use edits::{CommonMetadata, IgnoredFields, Image, Patch};
pub use entry::PluginTool;
pub use environment::{ChartMode, EngineKind, Environment, EnvironmentSettings, SourceKind};
pub use file::{Config, LoadRestrictor, Settings, check_version};
pub use placement::Order;
pub use platform::Platform;
pub use safety::{KindGrades, ObjectName, Protect};
pub use unit::{Lifecycle, OnRemoval, Provided, UnitSettings};
pub use values::{Duration, Fields, KubernetesVersion, MergePatch, Revision, check_name};
