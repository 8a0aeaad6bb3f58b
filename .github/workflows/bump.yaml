# Proposes newer versions for the sample platform.
#
# A pull request that is opened with the default token starts no workflow, so required checks never
# report. Set the secret STACKBRIDGE_TOKEN, or a GitHub App's ID and private key.
name: Bump

on:
  schedule:
    - cron: "17 5 * * 1-5"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency:
  group: stackbridge-bump

jobs:
  bump:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      # Renders every change before proposing it. One that breaks a unit becomes a draft.
      - uses: ./
        with:
          args: bump --pr
          token: ${{ secrets.STACKBRIDGE_TOKEN }}
        env:
          STACKBRIDGE_APP_ID: ${{ vars.STACKBRIDGE_APP_ID }}
          STACKBRIDGE_APP_PRIVATE_KEY: ${{ secrets.STACKBRIDGE_APP_PRIVATE_KEY }}
