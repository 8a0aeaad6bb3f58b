//! What `adopt` takes over, what it leaves, and its proof.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::print::{self, count};
use crate::adopt::Adoption;
use crate::diagnostic::{Diagnostic, Severity};
use crate::markdown::printable;

/// Tells the person at the terminal what was written, or would be.
pub fn explain(adoption: &Adoption, is_written: bool) {
    let Adoption { name, engine, adopted, blockers, proof, edits, .. } = adoption;
    if blockers.is_empty() {
        print::say(&format!("{name}: {} under {engine}", count(adopted.len(), "unit")));
        let rows = adopted.iter().map(|it| {
            let place =
                if it.cluster.is_empty() { String::new() } else { format!(" on {}", it.cluster) };
            (
                it.unit.clone(),
                printable(&format!("{}, {}{place}", it.deployer, count(it.objects, "object"))),
            )
        });
        print::say(print::columns(rows).trim_end());
        print::say("");
    }
    print::diagnostics(staying(adoption).chain(adoption.remarks.clone()).chain(blockers.clone()));
    if !blockers.is_empty() {
        return print::say("Nothing was written.");
    }
    let (objects, clusters) = (count(proof.objects, "object"), count(proof.clusters, "cluster"));
    print::say(&format!("Proof: {objects} on {clusters}, the same before and after."));
    let removed = edits.values().filter(|content| content.is_none()).count();
    let files = count(edits.len() - removed, "file");
    print::say(&match is_written {
        true => {
            format!("Wrote {files} and removed {removed}. Commit all of that at once, and push.")
        }
        false => format!("It would write {files} and remove {removed}."),
    });
}

/// Makes one note for each reason why deployers stay, which names them all.
fn staying(adoption: &Adoption) -> impl Iterator<Item = Diagnostic> {
    let mut by_reason: IndexMap<_, (&Diagnostic, Vec<String>)> = IndexMap::new();
    for (name, reason) in &adoption.staying {
        by_reason
            .entry(&reason.message)
            .or_insert((reason, Vec::new()))
            .1
            .push(format!("`{name}`"));
    }
    by_reason.into_values().map(|(reason, names)| {
        let verb = if names.len() == 1 { "stays" } else { "each stay" };
        let message = format!("{} {verb} written by hand: {}", names.join(", "), reason.message);
        reason.fix.iter().fold(Diagnostic::new(Severity::Note, message), Diagnostic::fix)
    })
}

/// Builds the JSON report.
pub fn json(adoption: &Adoption, is_written: bool) -> Value {
    let adopted = adoption.adopted.iter().map(|it| {
        let cluster = Some(&it.cluster).filter(|name| !name.is_empty());
        json!({"unit": it.unit, "deployer": it.deployer.to_string(), "cluster": cluster, "objects": it.objects})
    });
    let staying =
        adoption.staying.iter().map(|(unit, why)| json!({"unit": unit, "reason": why.to_json()}));
    let all = |found: &[Diagnostic]| json!(Vec::from_iter(found.iter().map(Diagnostic::to_json)));
    json!({
        "environment": adoption.name,
        "engine": adoption.engine,
        "written": is_written,
        "adopted": Value::from_iter(adopted.filter(|_| adoption.blockers.is_empty())),
        "staying": Value::from_iter(staying),
        "comparedObjects": adoption.proof.objects,
        "blockers": all(&adoption.blockers),
        "findings": all(&adoption.remarks),
        "files": Vec::from_iter(adoption.edits.keys()),
    })
}
