//! Times the release binary.

fn main() {}
