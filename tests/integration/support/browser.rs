//! Headless Chromium, driven through ChromeDriver on loopback.

use std::process::{Child, Command, Stdio};

use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::cluster::{eventually, free_ports};
use super::{Outcome, program};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --window-size=1400,900";

pub struct Browser {
    driver: Child,
    client: Client,
    /// The URL of the WebDriver session.
    session: String,
    folder: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let [port] = free_ports();
        let mut driver = Command::new(program("chromedriver"));
        driver.arg(format!("--port={port}")).stdout(Stdio::null()).stderr(Stdio::null());
        let mut browser = Self {
            driver: driver.spawn().unwrap(),
            client: Client::builder().no_proxy().timeout(None).build().unwrap(),
            session: format!("http://127.0.0.1:{port}/session"),
            folder: tempfile::tempdir().unwrap(),
        };
        eventually("ChromeDriver listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        let mut args: Vec<_> = FLAGS.split(' ').map(str::to_owned).collect();
        args.push("--host-resolver-rules=MAP * ~NOTFOUND".to_owned());
        args.push(format!("--user-data-dir={}", browser.folder.path().join("profile").display()));
        // Chromium does not start as root with its sandbox on.
        let is_root = Outcome::of(Command::new("id").arg("-u")).stdout.trim() == "0";
        args.extend(is_root.then(|| "--no-sandbox".to_owned()));
        let options = json!({"goog:chromeOptions": {"binary": program("chromium"), "args": args}});
        let started = browser.post("", &json!({"capabilities": {"alwaysMatch": options}}));
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    /// Saves `content` under this file name, and opens it.
    pub fn open(&self, name: &str, content: &str) {
        let file = self.folder.path().join(name);
        std::fs::write(&file, content).unwrap();
        self.post("/url", &json!({"url": format!("file://{}", file.display())}));
    }

    /// Returns the value of a JavaScript expression.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", &json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Presses keys in the first element that matches.
    pub fn type_into(&self, selector: &str, text: &str) {
        self.post(&format!("{}/value", self.element(selector)), &json!({"text": text}));
    }

    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), &json!({}));
    }

    fn element(&self, selector: &str) -> String {
        let found = self.post("/element", &json!({"using": "css selector", "value": selector}));
        let id = found.as_object().unwrap().values().next().unwrap();
        format!("/element/{}", id.as_str().unwrap())
    }

    fn post(&self, path: &str, body: &Value) -> Value {
        let response =
            self.client.post(format!("{}{path}", self.session)).json(body).send().unwrap();
        assert!(response.status().is_success(), "{path}: {}", response.text().unwrap());
        response.json::<Value>().unwrap()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Each fails only if the process is gone already.
        let _ = self.client.delete(&self.session).send();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
