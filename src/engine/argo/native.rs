//! Argo CD as the installer of a chart: an Application with a Helm source.

use serde_json::{Value as Json, json};

use super::application_set::TEMPLATE_PATCH;
use super::settings::SERVER_SIDE;
use super::write::{API_VERSION, SERVER_SIDE_DIFF, project_name};
use super::{Argo, FINALIZER, SYNC_WAVE, live, read};
use crate::config::Environment;
use crate::config::argo::OWN_CLUSTER_NAMES;
use crate::diagnostic::Result;
use crate::engine::fields::{append, finish};
use crate::engine::native::{ChartController, ChartPlace, DECLARED_AS, NativeChart, Upkeep};
use crate::engine::{Context, Engine, UNIT_LABEL, Wait};
use crate::k8s::Object;
use crate::k8s::json::{items, put};
use crate::lock::handover::{APPLICATION, EngineObject};
use crate::model::{OwnerIndex, Unit, objects_of};
use crate::yaml::{self, Node};

const PATCHES: [&str; 4] = ["spec", "source", "kustomize", "patches"];

/// Lists the Applications that have been made of other declarations of charts.
pub fn charts_of(units: &[Unit]) -> impl Iterator<Item = &Object> {
    objects_of(units).filter(|it| is_application(it) && it.annotation(DECLARED_AS).is_some())
}

fn is_application(object: &Object) -> bool {
    object.is(APPLICATION.group, APPLICATION.name)
}

fn sources(object: &Object) -> impl Iterator<Item = &Node> {
    let spec = &object.node["spec"];
    spec["sources"].items().iter().chain([&spec["source"]])
}

impl ChartController for Argo {
    fn declares_chart(&self, object: &Object) -> bool {
        is_application(object)
            && sources(object).any(|it| !it["chart"].is_null() || !it["helm"].is_null())
    }

