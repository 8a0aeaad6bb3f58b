name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/lint
      - run: cargo test --locked
      - uses: actions/checkout@v5
        with:
          repository: argoproj/argo-cd
          ref: v3.5.1
          sparse-checkout: manifests/crds
          path: target/argo-cd
          persist-credentials: false
      - run: scripts/e2e
        env:
          STACKBRIDGE_ARGO_CRDS: ${{ github.workspace }}/target/argo-cd/manifests/crds

  sample:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: ./
        with:
          args: generate --check
      - uses: ./
        if: ${{ !cancelled() }}
        with:
          args: check --format github
      - uses: ./
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        with:
          args: diff --format github --comment
