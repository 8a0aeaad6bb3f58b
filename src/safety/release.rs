//! When helm-controller uninstalls a release that stays in git (internal/action/verify.go,
//! `ReleaseTargetChanged`), and when it upgrades one.

use crate::config::EngineKind;
use crate::k8s::Object;
use crate::model::{Release, Unit, UnitObject};

/// A release that is there before and after a change, and whose chart's name is known on both sides.
pub struct KeptRelease {
    /// The HelmRelease as it is live.
    pub manifest: Object,
    /// The unit that holds that after the change.
    pub unit: String,
    pub engine: EngineKind,
    /// The part of its identity that changes, if one does.
    pub new_identity: Option<&'static str>,
}

impl KeptRelease {
    /// Compares the units of a release. Returns `None` for any other units.
    pub fn of(old: &Unit, new: &Unit) -> Option<Self> {
        let releases = [old.release()?, new.release()?];
        let charts = match old.chart().zip(new.chart()) {
            Some((before, after)) => [before.name.as_str(), &after.name],
            None => [releases[0].chart.as_deref()?, releases[1].chart.as_deref()?],
        };
        Some(Self {
            manifest: old.manifest()?.clone(),
            unit: new.shown_name().to_owned(),
            engine: old.deployer.engine,
            new_identity: new_identity(releases, charts.map(Some)),
        })
    }
}

/// Names the part of its identity that changes, by the HelmRelease and the objects of its unit alone.
pub fn new_identity_as_written(old: UnitObject, new: UnitObject) -> Option<&'static str> {
    let [before, after] = [old, new].map(|side| Release::of(side.object));
    new_identity([&before, &after], [old, new].map(chart_name))
}

/// Whether the units are of a release that Helm upgrades, and so runs the hooks of.
pub fn is_upgraded(old: &Unit, new: &Unit) -> bool {
    let [before, after] = [old, new].map(|unit| {
        let chart = unit.chart().map(|chart| (&chart.version, &chart.given_words));
        (chart, Vec::from_iter(unit.objects.iter().map(|object| &object.node)))
    });
    new.release().is_some() && before != after
}

fn new_identity([old, new]: [&Release; 2], charts: [Option<&str>; 2]) -> Option<&'static str> {
    let is_other_chart = matches!(charts, [Some(before), Some(after)] if before != after);
    let parts = [
        ("target namespace", old.namespace != new.namespace),
        ("storage namespace", old.storage_namespace != new.storage_namespace),
        ("release name", old.name != new.name),
        ("chart", is_other_chart && !new.may_change_chart),
    ];
    parts.into_iter().find_map(|(what, differs)| differs.then_some(what))
}

/// Names a HelmRelease's chart without opening it. A `chartRef` tells only if its source is in the unit.
fn chart_name(UnitObject { unit, object: release }: UnitObject<'_>) -> Option<&str> {
    let spec = &release.node["spec"];
    let reference = &spec["chartRef"];
    let source = unit.objects.iter().find(|source| {
        [Some(source.kind()), Some(source.name())]
            == [reference["kind"].text(), reference["name"].text()]
            && source.namespace() == reference["namespace"].text().unwrap_or(release.namespace())
    });
    let source = source.map_or(&spec["chart"]["spec"], |source| &source.node["spec"]);
    let chart = source["chart"].text().or(source["url"].text()).filter(|text| !text.contains("${"));
    chart?.trim_end_matches('/').rsplit('/').next()
}
