//! The work on one unit: requests that are repeated, and waits that end, within its time limit.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::inventory::{self, Record};
use super::manifest::{self, Manifest, Stage};
use super::readiness::{self, Readiness};
use super::{Options, Progress, Site, ownership};
use crate::cluster::{Answer, Failure, Mode, Resource};
use crate::diagnostic::Location;
use crate::k8s::ObjectId;

/// How long a refused request is repeated when the user asked not to wait.
const SHORT_PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The server answers 500 to an unknown field, a value of the wrong type and bad base64 too.
const MALFORMED: [&str; 3] =
    ["failed to create typed", "unable to convert unstructured object", "illegal base64 data"];

#[derive(Clone, Debug)]
pub struct Fault {
    pub object: Box<ObjectId>,
    pub reason: String,
    pub origin: Option<Location>,
    pub timed_out: bool,
}

impl Fault {
    fn new(object: &ObjectId, reason: String) -> Self {
        Self { object: object.clone().into(), reason, origin: None, timed_out: false }
    }

    pub fn of(manifest: &Manifest, reason: &str) -> Self {
        Self::new(&manifest.id, reason.to_owned()).about(manifest)
    }

    fn about(self, manifest: &Manifest) -> Self {
        Self { reason: manifest.redact(&self.reason), origin: manifest.origin.clone(), ..self }
    }
}

impl From<Fault> for Vec<Fault> {
    fn from(fault: Fault) -> Self {
        vec![fault]
    }
}

enum Setback {
    /// Time may mend it.
    Passing(String),
    Lasting(String),
}

impl Setback {
    /// Only once it is judged: what hides a Secret's values may hide the server's words too.
    fn redacted(self, manifest: &Manifest) -> Self {
        match self {
            Self::Passing(reason) => Self::Passing(manifest.redact(&reason)),
            Self::Lasting(reason) => Self::Lasting(manifest.redact(&reason)),
        }
    }
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        let passes = match failure.status {
            // 404: a new CRD is not served everywhere yet.
            None | Some(404 | 408 | 409 | 429 | 502..=504) => true,
            Some(500) => !MALFORMED.iter().any(|words| failure.message.contains(words)),
            Some(403) => failure.message.contains("being terminated"),
            Some(_) => false,
        };
        if passes { Self::Passing(failure.message) } else { Self::Lasting(failure.message) }
    }
}

pub struct Task<'a> {
    pub site: &'a Site<'a>,
    pub waits: bool,
    unit: &'a str,
    started: Instant,
    limit: Duration,
    progress: &'a dyn Progress,
}

impl<'a> Task<'a> {
    pub fn new(
        site: &'a Site<'a>,
        unit: &'a str,
        options: Options,
        timeout: Option<Duration>,
        progress: &'a dyn Progress,
    ) -> Self {
        let limit = timeout.unwrap_or(options.timeout);
        Self { site, waits: options.wait, unit, started: Instant::now(), limit, progress }
    }

    pub fn report(&self, activity: &str) {
        self.progress.working(self.unit, activity);
    }

    pub fn resource(&self, manifest: &Manifest) -> Result<Resource, Fault> {
        let (api_version, kind) = (&manifest.api_version, &manifest.id.kind);
        let unknown = || Setback::Passing(format!("the cluster serves no {kind} in {api_version}"));
        self.retry(&manifest.id, || {
            self.site.cluster.resource(api_version, kind)?.ok_or_else(unknown)
        })
        .map_err(|fault| fault.about(manifest))
    }

    pub fn live(&self, manifest: &Manifest) -> Result<Option<Value>, Fault> {
        let resource = self.resource(manifest)?;
        self.retry(&manifest.id, || Ok(self.get(&resource, &manifest.id)?))
    }

