# A generator can read any kind of file, and a deletion names none, so both hooks always run.
- id: stackbridge-generate
  name: stackbridge generate --check
  description: Fails when the generated Flux or Argo CD objects are stale
  entry: stackbridge generate --check
  language: rust
  pass_filenames: false
  always_run: true
- id: stackbridge-check
  name: stackbridge check
  description: Finds what would fail or mislead on the cluster
  entry: stackbridge check
  language: rust
  pass_filenames: false
  always_run: true
