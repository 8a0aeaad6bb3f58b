//! The charts whose version changes in a unit.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::FieldChange;
use crate::k8s::Object;

/// The labels in which charts repeat their own version or their app's, on nearly every object.
const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];

/// One version of a chart in place of another.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChartChange {
    pub name: String,
    pub before: String,
    pub after: String,
}

/// Lists the changes of version among the charts that make these objects on both sides.
pub fn compare(before: &[Object], after: &[Object]) -> Vec<ChartChange> {
    let charts = before.iter().filter_map(|object| Some((object.id(), object.chart.as_ref()?)));
    let (earlier, mut changes): (BTreeMap<_, _>, _) = (charts.collect(), BTreeSet::new());
    for object in after.iter().filter(|_| !earlier.is_empty()) {
        if let Some((old, new)) = earlier.get(&object.id()).zip(object.chart.as_ref())
            && old.version != new.version
        {
            let [name, before, after] = [&new.name, &old.version, &new.version].map(String::clone);
            changes.insert(ChartChange { name, before, after });
        }
    }
    changes.into_iter().collect()
}

/// Whether it only repeats a version. In a selector the same key is no label, and counts.
pub fn is_version_label(field: &FieldChange) -> bool {
    let is_label = field.path.label().is_some_and(|key| VERSION_LABELS.contains(&key));
    is_label && field.before.is_some() && field.after.is_some()
}
