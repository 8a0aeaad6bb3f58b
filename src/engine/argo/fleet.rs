//! An ApplicationSet on many clusters: a matrix of its units and the clusters.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::config::fleet::{ArgoClusters, normalized};
use crate::diagnostic::Result;
use crate::engine::fields::patch;
use crate::engine::{Context, Deployment};
use crate::k8s::json::{items, text};

/// Fails if a unit's name would be too long on one of the listed clusters, or under a selector, on any.
pub fn check_names(deployment: &Deployment) -> Result<()> {
    let context = &deployment.context;
    let clusters = match &context.environment.settings.argo.clusters {
        None => Vec::new(),
        Some(ArgoClusters::Names(names)) => names.iter().map(|name| normalized(name)).collect(),
        Some(ArgoClusters::Selector(_)) => vec!["*".to_owned()],
    };
    for cluster in &clusters {
        for unit in deployment.units {
            context.fleet_name(&unit.object_name, cluster)?;
        }
    }
    Ok(())
}

/// Turns the set for one cluster into the fleet's, if the environment is one.
pub fn spread(context: &Context, set: &mut Json) {
    let clusters = match &context.environment.settings.argo.clusters {
        None => return,
        Some(ArgoClusters::Selector(labels)) => {
            json!({"clusters": {"selector": {"matchLabels": labels}}})
        }
        Some(ArgoClusters::Names(names)) => {
            // The keys that the cluster generator has, so that one template serves both.
            let elements =
                names.iter().map(|n| json!({"name": n, "nameNormalized": normalized(n)}));
            json!({"list": {"elements": elements.collect::<Vec<_>>()}})
        }
    };
    // The units come first: Argo CD evaluates the second generator's text as a template
    // (applicationset/generators/matrix.go).
    let units = set["spec"]["generators"][0].take();
    let fields = json!({"spec": {
        "generators": [{"matrix": {"generators": [units, clusters]}}],
        "template": {
            "metadata": {"name": "{{ .app }}.{{ .nameNormalized }}"},
            "spec": {"destination": {"server": null, "name": "{{ .name }}"}},
        },
    }});
    patch(set, fields);
}

/// Undoes [`spread`]: returns the generator of the units, and the clusters or their selector.
pub fn split(generator: &Json) -> (&Json, Option<BTreeSet<String>>) {
    let Some([units, clusters]) = generator["matrix"]["generators"].as_array().map(Vec::as_slice)
    else {
        return (generator, None);
    };
    let listed = items(&clusters["list"]["elements"]).map(|cluster| text(&cluster["name"]).into());
    let selector = clusters["clusters"]["selector"]["matchLabels"].as_object().map(|labels| {
        let pairs: Vec<_> =
            labels.iter().map(|(key, value)| format!("{key}={}", text(value))).collect();
        pairs.join(",")
    });
    (units, Some(listed.chain(selector).collect()))
}

/// Returns the template's values for the one Application that stands for a unit on every cluster.
pub fn any_cluster() -> Json {
    json!({"name": "*", "nameNormalized": "*"})
}

/// Returns what a fleet's project allows. Even a list is not narrowed to its members: Argo CD
/// cannot remove an Application from a cluster that its project has stopped allowing.
pub fn destinations(context: &Context) -> Option<Vec<Json>> {
    let clusters = context.environment.settings.argo.clusters.as_ref();
    clusters.map(|_| vec![json!({"server": "*", "namespace": "*"})])
}
