//! A repository over smart HTTP, which is all that Flux's source-controller takes.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use wiremock::{Request, ResponseTemplate};

use crate::support::forges::Server;

/// Serves the commits of the working tree at `root` as `/platform`, so that to commit is to push.
pub fn serve(root: PathBuf) -> Server {
    Server::start(move |request| http_backend(&root, request))
}

fn http_backend(root: &Path, request: &Request) -> ResponseTemplate {
    let header = |name| request.headers.get(name).map_or("", |value| value.to_str().unwrap());
    let mut backend = Command::new("git")
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", root)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("GIT_PROTOCOL", header("git-protocol"))
        .env("PATH_INFO", request.url.path().replacen("/platform", "/.git", 1))
        .env("QUERY_STRING", request.url.query().unwrap_or_default())
        .env("REQUEST_METHOD", request.method.as_str())
        .env("CONTENT_TYPE", header("content-type"))
        .env("HTTP_CONTENT_ENCODING", header("content-encoding"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    backend.stdin.take().unwrap().write_all(&request.body).unwrap();
    let output = backend.wait_with_output().unwrap().stdout;
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let head = std::str::from_utf8(&output[..end]).unwrap();
    let field = |name: &str| head.lines().find_map(|line| line.strip_prefix(name));
    let status = field("Status: ").map_or(200, |status| status[..3].parse().unwrap());
    ResponseTemplate::new(status)
        .set_body_raw(&output[end + 4..], field("Content-Type: ").unwrap_or("text/plain"))
}
