//! The work on one unit: requests that are repeated, and waits that end, within its time limit.

use std::time::{Duration, Instant};

use backon::{Backoff, BackoffBuilder, BlockingRetryable, ExponentialBuilder};
use serde_json::Value;

use super::inventory::{self, Record};
use super::manifest::{self, Manifest, Stage};
use super::readiness::{self, Readiness};
use super::{Progress, Runner, Target, ownership};
use crate::cluster::{Failure, Mode, Resource};
use crate::diagnostic::Location;
use crate::k8s::ObjectId;
use AttemptError::{Permanent, Transient};

/// How long a refused request is repeated when the user asked not to wait.
const NO_WAIT_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(2);
/// The retries that go unreported: what is over within a moment is not worth a line.
const QUIET_RETRIES: usize = 3;
/// The server answers 500 to an unknown field, a value of the wrong type and bad base64 too.
const MALFORMED: [&str; 3] =
    ["failed to create typed", "unable to convert unstructured object", "illegal base64 data"];

pub type TaskResult<T> = Result<T, ObjectError>;

/// Why an object could not be applied, awaited or deleted.
#[derive(Clone, Debug)]
pub struct ObjectError {
    pub object: Box<ObjectId>,
    pub reason: String,
    pub origin: Option<Location>,
    pub timed_out: bool,
}

impl ObjectError {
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

impl From<ObjectError> for Vec<ObjectError> {
    fn from(error: ObjectError) -> Self {
        vec![error]
    }
}

type Attempt<T> = Result<T, AttemptError>;

enum AttemptError {
    /// A later attempt may succeed.
    Transient(String),
    Permanent(String),
}

impl AttemptError {
    /// Hides a Secret's values. Classify the error first: this may hide the server's words too.
    fn redacted(self, manifest: &Manifest) -> Self {
        match self {
            Transient(reason) => Transient(manifest.redact(&reason)),
            Permanent(reason) => Permanent(manifest.redact(&reason)),
        }
    }
}

impl From<Failure> for AttemptError {
    fn from(failure: Failure) -> Self {
        let is_transient = match failure.status {
            // 404: a new CRD is not served everywhere yet.
            None | Some(404 | 408 | 409 | 429 | 502..=504) => true,
            Some(500) => !MALFORMED.iter().any(|words| failure.message.contains(words)),
            Some(403) => failure.message.contains("being terminated"),
            Some(_) => false,
        };
        if is_transient { Transient(failure.message) } else { Permanent(failure.message) }
    }
}

/// The requests and waits of one unit, which share its time limit.
pub struct Task<'a> {
    pub target: &'a Target<'a>,
    pub waits: bool,
    unit: &'a str,
    started: Instant,
    limit: Duration,
    progress: &'a dyn Progress,
}

impl<'a> Task<'a> {
    pub fn new(runner: Runner<'a>, unit: &'a str, timeout: Option<Duration>) -> Self {
        let Runner { target, options, progress } = runner;
        let limit = timeout.unwrap_or(options.timeout);
        Self { target, waits: options.wait, unit, started: Instant::now(), limit, progress }
    }

    pub fn report(&self, activity: &str) {
        self.progress.working(self.unit, activity);
    }

    pub fn resource(&self, manifest: &Manifest) -> TaskResult<Resource> {
        let (api_version, kind) = (&manifest.api_version, &manifest.id.kind);
        self.retry(&manifest.id, || {
            let found = self.target.cluster.resource(api_version, kind)?;
            found.ok_or_else(|| Transient(format!("the cluster serves no {kind} in {api_version}")))
        })
        .map_err(|error| error.about(manifest))
    }

    pub fn live(&self, manifest: &Manifest) -> TaskResult<Option<Value>> {
        let resource = self.resource(manifest)?;
        self.retry(&manifest.id, || Ok(self.target.get(&resource, &manifest.id)?))
    }

