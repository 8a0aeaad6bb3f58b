//! Secrets that the cluster cannot use. No message here holds a value.

use super::Subject;
use crate::diagnostic::{Diagnostic, Severity};
use crate::k8s::Object;
use crate::k8s::sops::{SOPS_VALUE, decode, is_encrypted};
use crate::model::Unit;
use crate::yaml::{Kind, Node};

/// How a placeholder of argocd-vault-plugin starts.
const PLACEHOLDER: &str = "<path:";

/// Whether the engine or its plugin replaces the text before it applies the object.
pub(super) fn is_filled_in_later(unit: &Unit, text: &str) -> bool {
    unit.deployer.may_substitute(text)
        || text.starts_with(SOPS_VALUE)
        || unit.deployer.source.plugin.is_some() && text.contains(PLACEHOLDER)
}

pub(super) fn invalid(subject: &Subject, unit: &Unit, object: &Object) -> Option<Diagnostic> {
    if !object.is("", "Secret") {
        return None;
    }
    if let Some((key, _)) = object.node["stringData"].entries().find(|(_, value)| is_retyped(value))
    {
        let message = format!("the value of `{}` in {} is not a string", shown(key), object.id());
        return Some(Diagnostic::error(message).fix("put it in quotes"));
    }
    let mut texts = object.node["data"].entries().filter_map(|(key, it)| Some((key, it.text()?)));
    let (key, text) =
        texts.find(|(_, it)| decode(it).is_none() && !is_filled_in_later(unit, it))?;
    let message = format!("the value of `{}` in {} is not base64", shown(key), object.id());
    let found = Diagnostic::error(message);
    // With a bare `--stack`, nothing says whether a plugin runs.
    Some(if text.starts_with(PLACEHOLDER) && !subject.environment.is_configured() {
        found.with_severity(Severity::Warning).fix("deploy it with the plugin that fills it in")
    } else {
        found.fix("encode it, or move it from `data` to `stringData`")
    })
}

pub(super) fn undecrypted(subject: &Subject, unit: &Unit, object: &Object) -> Option<Diagnostic> {
    let decrypts = unit.deployer.source.edits.decrypts;
    // Flux decrypts a generator's env file before it builds, and hydrated YAML has no such file.
    if decrypts
        && !subject.environment.builds_kustomizations()
        && object.node["data"].get("sops_mac").is_some()
    {
        let message = format!(
            "{} is rendered from an encrypted env file, which Flux then cannot decrypt",
            object.id()
        );
        return Some(
            Diagnostic::error(message)
                .fix("encrypt a whole Secret manifest instead, or stop using `source: rendered`"),
        );
    }
    if decrypts || !is_encrypted(object) {
        return None;
    }
    let message = format!("{} is encrypted with SOPS, and nothing decrypts it", object.id());
    let elsewhere = "use the `flux` engine with `flux.sops`, or an operator such as Sealed Secrets";
    Some(
        Diagnostic::error(message)
            .fix(subject.engine().facts().decryption_fix.unwrap_or(elsewhere)),
    )
}

/// Hides a key into which a slip may have put the value, as in `password=hunter2`.
fn shown(key: &str) -> &str {
    if key.contains([':', '=', ' ']) { "<hidden>" } else { key }
}

fn is_retyped(value: &Node) -> bool {
    value.as_scalar().is_none_or(|scalar| !matches!(scalar.kind, Kind::String | Kind::Null))
}
