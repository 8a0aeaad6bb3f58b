//! What was applied, kept in the cluster: one Secret per unit, so that no stack outgrows it.
//! A Secret, because a unit's digest would let a reader test guesses at its passwords.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manifest::{Manifest, Stage};
use super::{Identity, Policy, Site};
use crate::cluster::{Answer, Cluster, Failure, Mode, Resource};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::ObjectId;

const LABEL: &str = "stackbridge/inventory";
const KEY: &str = "inventory.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The name of the Secret that holds it.
    #[serde(skip)]
    pub secret: String,
    pub version: u32,
    pub repository: String,
    pub environment: String,
    /// The folder that was given to `--stack`. `None` for a configured environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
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
    pub fn empty(site: &Site, unit: &str, secret: String) -> Self {
        Self {
            secret,
            version: VERSION,
            repository: site.repository.clone(),
            environment: site.environment.to_owned(),
            stack: match site.identity {
                Identity::Name { .. } => None,
                Identity::Stack(stack) => Some(stack.to_owned()),
            },
            unit: unit.to_owned(),
            needs: Vec::new(),
            revision: 0,
            started: String::new(),
            finished: None,
            objects: Vec::new(),
        }
    }

    /// Whether it is of the site's environment, the repository aside. A stack that was applied
    /// before it was configured is the same environment afterwards.
    pub fn is_of(&self, site: &Site) -> bool {
        let recorded = self.stack.as_deref();
        self.environment == site.environment
            && match site.identity {
                Identity::Name { stack } => recorded.is_none() || recorded == stack,
                Identity::Stack(stack) => recorded == Some(stack),
            }
    }
}

/// A name for a new record's Secret. It is numbered if another stack has the plain one, which
/// clashes with nothing: no environment's or unit's name has a dot.
pub fn free_secret_name(site: &Site, unit: &str, records: &[Record]) -> String {
    let plain = format!("stackbridge.{}.{unit}", site.environment);
    let (mut name, mut number) = (plain.clone(), 1_usize);
    while records.iter().any(|record| record.secret == name) {
        number += 1;
        name = format!("{plain}.{number}");
    }
    name
}

/// The records of every environment.
pub fn load(cluster: &Cluster, namespace: &str) -> Result<Vec<Record>> {
    let secrets = secrets(cluster).and_then(|secrets| cluster.list(&secrets, namespace, LABEL));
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
            "name": record.secret,
            "namespace": site.inventory_namespace,
            "labels": {LABEL: record.environment},
        },
        "type": LABEL,
        "data": {KEY: BASE64_STANDARD.encode(json!(record).to_string())},
    });
    site.cluster.apply(&secrets(&site.cluster)?, &secret, Mode::Write).map(drop)
}

pub fn forget(site: &Site, name: &str) -> Answer<()> {
    let secrets = secrets(&site.cluster)?;
    let live = site.cluster.get(&secrets, site.inventory_namespace, name)?;
    live.map_or(Ok(()), |live| site.cluster.delete(&secrets, &live))
}

fn decode(secret: &Value) -> Option<Record> {
    let json = BASE64_STANDARD.decode(secret["data"][KEY].as_str()?).ok()?;
    let record: Record = serde_json::from_slice(&json).ok()?;
    let secret = secret["metadata"]["name"].as_str()?.to_owned();
    (record.version == VERSION).then_some(Record { secret, ..record })
}

fn secrets(cluster: &Cluster) -> Answer<Resource> {
    let found = cluster.resource("v1", "Secret")?;
    found.ok_or_else(|| Failure { status: None, message: "it serves no Secrets".to_owned() })
}
