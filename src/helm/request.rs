//! What to render, as an engine would ask helm for it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::Capabilities;
use crate::diagnostic::{Diagnostic, Location, Result, Source};
use crate::tree::{RepoPath, Tree};
use crate::yaml::{self, Node, Sorted};

/// A chart, its values, and the release that they are for.
#[derive(Clone)]
pub struct Request {
    pub chart: ChartSource,
    pub name: String,
    pub namespace: String,
    /// What takes the place of the chart's `values.yaml`, if anything.
    pub defaults: Vec<Values>,
    /// A later one wins over an earlier one, and `parameters` win over all.
    pub values: Vec<Values>,
    pub parameters: Vec<Parameter>,
    pub capabilities: Capabilities,
    pub version_suffix: VersionSuffix,
    pub includes_crds: bool,
    pub skips_tests: bool,
    pub skips_hooks: bool,
    pub skips_schema: bool,
    /// Whether Helm itself installs it, so that `lookup` works and only the cluster's APIs exist.
    pub is_installed: bool,
    /// Whether the objects are to be applied, so that a random value must be a new one.
    pub is_for_use: bool,
    /// Whether a template that calls `lookup` is to fail, which shows that it does.
    pub forbids_lookup: bool,
    /// Whether a `${name}` in the values may stand for a value that is not known.
    pub may_hold_variables: bool,
    pub lacking: Option<Lacking>,
    /// Where the user asks for the chart.
    pub location: Option<Location>,
    /// What the engine has to say of the values.
    pub remarks: Vec<Diagnostic>,
}

/// Where a chart is.
#[derive(Clone)]
pub enum ChartSource {
    Remote(RemoteChart),
    /// A chart's folder or archive among a repository's files.
    Folder {
        tree: Arc<dyn Tree>,
        path: RepoPath,
        dependencies: Dependencies,
    },
}

/// What is done about the dependencies that a chart's folder lacks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dependencies {
    AsTheyAre,
    /// They are fetched as `helm dependency build` does it, which refuses a stale lock file.
    Built,
    /// They are fetched in the lock file's versions, whatever Chart.yaml says.
    Locked,
}

/// A chart in a Helm repository or, with `oci://`, in a registry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RemoteChart {
    pub repository: String,
    pub name: String,
    /// A version or a range. Empty for the latest.
    pub version: String,
    /// Whether `version` is a registry's tag, to be taken as it is.
    pub is_tag: bool,
    /// A pattern that the versions in the range must match too.
    pub filter: Option<String>,
    /// The manifest's digest, which wins over `version`.
    pub digest: Option<String>,
}

/// One file of values.
#[derive(Clone)]
pub enum Values {
    Text(Arc<Source>, Written),
    /// A file of the chart itself.
    InChart {
        path: String,
        is_optional: bool,
    },
}

/// Where a text of values is written, which decides what a message may show of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Written {
    File,
    Object,
    Secret,
}

/// Values that a chart may get besides those of its request.
#[derive(Clone, Copy)]
pub struct Lacking {
    pub what: &'static str,
    pub fix: &'static str,
}

/// One value, as `--set` and its kin take it.
#[derive(Clone, serde::Serialize)]
pub struct Parameter {
    /// Such as `a.b[0].c`.
    pub path: String,
    pub value: String,
    pub flag: SetFlag,
    pub is_secret: bool,
}

/// The flag that gives helm a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum SetFlag {
    Set,
    SetString,
    /// The value is text as it is. It goes through a file, since any user can read a command line.
    SetFile,
}

/// What Flux puts after the `+` of the chart's version.
#[derive(Clone, Default)]
pub enum VersionSuffix {
    #[default]
    None,
    /// The start of the registry's digest for it, if it came from there.
    Digest,
    Text(String),
}

impl Request {
    /// Starts with no values, and with helm's own defaults.
    pub fn new(chart: ChartSource, name: &str, namespace: &str) -> Self {
        Self {
            chart,
            name: name.to_owned(),
            namespace: if namespace.is_empty() { "default" } else { namespace }.to_owned(),
            defaults: Vec::new(),
            values: Vec::new(),
            parameters: Vec::new(),
            capabilities: Capabilities::default(),
            version_suffix: VersionSuffix::None,
            includes_crds: false,
            skips_tests: false,
            skips_hooks: false,
            skips_schema: false,
            is_installed: false,
            is_for_use: false,
            forbids_lookup: false,
            may_hold_variables: false,
            lacking: None,
            location: None,
            remarks: Vec::new(),
        }
    }
}

