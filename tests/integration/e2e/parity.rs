//! The built-in renderer against the `kustomize` program.
