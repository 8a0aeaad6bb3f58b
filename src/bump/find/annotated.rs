//! Values under, or beside, a `# renovate: datasource=... depName=...` comment.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::scan::Scan;
use super::urls::occurrences;
use crate::bump::fragment::Fragment;
use crate::bump::pin::{Digest, Form, Kind, Pin, Skip, Slot, Spelling, without_prefix};
use crate::bump::version::is_writable;
use crate::diagnostic::{Source, without_credentials};
use crate::registry::{Catalog, ImageName, ImageReference};
use crate::tree::RepoPath;

/// A key and its `:` or `=`, if there is one; then the value, which runs to a quote or a comment.
static VALUE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r#"^\s*(?:- +)*["']?(?:[\w./ -]+["']?(?::\s+|\s*[:?]?=\s*))?(?:&\S+ +)?["']?([^"'#\r\n]*)"#,
    )
    .ok()
});
static VERSION: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"v?[0-9]+(?:\.[0-9]+)+(?:-(?:alpha|beta|rc)\.?[0-9]+)?").ok());

type Settings<'a> = BTreeMap<&'a str, &'a str>;

/// Finds the annotated values of a file.
pub fn pins(file: &RepoPath, source: &Arc<Source>, fragments: &[Fragment]) -> Vec<Pin> {
    // In prose, such a comment is an example.
    if !source.text.contains("renovate:") || file.name().ends_with(".md") {
        return Vec::new();
    }
    let (mut pins, mut waiting, mut start) = (Vec::new(), None, 0);
    for line in source.text.split_inclusive('\n') {
        let (code, comment) = line.split_once('#').unwrap_or((line, ""));
        waiting = settings(comment).or(waiting);
        if !code.trim_start_matches('\u{feff}').trim().is_empty()
            && let Some(settings) = waiting.take()
        {
            let value = VALUE.as_ref().and_then(|pattern| pattern.captures(code)?.get(1));
            let at = start + value.map_or(0, |value| value.start());
            let bytes = at..at + value.map_or(0, |value| value.as_str().trim_end().len());
            let mut pin = pin(file, source, &settings, bytes);
            if let Some(Skip(reason)) = obstacle(&pin, fragments) {
                pin.hold(reason);
            }
            pins.push(pin);
        }
        start += line.len();
    }
    pins
}

/// Joins the two lists. A comment speaks for a value that was also found without it.
pub fn merge(mut annotated: Vec<Pin>, mut others: Vec<Pin>) -> Vec<Pin> {
    for pin in &mut annotated {
        let ours = pin.location.bytes();
        let overlapping = others.iter().position(|other| {
            let theirs = other.location.bytes();
            other.file == pin.file && theirs.start < ours.end && ours.start < theirs.end
        });
        let Some(other) = overlapping.map(|at| others.swap_remove(at)) else { continue };
        // The other knows more of the syntax: a digest on the next line, or the URL to check.
        if let (Err(Skip(reason)), true) = (&other.catalog, other.slots.is_empty())
            && (other.kind == Kind::Chart || other.digest.is_some())
        {
            pin.hold(reason);
        } else if !other.slots.is_empty()
            && (other.digest.is_some() || other.version == pin.version)
        {
            let (name, catalog) = (pin.name.clone(), pin.catalog.clone());
            let is_own_spelling =
                other.kind == Kind::Chart && matches!(pin.spelling, Spelling::Exact);
            let spelling = if is_own_spelling { &other.spelling } else { &pin.spelling }.clone();
            *pin = Pin { name, catalog, spelling, ..other };
        }
    }
    others.extend(annotated);
    others
}

fn settings(comment: &str) -> Option<Settings<'_>> {
    let words = comment.trim_start().strip_prefix("renovate:")?.split_whitespace();
    let settings: Settings = words.filter_map(|word| word.split_once('=')).collect();
    settings.contains_key("datasource").then_some(settings)
}

fn pin(file: &RepoPath, source: &Arc<Source>, settings: &Settings, value: Range<usize>) -> Pin {
    let text = source.text.get(value.clone()).unwrap_or_default();
    let shift = |part: Range<usize>| value.start + part.start..value.start + part.end;
    let (version, digest) = locate(text);
    let written = version.clone().map_or("", |version| &text[version]);
    let slots = version.iter().flat_map(|version| {
        let repeats = occurrences(&text[version.end..], without_prefix(written));
        let repeats = repeats.map(|at| (version.end + at.start..version.end + at.end, Form::Bare));
        [(version.clone(), Form::Whole)].into_iter().chain(repeats)
    });
    let (catalog, spelling) = match catalog(settings) {
        Ok(catalog) => match spelling(settings, &catalog) {
            Ok(spelling) => (Ok(catalog), spelling),
            Err(skip) => (Err(skip), Spelling::Exact),
        },
        Err(skip) => (Err(skip), Spelling::Exact),
    };
    let stated_name = without_credentials(settings.get("depName").unwrap_or(&"(no depName)"));
    let mut pin = Pin {
        kind: Kind::Annotated,
        name: catalog.as_ref().map_or(stated_name, Catalog::name),
        catalog,
        file: file.clone(),
        location: source.locate(version.clone().map_or(value.clone(), shift)),
        version: written.to_owned(),
        slots: slots.map(|(bytes, form)| Slot { bytes: shift(bytes), form }).collect(),
        digest: digest.map(|at| Digest {
            value: text[at.clone()].to_owned(),
            bytes: shift(at),
            is_bare: false,
        }),
        spelling,
        follows: None,
        also_in: Vec::new(),
    };
    if version.is_none() {
        pin.hold("no version follows the comment");
    }
    pin
}

