//! An ApplicationSet on many clusters: a matrix of its units and the clusters.

use serde_json::{Value as Json, json};

use crate::config::fleet::{ArgoClusters, normalized};
use crate::diagnostic::Result;
use crate::engine::fields::merge;
use crate::engine::{Deployment, fleet_name};

/// Turns the set for one cluster into the fleet's, if the environment is one.
pub fn spread(deployment: &Deployment, set: &mut Json) -> Result<()> {
    let clusters = match &deployment.environment.settings.argo.clusters {
        None => return Ok(()),
        Some(ArgoClusters::Selector(labels)) => {
            json!({"clusters": {"selector": {"matchLabels": labels}}})
        }
        Some(ArgoClusters::Names(names)) => {
            for name in names {
                let check = |unit: &crate::stack::Unit| {
                    fleet_name(deployment, &unit.object_name, &normalized(name))
                };
                deployment.units.iter().try_for_each(|unit| check(unit).map(drop))?;
            }
            // The keys that the cluster generator has, so that one template serves both.
            let element = |name: &String| json!({"name": name, "nameNormalized": normalized(name)});
            json!({"list": {"elements": names.iter().map(element).collect::<Vec<_>>()}})
        }
    };
    // The units come first: Argo CD evaluates the second generator's text as a template.
    let units = set["spec"]["generators"][0].take();
    let fields = json!({"spec": {
        "generators": [{"matrix": {"generators": [units, clusters]}}],
        "template": {
            "metadata": {"name": "{{ .app }}.{{ .nameNormalized }}"},
            "spec": {"destination": {"server": null, "name": "{{ .name }}"}},
        },
    }});
    fields.as_object().into_iter().for_each(|fields| merge(set, fields));
    Ok(())
}

/// What a fleet's project allows. Even a list is not narrowed to its members: Argo CD cannot remove
/// an Application from a cluster that its project has stopped allowing.
pub fn destinations(deployment: &Deployment) -> Option<Vec<Json>> {
    let clusters = deployment.environment.settings.argo.clusters.as_ref();
    clusters.map(|_| vec![json!({"server": "*", "namespace": "*"})])
}
