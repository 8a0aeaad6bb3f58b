//! What Flux and Argo CD have beyond other engines: objects of their own, in git and on a cluster.

use serde_json::Value as Json;

use super::Posture;
use super::follow::{Followed, Site};
use super::native::ChartController;
use crate::config::{EngineKind, Environment, Fields, Revision};
use crate::diagnostic::Location;
use crate::git::remote_cache::is_commit_hash;
use crate::k8s::Object;
use crate::lock::handover::EngineObject;
use crate::model::{Deployer, OwnerIndex, SyncPolicy};
use crate::tree::RepoPath;

/// An engine that runs on a cluster and fetches each unit from git.
pub trait Controller: Sync {
    /// Returns the API groups of its objects.
    fn groups(&self) -> &'static [&'static str];

    /// Reads the deployers that an object is or generates. Any other object gives none.
    fn read(&self, object: &Json, context: &ReadContext) -> Vec<Deployer>;

    /// Whether the object is one of its own that applies others.
    fn is_deployer(&self, object: &Object) -> bool;

    /// Whether the object is one of its own that has Helm install a chart.
    fn is_release(&self, _object: &Object) -> bool {
        false
    }

    /// Works out what a deployer or a release applies.
    fn follow(&self, object: &Object, site: &dyn Site) -> Followed;

    /// Says what to merge so that a hand-written deployer with this policy keeps an object.
    fn keep_advice(&self, policy: &SyncPolicy) -> String;

    /// Returns a deployer's turn among those that `parent` applies.
    fn wave(&self, _parent: Option<&Object>, _deployer: &Object) -> i64 {
        0
    }

    /// Returns the branch that the entry's own source follows, if git says. The object is one of the
    /// entry's deployers, and `applies_entry` if its path is the entry.
    fn branch(&self, object: &Object, site: &dyn Site, applies_entry: bool) -> Option<String>;

    /// Reads a hand-written object, and works out the settings that would generate its like.
    fn adopt(
        &self,
        object: &Object,
        context: &ReadContext,
        home: &RepoPath,
    ) -> Option<HandWrittenSet>;

    /// Takes the fields that have a unit's setting out of a deployer, and returns those settings. One
    /// whose field is absent is there too, with the value that means the same.
    fn take_settings(&self, object: &mut Json, folders: Folders) -> Fields;

    /// Returns the environment's settings with which a generated deployer is most like this one.
    fn environment_settings(&self, object: &Json) -> Json;

    /// Describes the other cluster that a deployer deploys to, as an item of `clusters`.
    fn cluster(&self, object: &Json) -> Json;

    /// Whether a folder with no kustomization takes in each subfolder that has one.
    fn scans_kustomizations(&self) -> bool {
        false
    }

    /// Whether a deployer would miss what a kustomization in its folder lists from elsewhere.
    fn reads_only_own_files(&self, _object: &Json) -> bool {
        false
    }

    /// Spells a deployer or a set so that two which behave alike are equal. It leaves out our own
    /// marks, and the fields that only say which objects it applies.
    fn canonical(&self, object: &Json) -> Json;

    /// Returns the deployer that a generated one has to equal, given the folder that it builds.
    fn wanted(&self, object: &Json, _folder: &RepoPath) -> Json {
        self.canonical(object)
    }

    /// Lists the fields of a deployer that are each unit's own, so that no shared `set` may hold them.
    fn own_fields(&self) -> &'static [&'static str];

    /// Lists the fields of a deployer that say how it syncs, and that no other engine has.
    fn particular_fields(&self) -> &'static [&'static str];

    /// Says why no generated deployer can take this one's place, if its own fields show that.
    fn obstacle(&self, _object: &Json) -> Option<&'static str> {
        None
    }

    /// Returns the deployers that one of our own objects generates.
    fn members(&self, _object: &Json) -> Vec<Json> {
        Vec::new()
    }

    /// Lists the settings that `adopt` gives each unit and that the environment can hold instead,
    /// each as a pointer into the unit's settings and one into the environment's.
    fn shared_settings(&self) -> &'static [(&'static str, &'static str)];

    /// Drops the environment's adopted settings that its `revision`, or a unit's, makes needless.
    fn settle_revisions(&self, _environment: &mut Json, _has_pinned_unit: bool) {}

    /// Whether a mark on a manifest keeps it from updating the live object.
    fn skips(&self, _manifest: &Object) -> bool {
        false
    }

    /// Returns it as the installer of charts.
    fn charts(&self) -> &dyn ChartController;

    /// Edits one of its objects for a handover's step. Doing so twice is the same as once.
    fn set_posture(&self, object: &mut Json, posture: Posture);

    /// Says why a live object could still sync or delete something, if it could.
    fn armed(&self, id: &EngineObject, live: &Json) -> Option<String>;

    /// Whether a live root may still apply an earlier commit, even once it is deleted.
    fn is_syncing(&self, _live: &Json) -> bool {
        false
    }

    /// Says why a live deployer has not yet taken over its unit's objects, if it has not.
    fn unadopted(&self, id: &EngineObject, live: &Json, owners: &OwnerIndex) -> Option<Wait>;

    /// Returns the deployer that a live workload's tracking mark names.
    fn marked_owner(&self, live: &Json, environment: &Environment) -> Option<EngineObject>;

    /// Returns a merge patch of `metadata` that removes the tracking mark.
    fn unmark(&self) -> Json;
}

