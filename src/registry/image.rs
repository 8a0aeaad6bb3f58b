//! Names of container images.

use std::fmt;
use std::ops::Range;

use crate::http::is_loopback;

const DOCKER_HUB: &str = "docker.io";

/// An image without its tag, in full: `mysql` is `docker.io/library/mysql`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ImageName {
    host: String,
    path: String,
}

impl ImageName {
    /// Parses a name. `None` for anything that no registry would accept, such as a template's
    /// placeholder.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, path) = text
            .split_once('/')
            .filter(|(first, _)| first.contains(['.', ':']) || *first == "localhost")
            .unwrap_or((DOCKER_HUB, text));
        let is_valid = path.split('/').all(is_path_segment)
            && host.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[')
            && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c));
        let host = match host.to_ascii_lowercase().as_str() {
            "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
            other => other.to_owned(),
        };
        let library = if host == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        is_valid.then(|| Self { host, path: format!("{library}{path}") })
    }

    /// Whether the text's first segment has a dot or a port, as a registry's host does.
    pub fn has_host(text: &str) -> bool {
        text.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']))
    }

    /// The registry's origin, followed by the repository.
    pub(super) fn url(&self) -> String {
        let host = if self.host == DOCKER_HUB { "registry-1.docker.io" } else { &self.host };
        let is_local = format!("http://{host}").parse().is_ok_and(|url| is_loopback(&url));
        format!("{}://{host}/{}", if is_local { "http" } else { "https" }, self.path)
    }
}

fn is_path_segment(text: &str) -> bool {
    text.starts_with(|c| matches!(c, 'a'..='z' | '0'..='9'))
        && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-'))
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

/// An image as `name:tag@digest`, with the parts as bytes of the parsed text.
#[derive(Debug, PartialEq, Eq)]
pub struct ImageReference {
    pub name: ImageName,
    pub tag: Option<Range<usize>>,
    pub digest: Option<Range<usize>>,
}

impl ImageReference {
    /// Parses a reference. The tag and the digest are optional.
    pub fn parse(text: &str) -> Option<Self> {
        let (named, digest) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        // A colon before the last slash starts the registry's port.
        let tagged = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = tagged.map_or((named, None), |(name, tag)| (name, Some(tag)));
        if !tag.is_none_or(Self::is_tag) || !digest.is_none_or(Self::is_digest) {
            return None;
        }
        Some(Self {
            name: ImageName::parse(name)?,
            tag: tag.map(|_| name.len() + 1..named.len()),
            digest: digest.map(|_| named.len() + 1..text.len()),
        })
    }

    /// Whether a registry would accept `text` as a tag.
    pub fn is_tag(text: &str) -> bool {
        text.len() <= 128
            && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    }

    /// Whether `text` is a SHA-256 or SHA-512 digest.
    pub fn is_digest(text: &str) -> bool {
        let hex = text.strip_prefix("sha256:").or(text.strip_prefix("sha512:"));
        hex.is_some_and(|hex| !hex.is_empty() && hex.bytes().all(|b| b.is_ascii_hexdigit()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Option<(String, Option<&str>, Option<&str>)> {
        let image = ImageReference::parse(text)?;
        let slice = |range: Option<Range<usize>>| range.map(|range| &text[range]);
        Some((image.name.to_string(), slice(image.tag), slice(image.digest)))
    }

    #[test]
    fn a_port_is_not_a_tag() {
        let name = "reg.example.test:5000/web".to_owned();
        assert_eq!(
            parts("reg.example.test:5000/web:1.0.0"),
            Some((name.clone(), Some("1.0.0"), None))
        );
        assert_eq!(parts("reg.example.test:5000/web"), Some((name, None, None)));
    }

    #[test]
    fn short_names_are_on_docker_hub() {
        let expected = ("docker.io/library/mysql".to_owned(), Some("8"), Some("sha256:ab"));
        assert_eq!(parts("mysql:8@sha256:ab"), Some(expected));
    }

    #[test]
    fn placeholders_and_urls_are_no_images() {
        for text in
            ["$(IMAGE):1", "web:{{ tag }}", "web:", "https://a.test/b:1", "a.test/../b:1", ""]
        {
            assert_eq!(parts(text), None, "{text}");
        }
    }
}