    /// Creates the object, or brings it in line if `updates`.
    pub fn put(&self, manifest: &Manifest, manager: &str, updates: bool) -> Result<(), Fault> {
        let resource = self.resource(manifest)?;
        let namespace = manifest::namespace(&manifest.id, resource.namespaced);
        let attempt = || {
            // Read again: a controller may have made it since the plan, and then it is not ours.
            let live = self.get(&resource, &manifest.id)?;
            if live.as_ref().is_some_and(ownership::is_terminating) {
                return Err(Setback::Passing("it is still being deleted".to_owned()));
            }
            if updates || live.is_none() {
                let environment = self.site.environment;
                let body =
                    ownership::request(&manifest.body, namespace, live.as_ref(), environment);
                let answer = self.site.cluster.apply_as(manager, &resource, &body, Mode::Write);
                answer.map_err(|failure| Setback::from(failure).redacted(manifest))?;
            }
            Ok(())
        };
        self.retry(&manifest.id, attempt)
            .map_err(|fault| Fault { origin: manifest.origin.clone(), ..fault })
    }

    pub fn delete(&self, id: &ObjectId, resource: &Resource, live: &Value) -> Result<(), Fault> {
        self.retry(id, || match self.site.cluster.delete(resource, live) {
            // The name belongs to a newer object now.
            Err(Failure { status: Some(409), .. }) => Ok(()),
            answer => Ok(answer?),
        })
    }

    /// Deletes an aggregated ClusterRole once more, if its controller has brought it back.
    pub fn delete_revived(&self, id: &ObjectId, resource: &Resource) -> Result<(), Fault> {
        match self.retry(id, || Ok(self.get(resource, id)?))? {
            Some(live) if ownership::is_revived_role(&live) => self.delete(id, resource, &live),
            _ => Ok(()),
        }
    }

    pub fn record(&self, record: &Record) -> Result<(), Fault> {
        let id = ObjectId::new("", "Secret", self.site.inventory_namespace, &record.secret);
        self.retry(&id, || Ok(inventory::save(self.site, record)?))
    }

    /// Drops the record that this Secret holds.
    pub fn forget(&self, secret: &str) -> Result<(), Fault> {
        let id = ObjectId::new("", "Secret", self.site.inventory_namespace, secret);
        self.retry(&id, || Ok(inventory::forget(self.site, secret)?))
    }

    /// Fails as soon as one of them does.
    pub fn until_ready(&self, mut pending: Vec<&Manifest>) -> Result<(), Vec<Fault>> {
        let mut pause = FIRST_PAUSE;
        loop {
            let mut late = Vec::new();
            for manifest in std::mem::take(&mut pending) {
                match self.readiness(manifest)? {
                    Readiness::Ready => {}
                    Readiness::Failed(reason) => return Err(Fault::of(manifest, &reason).into()),
                    Readiness::Pending(reason) => {
                        late.push(Fault::of(manifest, &reason));
                        pending.push(manifest);
                    }
                }
            }
            let Some(first) = late.first() else { return Ok(()) };
            if !self.pause(first, &mut pause, self.limit) {
                return Err(late.into_iter().map(|fault| self.timed_out(fault)).collect());
            }
        }
    }

    /// Waits for a hook: a Job or Pod to its end, and a CRD until it is served.
    pub fn until_finished(&self, manifest: &Manifest) -> Result<(), Fault> {
        let judge = match manifest.id.kind.as_str() {
            "Job" | "Pod" if manifest.stage == Stage::Workloads => readiness::finished,
            _ if manifest.stage == Stage::Containers => readiness::of,
            _ => return Ok(()),
        };
        let resource = self.resource(manifest)?;
        let attempt = || match self.get(&resource, &manifest.id)?.as_ref().map(judge) {
            Some(Readiness::Ready) => Ok(()),
            Some(Readiness::Pending(reason)) => Err(Setback::Passing(reason)),
            Some(Readiness::Failed(reason)) => Err(Setback::Lasting(reason)),
            None if expires(manifest) => Ok(()),
            None => Err(Setback::Lasting("it was deleted before it finished".to_owned())),
        };
        self.repeat(&manifest.id, self.limit, attempt).map_err(|fault| fault.about(manifest))
    }