    fn obstacle(&self, object: &Object) -> Option<&'static str> {
        let destination = &object.node["spec"]["destination"];
        let cluster = destination["name"].text().or(destination["server"].text());
        if cluster.is_some_and(|name| !OWN_CLUSTER_NAMES.contains(&name)) {
            return Some("another cluster as its destination");
        }
        let mut helm = sources(object).map(|source| &source["helm"]);
        helm.any(|it| {
            ["kubeVersion", "apiVersions", "namespace"].iter().any(|key| !it[*key].is_null())
        })
        .then_some("a `kubeVersion`, `apiVersions` or `namespace` of its own for Helm")
    }

    fn particular_fields(&self) -> &'static [&'static str] {
        &["/spec/ignoreDifferences", "/spec/syncPolicy/managedNamespaceMetadata"]
    }

    fn upkeep(&self, object: &Object) -> Upkeep {
        let sync = json!(object.node["spec"]["syncPolicy"]);
        Upkeep {
            creates_namespace: read::has_option(&sync, "CreateNamespace=true"),
            corrects_drift: sync["automated"]["selfHeal"] == true,
            is_suspended: !sync["automated"].is_object() || sync["automated"]["enabled"] == false,
        }
    }

    /// No unit's Application has a dot in its usual name, so the two cannot be equal.
    fn name_for(&self, declared: &Object) -> String {
        format!("{}.{}", declared.name(), declared.namespace())
    }

    /// Helm deletes what leaves a release, and all of it on an uninstall, and so does this.
    fn write(&self, context: &Context, unit: &Unit, chart: &NativeChart) -> Result<Vec<Json>> {
        let NativeChart { request, upkeep, .. } = chart;
        let mut source = source_of(context, &chart.place)?;
        source["helm"] = json!({
            "releaseName": request.name,
            "valueFiles": chart.values_files,
            "skipCrds": (!request.includes_crds).then_some(true),
            "skipSchemaValidation": request.skips_schema.then_some(true),
        });
        let automated = json!({"prune": true, "selfHeal": upkeep.corrects_drift.then_some(true)});
        let options = [SERVER_SIDE]
            .into_iter()
            .chain(upkeep.creates_namespace.then_some("CreateNamespace=true"));
        let object = json!({
            "apiVersion": API_VERSION,
            "kind": APPLICATION.name,
            "metadata": {
                "name": self.name_for(chart.declared),
                "namespace": context.environment.settings.argo.namespace,
                "annotations": {
                    DECLARED_AS: chart.declared.id().to_string(),
                    SERVER_SIDE_DIFF.0: SERVER_SIDE_DIFF.1,
                    SYNC_WAVE: (chart.turn > 0).then(|| chart.turn.to_string()),
                },
                "finalizers": [FINALIZER],
            },
            "spec": {
                "project": unit.settings.project.as_deref().unwrap_or(project_name(context)),
                "source": source,
                "destination": {"server": OWN_CLUSTER_NAMES[0], "namespace": request.namespace},
                "syncPolicy": {
                    "automated": (!upkeep.is_suspended).then_some(automated),
                    "syncOptions": Json::from_iter(options),
                    "retry": {"limit": 10, "refresh": true},
                },
            },
        });
        let mut object = finish(object, &[]);
        // A null takes a default of the chart away, and only as text does it survive an apply.
        if !chart.values.is_null() {
            put(&mut object, "/spec/source/helm/values", yaml::to_string(&chart.values)?);
        }
        Ok(vec![object])
    }

    fn hold(&self) -> Json {
        json!([
            {"op": "add", "path": "/metadata/finalizers", "value": []},
            {"op": "add", "path": "/spec/syncPolicy", "value": {"syncOptions": [SERVER_SIDE]}},
        ])
    }

    fn soften(&self, object: &Object) -> Vec<Json> {
        let whole = json!(object.node);
        let paths = ["/metadata/finalizers", "/spec/syncPolicy/automated/prune"].into_iter();
        paths
            .filter(|path| whole.pointer(path).is_some())
            .map(|path| json!({"op": "remove", "path": path}))
            .collect()
    }

    fn add_patch(&self, object: &mut Json, unit: &str, patch: &Json) -> bool {
        if object["kind"] == APPLICATION.name {
            let is_its = object["metadata"]["labels"][UNIT_LABEL] == unit;
            if is_its && !patches(object).any(|had| had == patch) {
                append(object, &PATCHES, std::slice::from_ref(patch));
            }
            return is_its;
        }
        // An element's list takes the place of the template's, so it starts from what the two come to.
        let members = read::members(object);
        let member = members.into_iter().find(|it| it["metadata"]["labels"][UNIT_LABEL] == unit);
        let Some(mut member) = member else { return false };
        self.add_patch(&mut member, unit, patch);
        let elements =
            object.pointer_mut("/spec/generators/0/list/elements").and_then(Json::as_array_mut);
        for element in elements.into_iter().flatten().filter(|element| element["unit"] == unit) {
            put(
                element,
                "/patch/spec/source/kustomize/patches",
                Json::from_iter(patches(&member).cloned()),
            );
        }
        put(object, "/spec/templatePatch", TEMPLATE_PATCH);
        true
    }

    fn may_delete(&self, live: &Json) -> Option<String> {
        let spec = &live["spec"];
        let may_delete = match live["kind"] == APPLICATION.name {
            true => {
                spec["syncPolicy"]["automated"]["prune"] == true
                    || read::resources_finalizer(live).is_some()
            }
            false => {
                spec["syncPolicy"]["preserveResourcesOnDeletion"] != true
                    || !spec["strategy"].is_null()
            }
        };
        may_delete.then(|| "can still delete its objects".to_owned())
    }

    fn unheld(&self, live: &Json) -> Option<String> {
        live::armed(live)
    }

    fn uninstalled(&self, id: &EngineObject, live: &Json) -> Option<Wait> {
        live::unadopted(id, live, &OwnerIndex::default())
    }

    fn field_managers(&self) -> &'static [&'static str] {
        self.facts().field_managers
    }

    fn marks(
        &self,
        live: &Json,
        _: &Object,
        environment: &Environment,
    ) -> Option<(EngineObject, Json)> {
        Some((live::marked_owner(live, &environment.settings.argo.namespace)?, live::unmark()))
    }
}

fn patches(application: &Json) -> impl Iterator<Item = &Json> {
    items(PATCHES.iter().fold(application, |value, key| &value[key]))
}

/// Spells where a chart is. A registry's address has no scheme, unless a digest or a tag is meant.
fn source_of(context: &Context, place: &ChartPlace) -> Result<Json> {
    Ok(match place {
        ChartPlace::Folder(path) => {
            json!({"repoURL": context.repository()?, "targetRevision": context.branch, "path": path})
        }
        ChartPlace::Published(remote) if remote.digest.is_some() || remote.version == "latest" => {
            let url = format!("{}/{}", remote.repository, remote.name);
            json!({"repoURL": url, "targetRevision": remote.digest.as_ref().unwrap_or(&remote.version), "path": "."})
        }
        ChartPlace::Published(remote) => json!({
            "repoURL": remote.repository.trim_start_matches("oci://"),
            "chart": remote.name,
            "targetRevision": if remote.version.is_empty() { "*".to_owned() } else { remote.version.replace('_', "+") },
        }),
    })
}
