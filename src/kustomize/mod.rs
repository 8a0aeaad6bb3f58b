//! Turns a kustomization into objects. Knows nothing of stacks or engines.
