//! Fields that the API server refuses, or that are dropped on the way to it.

use rayon::prelude::*;

use super::place::Places;
use super::schemas::Definitions;
use super::{Finding, Subject, secret};
use crate::diagnostic::{Diagnostic, Severity};
use crate::engine::{self, ApplyMode};
use crate::k8s::Object;
use crate::model::Unit;
use crate::schema::{self, Class, Fault, Validator, recorded};

/// What an object's schema says of it.
#[derive(Default)]
struct Verdict {
    faults: Vec<Fault>,
    /// The release that the schema is from, if the cluster may have another.
    stand_in: Option<String>,
}

struct Judge<'a> {
    subject: &'a Subject<'a>,
    validator: Validator<'a>,
    definitions: Definitions<'a>,
}

/// Validates every object that is applied, and those that `set` has changed.
pub(super) fn invalid(subject: &Subject) -> Vec<Finding> {
    let validator = Validator::new(subject.environment.settings.kubernetes_version.minor);
    let judge = Judge { subject, validator, definitions: Definitions::of(subject) };
    let mut applied = Vec::new();
    for unit in subject.units {
        for own in unit.releases.iter().chain([unit]).filter(|own| !own.is_unknown()) {
            applied.extend(own.objects.iter().map(|object| (unit, own, object)));
        }
    }
    let judged = applied.into_par_iter().flat_map_iter(|(unit, own, object)| {
        let faults = judge.in_unit(unit, own, object).into_iter();
        faults.map(move |(fault, diagnostic)| (unit, object, fault, diagnostic))
    });

    let (mut places, mut findings) = (Places::new(subject), Vec::new());
    for (unit, object, fault, diagnostic) in judged.collect::<Vec<_>>() {
        let diagnostic = diagnostic.placed(places.find(Some(unit), object, &fault.path));
        findings.push(with_cause(subject.finding(unit, object, diagnostic), object, &fault));
    }
    for object in subject.generated {
        let Verdict { faults, stand_in } = judge.verdict("", object, &|_| false);
        for fault in faults {
            let found = describe(object, &fault, ApplyMode::ServerSide, stand_in.as_deref());
            let found = found.map(|it| it.placed(places.find(None, object, &fault.path)));
            findings.extend(found.map(|found| with_cause(found.into(), object, &fault)));
        }
    }
    findings
}

/// One line that is wrong in the same way for many objects, as a patch's may be, is one cause. So are the
/// like faults of one list, and those of one place in a chart's templates, whose lines are not known.
fn with_cause(finding: Finding, object: &Object, fault: &Fault) -> Finding {
    let (above, place) =
        (fault.path.split_last().map(|(_, above)| above), &finding.diagnostic.location);
    let place = match &object.chart {
        Some(chart) => format!("{} {above:?}", chart.name),
        None if fault.class == Class::Duplicate => format!("{} {above:?}", object.id()),
        None => format!(
            "{:?} {:?}",
            place.as_ref().map(|at| (at.file(), at.bytes())),
            fault.path.last()
        ),
    };
    finding.caused_by(format!("{place} {} {}", fault.problem, fault.fix))
}

impl<'a> Judge<'a> {
    /// Judges an object of `own`, which is `unit` or one of its releases.
    fn in_unit(&self, unit: &Unit, own: &'a Unit, object: &'a Object) -> Vec<(Fault, Diagnostic)> {
        let deployer = &own.deployer;
        let Some(mode) = engine::of(deployer.engine).apply_mode(&deployer.policy, object) else {
            return Vec::new();
        };
        let is_unknown = |text: &str| secret::is_filled_in_later(unit, text);
        let Verdict { mut faults, stand_in } = self.verdict(own.cluster(), object, &is_unknown);
        // A chart that lacks some of its values may make anything of that, but hardly a new field.
        if object.chart.as_ref().is_some_and(|chart| chart.is_guess) {
            faults.retain(|fault| fault.class == Class::UnknownField);
        }
        if !faults.is_empty() && secret::invalid(self.subject, unit, object).is_some() {
            faults.retain(|it| {
                !["data.", "stringData."].iter().any(|map| it.field(true).starts_with(map))
            });
        }
        // A repeated name that no way of applying forgives needs no second finding.
        let refused: Vec<_> = faults
            .iter()
            .filter(|it| it.class == Class::Invalid)
            .map(|it| it.path.clone())
            .collect();
        faults.retain(|it| it.class != Class::Duplicate || !refused.contains(&it.path));
        let described = faults.into_iter().filter_map(|fault| {
            let diagnostic = describe(object, &fault, mode, stand_in.as_deref())?;
            Some((fault, diagnostic))
        });
        described.collect()
    }

    fn verdict(
        &self,
        cluster: &'a str,
        object: &'a Object,
        is_unknown: schema::IsUnknown,
    ) -> Verdict {
        if let Some(faults) = self.validator.built_in(object, is_unknown) {
            let (asked, all) =
                (self.subject.environment.settings.kubernetes_version, recorded::VERSIONS);
            let nearest = asked.minor.clamp(*all.start(), *all.end());
            return Verdict {
                faults,
                stand_in: (nearest != asked.minor).then(|| format!("Kubernetes 1.{nearest}")),
            };
        }
        let crds = self.definitions.of_kind(cluster, object);
        if let Some((schema, release)) = recorded::of_engine(object).filter(|_| crds.is_empty()) {
            let faults = self.validator.custom(object, schema, is_unknown);
            return Verdict { faults, stand_in: Some(release.to_owned()) };
        }
        let schemas = crds.into_iter().filter_map(|crd| schema::in_crd(crd, object));
        let mildest =
            schemas.map(|it| self.validator.custom(object, it, is_unknown)).min_by_key(Vec::len);
        Verdict { faults: mildest.unwrap_or_default(), stand_in: None }
    }
}

/// Says what will really happen to an object with this fault. Returns `None` if it does no harm.
fn describe(
    object: &Object,
    fault: &Fault,
    mode: ApplyMode,
    stand_in: Option<&str>,
) -> Option<Diagnostic> {
    use ApplyMode::{ClientSide, Helm, Normalized};
    let forgiven = match (fault.class, mode) {
        (Class::Null, ClientSide) => return None,
        (Class::Gated, _) => Some("the API server takes that only with a feature gate"),
        (Class::UnknownField, Normalized) => {
            Some("Flux drops the field without a word, and applies the rest")
        }
        (Class::UnknownField, ClientSide) => Some(
            "the API server drops the field and takes the rest, which Argo CD shows as out of sync",
        ),
        (Class::Duplicate, ClientSide) => {
            Some("a client-side apply lets that pass, and may later patch the wrong one")
        }
        (Class::UnknownField | Class::Duplicate | Class::Null, Helm) => Some(
            "Helm fails on that if it applies server-side, as it does for a new release from Flux 2.8",
        ),
        _ => None,
    };
    let may_be_new =
        stand_in.filter(|_| matches!(fault.class, Class::UnknownField | Class::Unlisted));
    let severity =
        if forgiven.or(may_be_new).is_some() { Severity::Warning } else { Severity::Error };
    let message = match fault.field(object.kind() == "Secret") {
        none if none.is_empty() => format!("{} {}", object.id(), fault.problem),
        field => format!("`{field}` of {} {}", object.id(), fault.problem),
    };
    let mut found = Diagnostic::new(severity, message)
        .note(forgiven.unwrap_or("the API server refuses the object"))
        .fix(&fault.fix);
    if let Some(release) = may_be_new {
        found = found.note(format!("that holds for {release}, and another release may know it"));
    }
    Some(found)
}
