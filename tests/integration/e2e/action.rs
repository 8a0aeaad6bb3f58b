//! The script behind `action.yml`.

use crate::diff::with_new_redis;
use crate::support::Outcome;

#[test]
#[ignore = "needs bash and xargs"]
fn the_action_splits_its_arguments_and_expands_nothing() {
    let project = with_new_redis();
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_stackbridge")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let run = |args: &str| {
        let mut step = project.command(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action"));
        Outcome::of(step.arg("run").envs([("PATH", &*path), ("TOKEN", ""), ("ARGS", args)]))
    };
    run("diff\n  --fail-on 'change'").exits(1).prints("redis:7.4.2");
    run("diff --base \"$(touch x); `touch x` *\"").exits(2).says("$(touch x); `touch x` *");
    assert!(!project.has("x"));
}