    /// Creates the object, or brings it in line if `updates`.
    pub fn put(&self, manifest: &Manifest, manager: &str, updates: bool) -> TaskResult<()> {
        let resource = self.resource(manifest)?;
        let namespace = manifest::namespace(&manifest.id, resource.namespaced);
        let result = self.retry(&manifest.id, || {
            // Read again: a controller may have made it since the plan, and then it is not ours.
            let live = self.target.get(&resource, &manifest.id)?;
            if live.as_ref().is_some_and(ownership::is_terminating) {
                return Err(Transient("it is still being deleted".to_owned()));
            }
            if updates || live.is_none() {
                let environment = self.target.environment;
                let body =
                    ownership::request(&manifest.body, namespace, live.as_ref(), environment);
                let answer = self.target.cluster.apply_as(manager, &resource, &body, Mode::Write);
                answer.map_err(|failure| AttemptError::from(failure).redacted(manifest))?;
            }
            Ok(())
        });
        result.map_err(|error| ObjectError { origin: manifest.origin.clone(), ..error })
    }

    pub fn delete(&self, id: &ObjectId, resource: &Resource, live: &Value) -> TaskResult<()> {
        self.retry(id, || match self.target.cluster.delete(resource, live) {
            // The name belongs to a newer object now.
            Err(Failure { status: Some(409), .. }) => Ok(()),
            answer => Ok(answer?),
        })
    }

    /// Deletes an aggregated ClusterRole once more, if its controller has brought it back.
    pub fn delete_revived(&self, id: &ObjectId, resource: &Resource) -> TaskResult<()> {
        match self.retry(id, || Ok(self.target.get(resource, id)?))? {
            Some(live) if ownership::is_revived_role(&live) => self.delete(id, resource, &live),
            _ => Ok(()),
        }
    }

    pub fn record(&self, record: &Record) -> TaskResult<()> {
        let id = ObjectId::new("", "Secret", self.target.inventory_namespace, &record.secret);
        self.retry(&id, || Ok(inventory::save(self.target, record)?))
    }

    /// Drops the record that this Secret holds.
    pub fn forget(&self, secret: &str) -> TaskResult<()> {
        let id = ObjectId::new("", "Secret", self.target.inventory_namespace, secret);
        self.retry(&id, || Ok(inventory::forget(self.target, secret)?))
    }

    /// Waits until every object is ready, and fails as soon as one of them does.
    pub fn until_ready(&self, mut pending: Vec<&Manifest>) -> Result<(), Vec<ObjectError>> {
        let mut delays = self.delays(self.limit).enumerate();
        loop {
            let mut late = Vec::new();
            for manifest in std::mem::take(&mut pending) {
                match self.readiness(manifest)? {
                    Readiness::Ready => {}
                    Readiness::Failed(reason) => {
                        return Err(ObjectError::of(manifest, &reason).into());
                    }
                    Readiness::Pending(reason) => {
                        late.push(ObjectError::of(manifest, &reason));
                        pending.push(manifest);
                    }
                }
            }
            let Some(first) = late.first() else { return Ok(()) };
            let Some((retries, delay)) = delays.next() else {
                return Err(late.into_iter().map(|error| self.timed_out(error)).collect());
            };
            self.report_wait(retries, &first.object, &first.reason);
            std::thread::sleep(delay);
        }
    }

    /// Waits for a hook: a Job or Pod to its end, and a CRD until it is served.
    pub fn until_finished(&self, manifest: &Manifest) -> TaskResult<()> {
        let judge = match manifest.id.kind.as_str() {
            "Job" | "Pod" if manifest.stage == Stage::Workloads => readiness::finished,
            _ if manifest.stage == Stage::Containers => readiness::of,
            _ => return Ok(()),
        };
        let resource = self.resource(manifest)?;
        let result = self.repeat(&manifest.id, self.limit, || {
            match self.target.get(&resource, &manifest.id)?.as_ref().map(judge) {
                Some(Readiness::Ready) => Ok(()),
                Some(Readiness::Pending(reason)) => Err(Transient(reason)),
                Some(Readiness::Failed(reason)) => Err(Permanent(reason)),
                None if expires(manifest) => Ok(()),
                None => Err(Permanent("it was deleted before it finished".to_owned())),
            }
        });
        result.map_err(|error| error.about(manifest))
    }