    pub fn until_gone(&self, id: &ObjectId, resource: &Resource, was: &Value) -> Result<(), Fault> {
        self.repeat(id, self.limit, || match self.get(resource, id)? {
            Some(live) if live["metadata"]["uid"] == was["metadata"]["uid"] => {
                Err(Setback::Passing(match &live["metadata"]["finalizers"] {
                    Value::Null => "it is still being deleted".to_owned(),
                    finalizers => format!("its finalizers {finalizers} have not finished"),
                }))
            }
            _ => Ok(()),
        })
    }

    fn readiness(&self, manifest: &Manifest) -> Result<Readiness, Fault> {
        let Some(live) = self.live(manifest)? else {
            let gone = Readiness::Failed("something deleted it".to_owned());
            return Ok(if expires(manifest) { Readiness::Ready } else { gone });
        };
        let is_custom =
            matches!(manifest.stage, Stage::CustomResources | Stage::OwnCustomResources);
        if is_custom && !readiness::has_ready_condition(&live) {
            // Without the right to read CRDs, the object's own status has to do.
            let crd = self.site.cluster.definition(&self.resource(manifest)?).unwrap_or_default();
            if crd.is_some_and(|crd| readiness::lacks_promised_condition(&live, &crd)) {
                return Ok(Readiness::Pending("its controller has not seen it".to_owned()));
            }
        }
        Ok(readiness::of(&live))
    }

    fn get(&self, resource: &Resource, id: &ObjectId) -> Answer<Option<Value>> {
        self.site.cluster.get(resource, manifest::namespace(id, resource.namespaced), &id.name)
    }

    /// Repeats a request that time may mend, such as one whose webhook is not up yet.
    fn retry<T>(
        &self,
        id: &ObjectId,
        attempt: impl Fn() -> Result<T, Setback>,
    ) -> Result<T, Fault> {
        let limit = if self.waits { self.limit } else { self.limit.min(SHORT_PATIENCE) };
        self.repeat(id, limit, attempt)
    }

    fn repeat<T>(
        &self,
        id: &ObjectId,
        limit: Duration,
        attempt: impl Fn() -> Result<T, Setback>,
    ) -> Result<T, Fault> {
        let mut pause = FIRST_PAUSE;
        loop {
            let fault = match attempt() {
                Ok(value) => return Ok(value),
                Err(Setback::Lasting(reason)) => return Err(Fault::new(id, reason)),
                Err(Setback::Passing(reason)) => Fault::new(id, reason),
            };
            if !self.pause(&fault, &mut pause, limit) {
                return Err(self.timed_out(fault));
            }
        }
    }

    /// Sleeps a little longer each time. False if the time is up.
    fn pause(&self, cause: &Fault, pause: &mut Duration, limit: Duration) -> bool {
        let left = limit.saturating_sub(self.started.elapsed());
        if !left.is_zero() {
            // What is over within a moment is not worth a line.
            if *pause >= FIRST_PAUSE * 8 {
                self.report(&format!("waiting for {}: {}", cause.object, cause.reason));
            }
            std::thread::sleep(left.min(*pause));
            *pause = LONGEST_PAUSE.min(*pause * 2);
        }
        !left.is_zero()
    }

    fn timed_out(&self, fault: Fault) -> Fault {
        let waited = self.started.elapsed().as_secs();
        Fault {
            reason: format!("{} (gave up after {waited}s)", fault.reason),
            timed_out: true,
            ..fault
        }
    }
}

/// Whether it is a Job that deletes itself when it is over, perhaps between two looks.
fn expires(manifest: &Manifest) -> bool {
    !manifest.body["spec"]["ttlSecondsAfterFinished"].is_null()
}
