//! What was applied, kept in the cluster: one Secret per unit, so that no stack outgrows it.
//! A Secret, because a unit's digest would let a reader test guesses at its passwords.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manifest::{Manifest, Stage};
use super::{Policy, Site};
use crate::cluster::{Answer, Failure, Mode, Resource};
use crate::diagnostic::{Diagnostic, Result};
use crate::object::ObjectId;

const LABEL: &str = "stackbridge/inventory";
const KEY: &str = "inventory.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub version: u32,
    pub repository: String,
    pub environment: String,
    pub unit: String,
    pub needs: Vec<String>,
    /// Counts the different contents that runs have started on.
    pub revision: u64,
    /// The digest of what the latest run started on.
    pub started: String,
    /// The digest of what was last applied to the end. `None` until the unit is installed.
    pub finished: Option<String>,
    /// Listed before they are created, so that an interrupted run loses track of none.
    pub objects: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    group: String,
    kind: String,
    namespace: String,
    name: String,
    pub stage: Stage,
    pub policy: Policy,
}

impl Entry {
    pub fn new(manifest: &Manifest, policy: Policy) -> Self {
        let id = &manifest.id;
        Self {
            group: id.group.to_string(),
            kind: id.kind.to_string(),
            namespace: id.namespace.to_string(),
            name: id.name.to_string(),
            stage: manifest.stage,
            policy,
        }
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, &self.namespace, &self.name)
    }
}

impl Record {
    pub fn empty(site: &Site, unit: &str) -> Self {
        Self {
            version: VERSION,
            repository: site.repository.to_owned(),
            environment: site.environment.to_owned(),
            unit: unit.to_owned(),
            needs: Vec::new(),
            revision: 0,
            started: String::new(),
            finished: None,
            objects: Vec::new(),
        }
    }
}

/// The name of the Secret that holds a unit's record. No environment's name has a dot.
pub fn secret_name(environment: &str, unit: &str) -> String {
    format!("stackbridge.{environment}.{unit}")
}

/// The records of every environment.
pub fn load(site: &Site) -> Result<Vec<Record>> {
    let namespace = site.inventory_namespace;
    let secrets = secrets(site).and_then(|secrets| site.cluster.list(&secrets, namespace, LABEL));
    let secrets = secrets.map_err(|failure| {
        Diagnostic::error(format!("cannot read the inventory in `{namespace}`: {failure}"))
            .fix("give --inventory-namespace a namespace where you may manage Secrets")
    })?;
    Diagnostic::collect(secrets.iter().map(|secret| {
        decode(secret).ok_or_else(|| {
            let name = secret["metadata"]["name"].as_str().unwrap_or_default();
            Diagnostic::error(format!("cannot understand the inventory Secret/{namespace}/{name}"))
                .fix("upgrade stackbridge, or delete that Secret: the next `apply` writes it anew")
        })
    }))
}

pub fn save(site: &Site, record: &Record) -> Answer<()> {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": secret_name(&record.environment, &record.unit),
            "namespace": site.inventory_namespace,
            "labels": {LABEL: record.environment},
        },
        "type": LABEL,
        "data": {KEY: BASE64_STANDARD.encode(json!(record).to_string())},
    });
    site.cluster.apply(&secrets(site)?, &secret, Mode::Write).map(drop)
}

pub fn forget(site: &Site, unit: &str) -> Answer<()> {
    let secrets = secrets(site)?;
    let name = secret_name(site.environment, unit);
    let live = site.cluster.get(&secrets, site.inventory_namespace, &name)?;
    live.map_or(Ok(()), |live| site.cluster.delete(&secrets, &live))
}

fn decode(secret: &Value) -> Option<Record> {
    let json = BASE64_STANDARD.decode(secret["data"][KEY].as_str()?).ok()?;
    serde_json::from_slice(&json).ok().filter(|record: &Record| record.version == VERSION)
}

fn secrets(site: &Site) -> Answer<Resource> {
    let missing = || Failure { status: None, message: "it serves no Secrets".to_owned() };
    site.cluster.resource("v1", "Secret")?.ok_or_else(missing)
}
