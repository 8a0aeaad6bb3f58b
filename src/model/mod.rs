//! What an engine deploys, as plain data that every command shares.
//!
//! A [`Unit`] is a part of a stack, and its [`Deployer`] is the Flux Kustomization or Argo CD
//! Application that applies it. A [`Snapshot`] holds an environment's units at one moment. When an
//! [`Event`] happens to one of their objects, the engine decides its [`Fate`].

mod deployer;
mod fate;
mod finding;
mod owners;
mod unit;

pub use deployer::{
    BuildEdits, Deployer, DeployerId, Destination, Substitution, SyncPolicy, UnitSource, ValuesRef,
};
pub use fate::{Event, Fate};
pub use finding::Finding;
pub use owners::OwnerIndex;
pub use unit::{
    Origin, Release, Snapshot, Unit, UnitObject, Wiring, expanded, index_by_name, object_ids,
    objects_of,
};
