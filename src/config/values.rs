//! Small values that are checked as they are read.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Fields to merge into a generated object, as in RFC 7386: `null` removes one.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Fields")]
pub struct MergePatch(pub Fields);

pub type Fields = serde_json::Map<String, serde_json::Value>;

impl TryFrom<Fields> for MergePatch {
    type Error = String;

    /// A new identity is a rename, and only the settings that the lock records get it staged.
    fn try_from(fields: Fields) -> Result<Self, String> {
        let metadata = fields.get("metadata");
        let renames = metadata
            .is_some_and(|m| !m.is_object() || m.get("name").or(m.get("namespace")).is_some());
        if renames || fields.contains_key("kind") {
            return Err(
                "`set` cannot change a kind, name or namespace: use `objectName`, `rootName` \
                or `namespace`"
                    .to_owned(),
            );
        }
        Ok(Self(fields))
    }
}

impl std::ops::Deref for MergePatch {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.0
    }
}

/// A place in a repository's history.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Revision {
    Branch(String),
    Tag(String),
    /// The full hash.
    Commit(String),
}

impl Revision {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Branch(_) => "branch",
            Self::Tag(_) => "tag",
            Self::Commit(_) => "commit",
        }
    }

    pub fn name(&self) -> &str {
        let (Self::Branch(name) | Self::Tag(name) | Self::Commit(name)) = self;
        name
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} `{}`", self.kind(), self.name())
    }
}

/// A length of time, such as `90s` or `1h30m`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Duration {
    text: String,
    length: std::time::Duration,
}

impl Duration {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn length(&self) -> std::time::Duration {
        self.length
    }
}

impl std::str::FromStr for Duration {
    type Err = String;

    /// Takes only the units that Flux takes.
    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("`{text}` is not a duration such as `90s`, `10m` or `1h30m`");
        let (mut rest, mut millis) = (text, 0_u64);
        loop {
            let digits = rest.find(|c: char| !c.is_ascii_digit()).ok_or_else(wrong)?;
            let (count, tail) = rest.split_at(digits);
            let (tail, scale) = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000)]
                .into_iter()
                .find_map(|(unit, scale)| Some((tail.strip_prefix(unit)?, scale)))
                .ok_or_else(wrong)?;
            millis += u64::from(count.parse::<u16>().map_err(|_| wrong())?) * scale;
            rest = tail;
            if rest.is_empty() {
                let length = std::time::Duration::from_millis(millis);
                return Ok(Self { text: text.to_owned(), length });
            }
        }
    }
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.text
    }
}

/// A Kubernetes release, such as `"1.34"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct KubernetesVersion {
    pub minor: u32,
}

impl Default for KubernetesVersion {
    fn default() -> Self {
        Self { minor: 34 }
    }
}

impl TryFrom<String> for KubernetesVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let minor = text.trim_start_matches('v').strip_prefix("1.");
        let minor = minor.and_then(|rest| rest.split('.').next()?.parse().ok());
        minor
            .map(|minor| Self { minor })
            .ok_or_else(|| format!("`{text}` is not a Kubernetes version such as \"1.34\""))
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}

/// Names become folder names, object names and label values, so they follow the strictest rule.
pub fn check_name(name: &str) -> crate::diagnostic::Result<()> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let valid = name.len() <= 63
        && name.starts_with(plain)
        && name.ends_with(plain)
        && name.chars().all(|c| plain(c) || c == '-');
    if valid {
        return Ok(());
    }
    Err(crate::diagnostic::Diagnostic::error(format!("`{name}` is not a valid name")).fix(
        "use at most 63 lower-case letters, digits and `-`, with no `-` at the start or the end",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_fluxs_units() {
        assert_eq!("1h30m".parse::<Duration>().unwrap().length().as_secs(), 5400);
        for wrong in ["", "1d", "10", "m", "99999999999999999999s"] {
            assert!(wrong.parse::<Duration>().is_err(), "{wrong}");
        }
    }
}
