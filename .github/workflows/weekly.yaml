name: Weekly

# What takes too long for each change.
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  chaos:
    runs-on: ubuntu-24.04
    container: python:3.13-bookworm  # The tests install Debian's packages.
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: make chaos

  models:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - run: make programs
      - run: tools/cluster/e2e --models