/// Finds the version and the digest within a value: all of it, an image's tag, or a part of a URL.
fn locate(value: &str) -> (Option<Range<usize>>, Option<Range<usize>>) {
    let (first, digest) = match value.split_once('@') {
        Some((first, digest)) if ImageReference::is_digest(digest) => {
            (first, Some(first.len() + 1..value.len()))
        }
        _ => (value, None),
    };
    if is_writable(first) && !first.contains(':') && first.matches('/').count() < 2 {
        return (Some(0..first.len()), digest);
    }
    if let Some(ImageReference { tag: Some(tag), .. }) = ImageReference::parse(first) {
        return (Some(tag), digest);
    }
    if first.starts_with(['^', '~', '>', '<']) {
        return (Some(0..first.len()), None);
    }
    // A host's address looks like a version too.
    let path = first.find("://").and_then(|at| Some(at + 3 + first[at + 3..].find('/')?));
    let found = VERSION.as_ref().and_then(|pattern| pattern.find_at(first, path.unwrap_or(0)));
    (found.map(|found| found.range()), digest)
}

fn catalog(settings: &Settings) -> Result<Catalog, Skip> {
    let name = ["packageName", "lookupName", "depName"].iter().find_map(|key| settings.get(key));
    let name = *name.ok_or_else(|| missing("depName"))?;
    let registry = settings.get("registryUrl").map(|url| url.trim_end_matches('/'));
    let git = |site: &str| Catalog::Git(format!("{}/{name}", registry.unwrap_or(site)));
    match settings.get("datasource").copied().unwrap_or_default() {
        "docker" => {
            let host = registry.and_then(|url| url.rsplit("://").next());
            // A name may have its registry's host already.
            let host = host.filter(|_| !ImageName::has_host(name));
            let image = host.map_or(name.to_owned(), |host| format!("{host}/{name}"));
            ImageName::parse(&image).map(Catalog::Oci).ok_or_else(|| missing("depName"))
        }
        "helm" => {
            registry.and_then(|url| Catalog::chart(url, name)).ok_or_else(|| missing("registryUrl"))
        }
        "github-releases" if registry.is_none() => Ok(Catalog::GitHubReleases(name.to_owned())),
        "github-releases" | "github-tags" => Ok(git("https://github.com")),
        "gitlab-tags" => Ok(git("https://gitlab.com")),
        "gitea-tags" => Ok(git("https://gitea.com")),
        "git-tags" | "git-refs" => Ok(Catalog::Git(name.to_owned())),
        other => Err(Skip::new(format!("the datasource `{other}` is not supported"))),
    }
}

fn missing(key: &str) -> Skip {
    Skip::new(format!("the comment has no usable `{key}`"))
}

fn spelling(settings: &Settings, catalog: &Catalog) -> Result<Spelling, Skip> {
    match settings.get("extractVersion") {
        Some(pattern) => Regex::new(pattern)
            .ok()
            .filter(|pattern| pattern.capture_names().any(|name| name == Some("version")))
            .map(Spelling::Extracted)
            .ok_or_else(|| Skip::new("`extractVersion` needs a group `(?<version>...)`")),
        None if matches!(catalog, Catalog::Oci(_))
            && settings.get("datasource") != Some(&"helm") =>
        {
            Ok(Spelling::Exact)
        }
        None => Ok(Spelling::Semantic),
    }
}

/// What YAML has against changing the value, if it is YAML.
fn obstacle(pin: &Pin, fragments: &[Fragment]) -> Option<Skip> {
    let at = pin.location.bytes().start;
    let mut obstacle = None;
    for fragment in fragments {
        for document in &fragment.nodes {
            let scan = Scan::new(&pin.file, pin.location.source(), fragment, document);
            document.walk(&mut |node| {
                let holds_it = fragment.span(node).is_some_and(|span| span.contains(&at));
                if holds_it && fragment.start_of(node).is_some() {
                    obstacle = scan.bytes(node, 0..0).err();
                }
            });
        }
    }
    obstacle
}