impl Values {
    /// Takes a file as it is.
    pub fn file(source: Arc<Source>) -> Self {
        Self::Text(source, Written::File)
    }

    /// Writes values that are part of an object as a file.
    pub fn inline(values: &Node) -> Result<Self> {
        Ok(Self::Text(Source::new("values", yaml::to_string(&Sorted(values))?), Written::Object))
    }
}

impl Parameter {
    /// Reads a value that is spelled for `--set`, or if `is_string` for `--set-string`.
    pub fn spelled(path: &str, spelled: &str, is_string: bool) -> Self {
        let is_typed = ["true", "false", "null"].iter().any(|w| spelled.eq_ignore_ascii_case(w))
            || spelled == "0"
            || !spelled.starts_with('0') && spelled.parse::<i64>().is_ok();
        match unescaped(spelled).filter(|_| is_string || !is_typed) {
            Some(text) => Self::text(path, &text),
            None if is_string => Self { flag: SetFlag::SetString, ..Self::text(path, spelled) },
            None => Self { flag: SetFlag::Set, ..Self::text(path, spelled) },
        }
    }

    /// Takes text as it is.
    pub fn text(path: &str, value: &str) -> Self {
        let (path, value) = (path.to_owned(), value.to_owned());
        Self { path, value, flag: SetFlag::SetFile, is_secret: false }
    }

    /// Whether its value would be on helm's command line.
    pub fn is_on_command_line(&self) -> bool {
        self.flag != SetFlag::SetFile
    }
}

/// Removes the backslashes from one value. Returns `None` for a list, or for several values.
fn unescaped(spelled: &str) -> Option<String> {
    let (mut text, mut characters) = (String::new(), spelled.chars());
    while let Some(character) = characters.next() {
        match character {
            ',' => return None,
            '\\' => text.extend(characters.next()),
            other => text.push(other),
        }
    }
    (!spelled.starts_with('{')).then_some(text)
}

impl RemoteChart {
    /// Names a chart by its repository, and its version or range there.
    pub fn new(repository: &str, name: &str, version: &str) -> Self {
        let [repository, name, version] =
            [repository.trim_end_matches('/'), name, version.trim()].map(str::to_owned);
        Self { repository, name, version, ..Self::default() }
    }

    /// Names a chart by its whole address in a registry.
    pub fn at(url: &str, version: &str) -> Self {
        let (repository, name) = url.trim_end_matches('/').rsplit_once('/').unwrap_or((url, ""));
        Self::new(repository, name, version)
    }
}

impl ChartSource {
    /// Returns the chart's name, as far as that shows without opening it.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Remote(remote) => remote.name.rsplit('/').next().map(str::to_owned),
            Self::Folder { tree, path, .. } => {
                let metadata = tree.source(&path.child("Chart.yaml")).ok()??;
                super::chart::document(&metadata).ok()?["name"].text().map(str::to_owned)
            }
        }
    }

    /// Returns what tells it from others. A tree is the same only if it is the very same one.
    fn key(&self) -> (Option<&RemoteChart>, Option<(*const (), &RepoPath, Dependencies)>) {
        match self {
            Self::Remote(remote) => (Some(remote), None),
            Self::Folder { tree, path, dependencies } => {
                (None, Some((Arc::as_ptr(tree).cast(), path, *dependencies)))
            }
        }
    }
}

impl PartialEq for ChartSource {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for ChartSource {}

impl Hash for ChartSource {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::SetFlag::{Set, SetFile, SetString};
    use super::*;

    #[test]
    fn only_what_helm_must_parse_goes_on_the_command_line() {
        for (spelled, is_string, flag, value) in [
            ("hunter2", false, SetFile, "hunter2"),
            (r"a\,b", false, SetFile, "a,b"),
            ("007", false, SetFile, "007"),
            ("1.5", false, SetFile, "1.5"),
            ("12", true, SetFile, "12"),
            ("12", false, Set, "12"),
            ("NULL", false, Set, "NULL"),
            ("a,b=c", false, Set, "a,b=c"),
            ("{1,2}", true, SetString, "{1,2}"),
        ] {
            let parameter = Parameter::spelled("key", spelled, is_string);
            assert_eq!((parameter.flag, parameter.value.as_str()), (flag, value), "{spelled}");
        }
    }
}
