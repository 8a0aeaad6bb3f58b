//! The shape of the source, as `docs/architecture.md` describes it.

use std::path::Path;

use regex::Regex;

/// A module may import those that come after it, and no other.
const MODULES: &str = "fuzz cli output ci \
    init bump switch adopt apply check diff generate list render why \
    workspace safety engine graph stack model lock config kustomize helm \
    forge registry cluster git http schema k8s tree yaml markdown diagnostic memo env";

/// Lists each source file's top module, its path, and its code without comments and tests.
fn sources() -> Vec<(String, String, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for entry in ignore::Walk::new(&top).map(Result::unwrap) {
        let path = entry.path().strip_prefix(&top).unwrap().to_str().unwrap().replace('\\', "/");
        let Some(stem) = path.strip_suffix(".rs") else { continue };
        if stem.ends_with("tests") || ["lib", "main"].contains(&stem) {
            continue;
        }
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
        found.push((stem.split('/').next().unwrap().to_owned(), path.clone(), code.join("\n")));
    }
    assert!(found.len() > 100);
    found
}

#[test]
fn imports_point_one_way() {
    let rank = |name: &str| MODULES.split(' ').position(|module| module == name).expect(name);
    let import = Regex::new(r"\bcrate::(?:(\w+)|\{([^}]*)\})").unwrap();
    for (module, path, code) in sources() {
        for found in import.captures_iter(&code) {
            for name in found.get(1).or(found.get(2)).unwrap().as_str().split(',') {
                let name = name.trim().split("::").next().unwrap();
                assert!(rank(name) >= rank(&module), "{path} imports `{name}`");
            }
        }
    }
}

#[test]
fn each_concern_stays_in_its_modules() {
    for (pattern, modules) in [
        (r"EngineKind::[A-Z][a-z0-9]|EngineKind::[{*]", "config lock engine"),
        (r"\be?print(ln)?!|\bstd(out|err)\(\)", "output cli"),
        (r"\breqwest::(blocking::)?Client\b", "http forge"),
        (r"\bgit2::", "git"),
        (r"\bkube::", "cluster"),
    ] {
        let pattern = Regex::new(pattern).unwrap();
        for (module, path, code) in sources() {
            let is_home = modules.split(' ').any(|home| home == module);
            assert!(is_home || !pattern.is_match(&code), "{path} has `{pattern}`");
        }
    }
}
