//! Finds a published chart: in a chart folder, in the cache, or else in its repository.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Chart, Charts, Helm, RemoteChart, range, unknown};
use crate::diagnostic::{Diagnostic, Result};
use crate::git::{GitUrl, remote_cache};
use crate::memo::{Memo, OnceMemo};
use crate::registry::{Catalog, ChartArchive, Registries};

/// The published charts that this run has asked for.
#[derive(Default)]
pub struct Downloads {
    registries: OnceLock<Result<Registries>>,
    charts: OnceMemo<RemoteChart, Result<Arc<Chart>>>,
    /// By the hash of the archive.
    unpacked: OnceMemo<String, Result<Arc<Chart>>>,
    /// The error of each host that gave no answer. It is not waited for again.
    silent_hosts: Memo<String, Diagnostic>,
}

/// What the cache knows of a version or a range.
#[derive(Deserialize, Serialize)]
struct Record {
    /// The hash of the archive, which is kept under that.
    archive: String,
    manifest_digest: Option<String>,
}

/// Returns the chart. Whatever keeps it from us makes it unknown: the engine may well have it.
pub fn find(charts: &Charts, wanted: &RemoteChart) -> Result<Arc<Chart>> {
    let helm = &charts.helm;
    let found = in_folders(charts, wanted)
        .unwrap_or_else(|| helm.downloads.charts.once(wanted.clone(), || fetch(helm, wanted)));
    found.map_err(|cause| {
        let chart = format!("{} {}", wanted.name, wanted.version);
        let cause = match &charts.absent_folder {
            Some(folder) => {
                format!("the `chartFolder` `{folder}` does not exist, and {}", cause.message)
            }
            None => cause.message.clone(),
        };
        unknown(format!("the chart `{}` cannot be had", chart.trim()))
            .note(cause)
            .fix("let stackbridge fetch the chart, or put it in a `--chart-folder`")
    })
}

fn in_folders(charts: &Charts, wanted: &RemoteChart) -> Option<Result<Arc<Chart>>> {
    // A file's name tells nothing of a digest, unless a version is given beside that.
    if wanted.digest.is_some() && !range::is_exact(&wanted.version) {
        return None;
    }
    let prefix = format!("{}-", wanted.name.rsplit('/').next()?);
    charts.folders.iter().find_map(|(tree, folder)| {
        let files = tree.children(folder);
        let versions = files.iter().filter_map(|(file, _)| {
            file.name().strip_prefix(&prefix)?.strip_suffix(".tgz").filter(|v| range::is_exact(v))
        });
        let file = folder.child(&format!("{prefix}{}.tgz", choose(wanted, versions)?));
        let (real, _) = tree.resolve(&file).ok()??;
        Some(tree.bytes(&real).and_then(|bytes| unpack(&charts.helm, file.name(), &bytes)))
    })
}

fn choose<'a>(
    wanted: &RemoteChart,
    versions: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    if wanted.is_tag && !range::is_exact(&wanted.version) {
        return None;
    }
    let filter = wanted.filter.as_deref().map(Regex::new).transpose().ok()?;
    let allowed = versions.filter(|version| filter.as_ref().is_none_or(|f| f.is_match(version)));
    range::highest(&wanted.version, allowed)
}

fn unpack(helm: &Helm, name: &str, archive: &[u8]) -> Result<Arc<Chart>> {
    helm.downloads.unpacked.once(hash(archive), || Chart::unpack(name, archive).map(Arc::new))
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn fetch(helm: &Helm, wanted: &RemoteChart) -> Result<Arc<Chart>> {
    let may_move = wanted.digest.is_none() && !range::is_exact(&wanted.version);
    let kept = (helm.settings.offline || !may_move).then(|| cached(wanted)).flatten();
    let archive = match kept {
        Some(archive) => archive,
        None if helm.settings.offline => return Err(Diagnostic::error("it is not in the cache")),
        None => helm.showing(&wanted.name, || unless_silent(helm, wanted))?,
    };
    let mut chart = Chart::clone(&*unpack(helm, &wanted.name, &archive.bytes)?);
    chart.manifest_digest = archive.manifest_digest;
    chart.is_last_seen = may_move && helm.settings.offline;
    Ok(Arc::new(chart))
}

fn unless_silent(helm: &Helm, wanted: &RemoteChart) -> Result<ChartArchive> {
    let address = GitUrl::new(&wanted.repository).address();
    let host = address.split('/').next().unwrap_or_default();
    let hosts = &helm.downloads.silent_hosts;
    hosts.get(host).map_or(Ok(()), Err)?;
    download(helm, wanted).inspect_err(|error| {
        if crate::http::is_unreachable(error) {
            hosts.keep(host.to_owned(), error.clone());
        }
    })
}

fn download(helm: &Helm, wanted: &RemoteChart) -> Result<ChartArchive> {
    let registries = (helm.downloads.registries)
        .get_or_init(|| Registries::new(helm.settings.mirrors.clone(), PathBuf::new()));
    let registries = registries.as_ref().map_err(Clone::clone)?;
    let catalog = Catalog::chart(&wanted.repository, &wanted.name)
        .ok_or_else(|| Diagnostic::error("no registry has such a name"))?;
    let is_named = wanted.is_tag || range::is_exact(&wanted.version);
    let version = match &wanted.digest {
        Some(digest) => digest.clone(),
        None if is_named && matches!(catalog, Catalog::Oci(_)) => wanted.version.replace('+', "_"),
        None => choose(wanted, registries.list(&catalog)?.versions.iter().map(String::as_str))
            .ok_or_else(|| Diagnostic::error("its repository has no such version"))?
            .to_owned(),
    };
    let exact = RemoteChart::new(&wanted.repository, &wanted.name, &version);
    let archive = match cached(&exact).filter(|_| range::is_exact(&version)) {
        Some(archive) => archive,
        None => registries.chart(&catalog, &version)?,
    };
    // What is not a chart must not take the place of one for ever.
    unpack(helm, &wanted.name, &archive.bytes)?;
    for name in [wanted, &exact] {
        keep(name, &archive);
    }
    Ok(archive)
}

fn record_file(chart: &RemoteChart) -> Option<PathBuf> {
    let RemoteChart { repository, name, version, filter, digest, .. } = chart;
    let repository = GitUrl::new(repository).address();
    let key = serde_json::json!([repository, name, version, filter, digest]);
    remote_cache::entry("chart-versions", &hash(key.to_string().as_bytes())).ok()
}

/// Returns `None` for an entry that is missing or damaged.
fn cached(chart: &RemoteChart) -> Option<ChartArchive> {
    let record: Record = serde_json::from_slice(&fs::read(record_file(chart)?).ok()?).ok()?;
    let bytes = fs::read(remote_cache::entry("charts", &record.archive).ok()?).ok()?;
    let manifest_digest = record.manifest_digest;
    (hash(&bytes) == record.archive).then_some(ChartArchive { bytes, manifest_digest })
}

/// Returns `None` if the cache cannot be written, which only costs the next run a download.
fn keep(chart: &RemoteChart, archive: &ChartArchive) -> Option<()> {
    let manifest_digest = archive.manifest_digest.clone();
    let record = Record { archive: hash(&archive.bytes), manifest_digest };
    remote_cache::keep(&remote_cache::entry("charts", &record.archive).ok()?, &archive.bytes)
        .ok()?;
    remote_cache::keep(&record_file(chart)?, &serde_json::to_vec(&record).ok()?).ok()
}