    pub fn until_gone(&self, id: &ObjectId, resource: &Resource, was: &Value) -> TaskResult<()> {
        self.repeat(id, self.limit, || match self.target.get(resource, id)? {
            Some(live) if live["metadata"]["uid"] == was["metadata"]["uid"] => {
                Err(Transient(match &live["metadata"]["finalizers"] {
                    Value::Null => "it is still being deleted".to_owned(),
                    finalizers => format!("its finalizers {finalizers} have not finished"),
                }))
            }
            _ => Ok(()),
        })
    }

    fn readiness(&self, manifest: &Manifest) -> TaskResult<Readiness> {
        let Some(live) = self.live(manifest)? else {
            let gone = Readiness::Failed("something deleted it".to_owned());
            return Ok(if expires(manifest) { Readiness::Ready } else { gone });
        };
        let is_custom =
            matches!(manifest.stage, Stage::CustomResources | Stage::OwnCustomResources);
        if is_custom && !readiness::has_ready_condition(&live) {
            // Without the right to read CRDs, the object's own status has to do.
            let crd = self.target.cluster.definition(&self.resource(manifest)?).unwrap_or_default();
            if crd.is_some_and(|crd| readiness::lacks_promised_condition(&live, &crd)) {
                return Ok(Readiness::Pending("its controller has not seen it".to_owned()));
            }
        }
        Ok(readiness::of(&live))
    }

    /// Retries a request after a transient error, such as one whose webhook is not up yet.
    fn retry<T>(&self, id: &ObjectId, attempt: impl Fn() -> Attempt<T>) -> TaskResult<T> {
        let limit = if self.waits { self.limit } else { self.limit.min(NO_WAIT_TIMEOUT) };
        self.repeat(id, limit, attempt)
    }

    /// Repeats `attempt` until it succeeds, fails for good, or the task is older than `limit`.
    fn repeat<T>(
        &self,
        id: &ObjectId,
        limit: Duration,
        attempt: impl Fn() -> Attempt<T>,
    ) -> TaskResult<T> {
        let mut retries = 0;
        let result = attempt
            .retry(self.delays(limit))
            .when(|error| matches!(error, Transient(_)))
            .notify(|(Transient(reason) | Permanent(reason)), _| {
                self.report_wait(retries, id, reason);
                retries += 1;
            })
            .call();
        result.map_err(|error| match error {
            Transient(reason) => self.timed_out(ObjectError::new(id, reason)),
            Permanent(reason) => ObjectError::new(id, reason),
        })
    }

    /// Yields growing delays. The last one ends when the task is as old as `limit`.
    fn delays(&self, limit: Duration) -> impl Backoff {
        let started = self.started;
        let backoff = ExponentialBuilder::new().with_min_delay(MIN_DELAY).with_max_delay(MAX_DELAY);
        backoff.without_max_times().build().map_while(move |delay| {
            let left = limit.saturating_sub(started.elapsed());
            (!left.is_zero()).then_some(delay.min(left))
        })
    }

    fn report_wait(&self, retries: usize, object: &ObjectId, reason: &str) {
        if retries >= QUIET_RETRIES {
            self.report(&format!("waiting for {object}: {reason}"));
        }
    }

    fn timed_out(&self, error: ObjectError) -> ObjectError {
        let waited = self.started.elapsed().as_secs();
        let reason = format!("{} (gave up after {waited}s)", error.reason);
        ObjectError { reason, timed_out: true, ..error }
    }
}

/// Whether it is a Job that deletes itself when it is over, perhaps between two looks.
fn expires(manifest: &Manifest) -> bool {
    !manifest.body["spec"]["ttlSecondsAfterFinished"].is_null()
}
