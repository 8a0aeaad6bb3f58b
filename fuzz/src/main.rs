//! Hands libFuzzer's inputs to the target that `FUZZ_TARGET` names. `scripts/fuzz` builds and runs it.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<String> =
    LazyLock::new(|| std::env::var("FUZZ_TARGET").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes) {
        stackbridge::fuzz(&TARGET, text);
    }
});
