# Runs each real client's newest release through the gateway, so that a change in one is seen before users meet it.
name: Clients

on:
  schedule:
    - cron: "17 5 * * 1,4"
  workflow_dispatch:

permissions: {}
cache-mode: none

concurrency:
  group: clients
  cancel-in-progress: true

jobs:
  newest:
    name: Newest clients
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
    env:
      PROOFRUN_EXHAUSTIVE: "1"
      PROOFRUN_REQUIRE_ALL: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install uv
        run: bash scripts/install-uv.sh
      - name: Install bubblewrap
        run: bash scripts/install-bubblewrap.sh
      - run: bash scripts/install-clients.sh --newest
      - name: List the versions
        run: uv pip list --python examples/clients/.venv && npm query --prefix examples/clients ':root > *' | grep '"pkgid"'
      - run: uv run --extra mcp pytest tests/agents/gateway/test_clients.py
