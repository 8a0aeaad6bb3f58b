//! The apps and their overlays.

use serde_json::{Value, json};

use super::Format;
use super::print::{self, BOLD, DIM, count};
use crate::diagnostic::Result;
use crate::list::{Listing, Variant};
use crate::markdown::printable;
use crate::model::Unit;

/// Prints the warnings, the listing and a total.
pub fn print(listing: &Listing, format: Format) -> Result<()> {
    print::diagnostics(listing.warnings.iter().cloned());
    match format {
        Format::Json => print::json(&json(listing))?,
        _ => print::styled(&text(listing))?,
    }
    print::say(&total(listing));
    Ok(())
}

fn json(listing: &Listing) -> Value {
    let mut apps = Vec::new();
    for (app, variants) in &listing.apps {
        let variants = variants.iter().map(|Variant { name, path, stacks, environments }| {
            json!({"name": name, "path": path.as_str(), "stacks": stacks, "environments": environments})
        });
        apps.push(json!({"path": app.as_str(), "variants": Value::from_iter(variants)}));
    }
    let stacks: Value = listing.stacks.iter().map(|stack| stack.as_str()).collect();
    let mut document = json!({"apps": apps, "stacks": stacks});
    if !listing.wired.is_empty() {
        let units = listing
            .wired
            .iter()
            .flat_map(|(name, units)| units.iter().map(move |unit| unit_json(name, unit)));
        document["units"] = units.collect();
    }
    document
}

fn unit_json(environment: &str, unit: &Unit) -> Value {
    json!({
        "environment": environment,
        "name": unit.name,
        "kind": unit.deployer.id.kind,
        "parent": unit.parent(),
        "path": unit.entries.first(),
        "cluster": Some(unit.cluster()).filter(|name| !name.is_empty()),
        "objects": unit.objects.len(),
        "status": status(unit),
    })
}

fn status(unit: &Unit) -> &'static str {
    match unit.failure() {
        Some(_) => "failed",
        None if unit.is_unknown() => "unknown",
        None => "read",
    }
}

fn unit_row(unit: &Unit) -> (String, String) {
    let objects = match status(unit) {
        "read" => count(unit.objects.len(), "object"),
        other => other.to_owned(),
    };
    let path = unit.entries.iter().map(|path| printable(path) + "  ").collect::<String>();
    (printable(&unit.name), format!("{path}{DIM}{objects}{DIM:#}"))
}

fn text(listing: &Listing) -> String {
    let mut text = String::new();
    for (app, variants) in &listing.apps {
        let path = if app.is_root() { ".".to_owned() } else { printable(app.as_str()) };
        let rows =
            variants.iter().map(|variant| (printable(&variant.name), users(listing, variant)));
        text += &format!("{BOLD}{path}{BOLD:#}\n{}", print::columns(rows));
    }
    for (name, units) in &listing.wired {
        text += &format!(
            "{BOLD}Units of {name}{BOLD:#}\n{}",
            print::columns(units.iter().map(unit_row))
        );
    }
    text
}

fn users(listing: &Listing, variant: &Variant) -> String {
    let stacks = printable(&variant.stacks.join(", "));
    match variant.environments.as_slice() {
        _ if listing.stacks.is_empty() => String::new(),
        _ if stacks.is_empty() => format!("{DIM}unused{DIM:#}"),
        [] => stacks,
        environments => format!("{}  {DIM}({stacks}){DIM:#}", environments.join(", ")),
    }
}

fn total(listing: &Listing) -> String {
    if listing.apps.is_empty() && !listing.wired.is_empty() {
        return count(listing.wired.iter().map(|(_, units)| units.len()).sum(), "unit") + ".";
    }
    if listing.apps.is_empty() {
        return "No apps. An app is a folder with base/ or overlays/<name>/, below one of the `roots`."
            .to_owned();
    }
    let variants = listing.apps.iter().flat_map(|(_, variants)| variants);
    let overlays: Vec<_> =
        variants.filter(|variant| variant.name.starts_with("overlays")).collect();
    let unused = overlays.iter().filter(|overlay| overlay.stacks.is_empty()).count();
    let (apps, overlays) = (count(listing.apps.len(), "app"), count(overlays.len(), "overlay"));
    match listing.stacks.len() {
        0 => format!("{apps}, {overlays}. Name a stack with `--stack` to see what it uses."),
        stacks => {
            format!("{apps}, {overlays} ({unused} unused), {}.", count(stacks, "stack"))
        }
    }
}
