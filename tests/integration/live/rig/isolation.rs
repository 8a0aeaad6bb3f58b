//! Argo CD's controller listens on every interface and has no flag against it, so a live test runs
//! in a network namespace that has only loopback.

use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::support::{Outcome, program};

const INSIDE: &str = "STACKBRIDGE_LIVE_ISOLATED";

/// Each test starts a cluster and five controllers.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Runs the calling test again in new namespaces, and `test` there. Whatever it starts ends with it.
pub fn isolated(test: impl FnOnce()) {
    if let Some(receipt) = std::env::var_os(INSIDE) {
        Outcome::of(Command::new(program("ip")).args(["link", "set", "lo", "up"])).ok();
        test();
        std::fs::write(receipt, "passed").unwrap();
        return;
    }
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let receipt = tempfile::NamedTempFile::new().unwrap();
    let name = std::thread::current().name().unwrap().to_owned();
    Command::new(program("unshare"))
        .args(["--map-root-user", "--net", "--pid", "--fork", "--kill-child"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "--quiet", "--exact", &name])
        .env(INSIDE, receipt.path())
        .status()
        .unwrap();
    assert_eq!(std::fs::read_to_string(receipt.path()).unwrap(), "passed", "{name} failed");
}
