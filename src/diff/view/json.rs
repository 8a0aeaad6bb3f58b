//! The report for programs. Its shape is a promise, so it has types of its own.

use serde::Serialize;

use crate::diagnostic::{Diagnostic, DiagnosticJson};
use crate::diff::fields::FieldChange;
use crate::diff::report::Danger;
use crate::diff::report::{EnvironmentDiff, ObjectDiff, Report, UnitDiff};
use crate::k8s::ObjectId;
use crate::yaml::Sorted;

#[derive(Serialize)]
pub struct Document<'a> {
    /// The commit that the working tree was compared with.
    base: &'a str,
    pub matrix: Matrix<'a>,
    environments: Vec<Environment<'a>>,
}

/// In the form of GitHub's `strategy.matrix`.
#[derive(Serialize)]
pub struct Matrix<'a> {
    include: Vec<Job<'a>>,
}

#[derive(Serialize)]
struct Job<'a> {
    environment: &'a str,
    units: Vec<&'a str>,
}

#[derive(Serialize)]
struct Environment<'a> {
    name: &'a str,
    status: &'static str,
    problems: Vec<DiagnosticJson<'a>>,
    dangers: Vec<Risk<'a>>,
    settings: Vec<Field<'a>>,
    units: Vec<Unit<'a>>,
    edges: Vec<Edge<'a>>,
}

#[derive(Serialize)]
struct Risk<'a> {
    id: &'static str,
    unit: &'a str,
    object: Id<'a>,
    message: &'a str,
    fix: Option<&'a str>,
}

#[derive(Serialize)]
struct Unit<'a> {
    name: &'a str,
    status: &'static str,
    images: Vec<Image<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    charts: Vec<Chart<'a>>,
    objects: Vec<Object<'a>>,
}

#[derive(Serialize)]
struct Image<'a> {
    before: Option<&'a str>,
    after: Option<&'a str>,
}

#[derive(Serialize)]
struct Chart<'a> {
    name: &'a str,
    before: &'a str,
    after: &'a str,
}

#[derive(Serialize)]
struct Id<'a> {
    group: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Object<'a> {
    #[serde(flatten)]
    id: Id<'a>,
    status: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    orphaned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    moved_from: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chart: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    used_by: Vec<Id<'a>>,
    fields: Vec<Field<'a>>,
}

#[derive(Serialize)]
struct Field<'a> {
    path: String,
    before: Option<Sorted<'a>>,
    after: Option<Sorted<'a>>,
}

#[derive(Serialize)]
struct Edge<'a> {
    status: &'static str,
    unit: &'a str,
    dependency: &'a str,
    reason: &'a str,
}

/// Builds the JSON report of a comparison with the commit `base`.
pub fn json<'a>(report: &'a Report, base: &'a str) -> Document<'a> {
    Document {
        base,
        matrix: Matrix { include: report.affected().map(job).collect() },
        environments: report.affected().map(environment).collect(),
    }
}

fn job(diff: &EnvironmentDiff) -> Job<'_> {
    let units = diff.units.iter().map(|unit| unit.name.as_str());
    Job { environment: &diff.name, units: units.collect() }
}

fn environment(diff: &EnvironmentDiff) -> Environment<'_> {
    let problems = diff.problems.iter().map(Diagnostic::to_json);
    let edges = diff.edges.iter().map(|edge| Edge {
        status: edge.status.word(),
        unit: &edge.unit,
        dependency: &edge.dependency,
        reason: &edge.reason,
    });
    Environment {
        name: &diff.name,
        status: diff.status.word(),
        problems: problems.collect(),
        dangers: diff.dangers.iter().map(risk).collect(),
        settings: diff.settings.iter().map(field).collect(),
        units: diff.units.iter().map(unit).collect(),
        edges: edges.collect(),
    }
}

fn risk(danger: &Danger) -> Risk<'_> {
    Risk {
        id: danger.kind.1,
        unit: &danger.unit,
        object: id(&danger.object),
        message: &danger.diagnostic.message,
        fix: danger.diagnostic.fix.as_deref(),
    }
}

fn unit(diff: &UnitDiff) -> Unit<'_> {
    let images = diff.images.iter();
    Unit {
        name: &diff.name,
        status: diff.status.word(),
        images: images
            .map(|image| Image { before: image.before.as_deref(), after: image.after.as_deref() })
            .collect(),
        charts: (diff.charts.iter())
            .map(|chart| Chart { name: &chart.name, before: &chart.before, after: &chart.after })
            .collect(),
        objects: diff.objects.iter().map(object).collect(),
    }
}

fn object(diff: &ObjectDiff) -> Object<'_> {
    Object {
        id: id(&diff.id),
        status: diff.status.word(),
        orphaned: diff.orphaned,
        moved_from: diff.moved_from.as_deref(),
        previous_name: diff.rehash.as_ref().map(|rehash| rehash.previous_name.as_str()),
        chart: diff.chart.as_deref(),
        used_by: diff.rehash.iter().flat_map(|rehash| &rehash.users).map(id).collect(),
        fields: diff.fields.iter().map(field).collect(),
    }
}

fn id(id: &ObjectId) -> Id<'_> {
    Id { group: &id.group, kind: &id.kind, namespace: &id.namespace, name: &id.name }
}

fn field(change: &FieldChange) -> Field<'_> {
    let (before, after) = (change.before.as_ref().map(Sorted), change.after.as_ref().map(Sorted));
    Field { path: change.path.to_string(), before, after }
}
