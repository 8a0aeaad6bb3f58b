//! Addresses of git repositories.

use gix_url::Scheme;

use crate::diagnostic::without_credentials;

/// A repository's address in any form that git takes: a URL, `user@host:path` or a local path.
///
/// Any text is accepted, since it may hold a placeholder that something else fills in. So there is
/// no parse error, which would quote the credentials.
pub struct GitUrl<'a> {
    text: &'a str,
    /// The parts of the address. `None` unless it names a host.
    remote: Option<gix_url::Url>,
}

impl<'a> GitUrl<'a> {
    /// Parses `text`.
    pub fn new(text: &'a str) -> Self {
        Self { text, remote: gix_url::parse(text).ok().filter(|url| url.scheme != Scheme::File) }
    }

    /// The host, in lower case, with brackets around an IPv6 address.
    pub fn host(&self) -> Option<String> {
        let host = self.remote.as_ref()?.host()?.to_lowercase();
        Some(if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host })
    }

    /// The scheme, if it is `http` or `https`.
    pub fn web_scheme(&self) -> Option<&str> {
        Some(self.remote.as_ref()?.scheme.as_str()).filter(|scheme| scheme.starts_with("http"))
    }

    /// The address as `host/path`: without its scheme, its credentials, its query and an SSH port.
    pub fn address(&self) -> String {
        let text = without_credentials(self.text);
        let rest = text.split_once("://").map_or(text.as_str(), |(_, rest)| rest);
        let rest = rest.split('?').next().unwrap_or(rest);
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let host = authority.rsplit('@').next().unwrap_or_default();
        match (&self.remote, host.rsplit_once(':')) {
            (Some(url), Some((host, folder))) if url.serialize_alternative_form => {
                format!("{}/{folder}{path}", host.to_lowercase())
            }
            (Some(url), Some((host, _))) if url.scheme == Scheme::Ssh && url.port.is_some() => {
                host.to_lowercase() + path
            }
            _ => host.to_lowercase() + path,
        }
    }

    /// The address as an `https`, `http` or `ssh` URL. One that is such a URL stays byte for byte,
    /// and `git@host:path` becomes `ssh://git@host/path`. `None` for anything else.
    pub fn to_http_or_ssh(&self) -> Option<String> {
        if ["https://", "http://", "ssh://"].iter().any(|scheme| self.text.starts_with(scheme)) {
            return Some(self.text.to_owned());
        }
        self.remote.as_ref().filter(|url| url.serialize_alternative_form)?;
        let (host, path) = self.text.split_once(':')?;
        Some(format!("ssh://{host}/{}", path.trim_start_matches('/')))
    }
}

/// Names a repository in the same way for its HTTPS and SSH addresses.
///
/// Cluster inventories store the result, so it works on the text and no parser may change it.
pub fn repository_key(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.split_once('@').map_or(rest, |(_, rest)| rest);
    rest.trim_end_matches('/').trim_end_matches(".git").replacen(':', "/", 1).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_has_one_key_however_it_was_cloned() {
        for url in
            ["https://git.test/Acme/a", "git@git.test:acme/a.git", "ssh://git@git.test/acme/a/"]
        {
            assert_eq!(repository_key(url), "git.test/acme/a");
        }
        assert_eq!(repository_key("ssh://git@git.test:2222/a"), "git.test/2222/a");
    }

    #[test]
    fn an_address_has_no_credentials_even_if_it_does_not_parse() {
        for (url, address) in [
            ("https://bot:secret@Git.test:8443/O/r", "git.test:8443/O/r"),
            ("https://bot:se cret%@git.test/o", "git.test/o"),
            ("bot:secret@git.test/o", "git.test/o"),
            ("ssh://git@git.test:2222/~o/r", "git.test/~o/r"),
            ("git@git.test:o/r", "git.test/o/r"),
            ("https://charts.test", "charts.test"),
            ("file:///srv/r", "/srv/r"),
        ] {
            assert_eq!(GitUrl::new(url).address(), address);
        }
    }

    #[test]
    fn only_a_short_ssh_address_is_rewritten() {
        for url in ["https://A.test:443/a%20b/", "ssh://git@a.test/~b", "http://${HOST}/a b"] {
            assert_eq!(GitUrl::new(url).to_http_or_ssh().unwrap(), url);
        }
        for url in ["git@A.test:a/b.git", "git@A.test:/a/b.git"] {
            assert_eq!(GitUrl::new(url).to_http_or_ssh().unwrap(), "ssh://git@A.test/a/b.git");
        }
        assert_eq!(GitUrl::new("git@${HOST}:a").to_http_or_ssh().unwrap(), "ssh://git@${HOST}/a");
        for url in ["/srv/b.git", "./a:b", "file:///srv/b.git", "git://a.test/b", ""] {
            assert_eq!(GitUrl::new(url).to_http_or_ssh(), None);
        }
    }
}