/// Where a deployer's paths start from.
#[derive(Clone, Copy)]
pub struct Folders<'a> {
    /// The folder that it builds.
    pub unit: &'a RepoPath,
    /// The configuration's folder.
    pub home: &'a RepoPath,
}

/// What an object needs from its surroundings in order to be read.
pub struct ReadContext<'a> {
    /// The source objects that it may refer to, the likeliest first.
    pub sources: &'a [&'a Json],
    /// Whether a name is that of a tag.
    pub is_tag: &'a (dyn Fn(&str) -> bool + Sync),
}

impl ReadContext<'_> {
    /// Tells what kind of revision a bare name stands for.
    pub(super) fn revision(&self, name: &str) -> Revision {
        match name.to_owned() {
            name if is_commit_hash(&name) => Revision::Commit(name),
            name if (self.is_tag)(&name) => Revision::Tag(name),
            name => Revision::Branch(name),
        }
    }
}

/// The deployers of one hand-written object, or of several that belong together.
pub struct HandWrittenSet {
    pub engine: EngineKind,
    pub deployers: Vec<HandWritten>,
    /// The object's name if it is an ApplicationSet, which is an environment by itself.
    pub set_name: Option<String>,
    /// Whether it makes Applications that `deployers` does not describe.
    pub is_partial: bool,
    /// The environment's settings that say what the set's own fields say.
    pub settings: Json,
    pub takeover: Takeover,
}

/// A hand-written deployer, and the settings that say the same.
#[derive(Clone)]
pub struct HandWritten {
    pub deployer: Deployer,
    pub location: Option<Location>,
    /// The environment's settings.
    pub shared: Json,
    /// The same as a patch under the unit's `set`, for when the other deployers disagree.
    pub unshared: Json,
    /// The unit's settings.
    pub own: Json,
}

impl HandWritten {
    /// Returns the deployer's name.
    pub fn name(&self) -> &str {
        &self.deployer.id.name
    }

    /// Returns the folder that it deploys.
    pub fn path(&self) -> &RepoPath {
        &self.deployer.source.path
    }

    /// Returns the file that it is written in.
    pub fn file(&self) -> RepoPath {
        self.location.as_ref().and_then(|at| RepoPath::new(&at.source().name)).unwrap_or_default()
    }
}

/// How generated objects can take the place of hand-written ones that a parent applies.
#[derive(Clone, Copy)]
pub enum Takeover {
    /// The parent becomes the root, and is pointed at the output.
    Repoint,
    /// The output goes below the folder that the parent scans. The pointer is to that setting.
    Below(&'static str),
    /// The parent lives on, and is told not to prune the objects.
    Beside,
}

/// One thing that is not yet as a handover's step needs it.
#[derive(Debug)]
pub struct Wait {
    pub object: String,
    pub reason: String,
    /// What to do to an object that would never get there by itself.
    pub nudge: Option<(EngineObject, Nudge)>,
}

/// A write to the cluster that lets a step go on.
#[derive(Debug)]
pub enum Nudge {
    /// Send this merge patch.
    Patch(Json),
    /// Delete the object that was read as this, and no newer one of its name.
    Delete(Json),
}

impl Wait {
    /// Makes a wait that needs no nudge.
    pub fn new(object: impl ToString, reason: impl Into<String>) -> Self {
        Self { object: object.to_string(), reason: reason.into(), nudge: None }
    }
}
