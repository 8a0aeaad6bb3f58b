//! A chart and its release in words that both controllers have, and what each must know of its own.

use serde_json::Value as Json;

use super::follow::ChartRun;
use super::{Context, Wait};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{ChartSource, Parameter, RemoteChart, Request, SetFlag, Values, Written, values};
use crate::k8s::Object;
use crate::lock::charts::Record;
use crate::lock::handover::EngineObject;
use crate::model::Unit;
use crate::tree::RepoPath;
use crate::yaml::{self, Duplicates, Node, Scalar};

/// The annotation that names the object from which a generated one is made.
pub const DECLARED_AS: &str = "stackbridge/declared-as";
/// A longer number in a file of values is printed with an exponent.
const MAX_PLAIN_DIGITS: usize = 6;

/// How a controller installs charts.
pub trait ChartController: Sync {
    /// Whether the object is one of its own that names a chart.
    fn declares_chart(&self, object: &Object) -> bool;

    /// Names a field of such an object that no other engine can follow, if it has one.
    fn obstacle(&self, object: &Object) -> Option<&'static str>;

    /// Lists the fields of such an object that say how it is installed, and that no other engine gets.
    fn particular_fields(&self) -> &'static [&'static str];

    /// Reads what such an object says of keeping its release up to date.
    fn upkeep(&self, object: &Object) -> Upkeep;

    /// Whether it finds a chart through an object of its own.
    fn has_sources(&self) -> bool {
        false
    }

    /// Returns the name of the object that [`Self::write`] makes of this one.
    fn name_for(&self, declared: &Object) -> String;

    /// Writes the objects with which it installs a chart. The one that installs it comes first.
    fn write(&self, context: &Context, unit: &Unit, chart: &NativeChart) -> Result<Vec<Json>>;

    /// Returns the JSON patch after which its object changes nothing, and deletes nothing when it goes.
    fn hold(&self) -> Json;

    /// Returns the JSON patch with which its object takes a release over, and can delete nothing of it.
    fn soften(&self, object: &Object) -> Vec<Json>;

    /// Adds a kustomize patch to a unit's deployer, if `object` is that or generates it. Returns whether
    /// it is.
    fn add_patch(&self, object: &mut Json, unit: &str, patch: &Json) -> bool;

    /// Says why a live deployer or set could still delete something.
    fn may_delete(&self, live: &Json) -> Option<String>;

    /// Says why its live object could still change or delete its release.
    fn unheld(&self, live: &Json) -> Option<String>;

    /// Says why its live object has not installed its release as it is now.
    fn uninstalled(&self, id: &EngineObject, live: &Json) -> Option<Wait>;

    /// Returns where Helm keeps the history of its object's release, and what else it makes for that.
    fn traces(
        &self,
        _object: &Object,
        _request: &Request,
    ) -> (Option<Record>, Option<EngineObject>) {
        (None, None)
    }

    /// Returns the field managers that it installs under.
    fn field_managers(&self) -> &'static [&'static str];

    /// Returns its object that a live workload's marks name, and the patch of `metadata` that removes those.
    fn marks(
        &self,
        live: &Json,
        wanted: &Object,
        environment: &Environment,
    ) -> Option<(EngineObject, Json)>;
}

/// What an object says of keeping its release up to date.
#[derive(Clone, Default)]
pub struct Upkeep {
    pub creates_namespace: bool,
    pub corrects_drift: bool,
    pub is_suspended: bool,
}

/// Where a chart is.
pub enum ChartPlace {
    Published(RemoteChart),
    /// A folder of this repository.
    Folder(RepoPath),
}

/// A release, whichever engine declares it.
pub struct NativeChart<'a> {
    pub declared: &'a Object,
    pub request: &'a Request,
    pub place: ChartPlace,
    /// The chart's own files of values, which come before `values`.
    pub values_files: Vec<String>,
    /// All other values as one. Null if there are none.
    pub values: Json,
    pub upkeep: Upkeep,
    /// The objects of the same unit that it waits for, as this controller names them.
    pub needs: Vec<String>,
    /// The length of the longest chain of those.
    pub turn: usize,
}

/// Makes the error for something that has no equivalent.
pub fn no_equivalent(what: &str) -> Diagnostic {
    Diagnostic::error(format!("it has {what}"))
}

