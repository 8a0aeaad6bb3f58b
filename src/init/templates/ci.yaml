# Reviews every pull request. Replace YOUR_ORG with the owner of the stackbridge repository you use.
name: stackbridge

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: stackbridge-${{ github.ref }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: YOUR_ORG/stackbridge@v0.1.0
      - name: The generated objects are up to date
        run: stackbridge generate --check
      - name: Nothing would fail on the cluster
        if: ${{ !cancelled() }}
        run: stackbridge check --format github
      # Add `--fail-on danger` to block a merge that deletes data.
      - name: What this does to each environment
        if: ${{ !cancelled() }}
        run: stackbridge diff --format github --comment
        env:
          GITHUB_TOKEN: ${{ github.token }}