impl<'a> NativeChart<'a> {
    /// Describes a run of helm. Fails on whatever the other controller cannot be told.
    pub fn of(
        declared: &'a Object,
        run: &'a ChartRun,
        upkeep: Upkeep,
        is_ours: impl Fn(&ChartSource) -> bool,
    ) -> Result<Self> {
        let ChartRun { request, post_render, .. } = run;
        if !post_render.kustomizations.is_empty() || !post_render.common_metadata.is_empty() {
            return Err(no_equivalent("a post-renderer or `commonMetadata`")
                .fix("say the same in its values"));
        }
        let place = match &request.chart {
            ChartSource::Remote(remote) if remote.filter.is_some() => {
                return Err(no_equivalent("a `semverFilter`"));
            }
            ChartSource::Remote(remote) => ChartPlace::Published(remote.clone()),
            ChartSource::Folder { path, .. } if is_ours(&request.chart) => {
                ChartPlace::Folder(path.clone())
            }
            ChartSource::Folder { .. } => {
                return Err(no_equivalent(
                    "a chart from an artifact, or another repository or revision",
                ));
            }
        };
        let (values_files, values) = folded(request, &place)?;
        Ok(Self {
            declared,
            request,
            place,
            values_files,
            values,
            upkeep,
            needs: Vec::new(),
            turn: 0,
        })
    }
}

/// Fails unless all of a request's values are in git, and may be written out.
pub fn check_values(request: &Request) -> Result<()> {
    let is_secret = |values: &Values| matches!(values, Values::Text(_, Written::Secret));
    if request.values.iter().any(is_secret) || request.parameters.iter().any(|it| it.is_secret) {
        return Err(no_equivalent("values from a Secret")
            .fix("give the chart the name of a Secret instead"));
    }
    match request.lacking {
        Some(lacking) => Err(no_equivalent("optional values that are not in git").fix(lacking.fix)),
        None => Ok(()),
    }
}

/// Returns the names of the chart's own files of values, and all other values as one.
fn folded(request: &Request, place: &ChartPlace) -> Result<(Vec<String>, Json)> {
    check_values(request)?;
    // Flux's `valuesFiles` take the place of the chart's own values, unless they start with those.
    let starts_with_own = match (request.defaults.first(), place) {
        (None, _) => true,
        (Some(Values::InChart { path, .. }), _) => path.trim_start_matches("./") == "values.yaml",
        (Some(Values::Text(file, _)), ChartPlace::Folder(chart)) => {
            file.name == chart.child("values.yaml").as_str()
        }
        _ => false,
    };
    if !starts_with_own {
        return Err(no_equivalent("`valuesFiles` without the chart's own values.yaml")
            .fix("list that first"));
    }
    let (mut files, mut merged) = (Vec::new(), Node::NULL);
    for layer in request.defaults.iter().skip(1).chain(&request.values) {
        match layer {
            Values::InChart { path, is_optional: false }
                if merged.is_null() && !path.contains(['*', '?', '[', '$']) =>
            {
                files.push(path.clone());
            }
            Values::InChart { .. } => {
                return Err(no_equivalent(
                    "a values file of the chart that is optional, a pattern, or after other values",
                ));
            }
            Values::Text(source, _) => {
                for document in yaml::parse_with(source, Duplicates::LastWins)?
                    .iter()
                    .filter(|it| it.as_map().is_some())
                {
                    values::merge(&mut merged, &yaml::with_old_booleans(document));
                }
            }
        }
    }
    for parameter in &request.parameters {
        let value = as_value(parameter).ok_or_else(|| {
            no_equivalent(&format!(
                "the parameter `{}`, which a values file cannot hold",
                parameter.path
            ))
            .fix("move it into its values")
        })?;
        values::merge(&mut merged, &values::nested(&values::keys(&parameter.path), value));
    }
    Ok((files, serde_json::json!(merged)))
}

/// Returns what a parameter sets, unless that is in a list or would get another type in a file.
fn as_value(parameter: &Parameter) -> Option<Node> {
    let text = parameter.value.as_str();
    match parameter.flag {
        _ if parameter.path.contains('[') => None,
        SetFlag::SetFile => Some(text.into()),
        SetFlag::Set if text.len() <= MAX_PLAIN_DIGITS && !text.contains([',', '{']) => {
            Some(Scalar::plain(text.to_lowercase()).into())
        }
        SetFlag::Set | SetFlag::SetString => None,
    }
}
