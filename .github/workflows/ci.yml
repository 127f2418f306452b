name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions: {}
cache-mode: none

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Test
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    env:
      UV_PYTHON: ${{ matrix.python }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # a test installs the released commit
          persist-credentials: false
      - name: Install uv
        run: bash scripts/install-uv.sh
      - name: Install bubblewrap
        run: bash scripts/install-bubblewrap.sh
      - run: npm install --prefix examples/mcp-node && npm install --prefix tests/browser && npm install --prefix tests/servers
      - run: uv run --all-extras --all-groups pytest tests # naming the folder takes the slow tests too

  readme:
    name: The README's tests, with no extras and no bubblewrap
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install uv
        run: bash scripts/install-uv.sh
      - run: uv run pytest

  lint:
    name: Lint
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install uv
        run: bash scripts/install-uv.sh
      - run: uv sync --all-extras --group lint
      - run: uv run ruff check . && uv run ruff format --check .
      - run: uv run mypy
      - run: uv run lint-imports

  install:
    name: Install
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install uv
        run: bash scripts/install-uv.sh
      - run: bash scripts/check-install.sh

  # The other jobs resolve pyproject.toml afresh. Only this one shows that the pins in requirements/ fit together.
  engine:
    name: Engine
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        extras: ["", "mcp", "agentdojo", "agentdojo mcp"]
    env:
      EXTRAS: ${{ matrix.extras }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install uv
        run: bash scripts/install-uv.sh
      - run: bash scripts/install-engine.sh "$RUNNER_TEMP/engine" "$EXTRAS"
      - name: Import each extra and run the demo
        run: |
          for extra in $EXTRAS; do "$RUNNER_TEMP/engine/bin/python" -I -c "import $extra"; done
          "$RUNNER_TEMP/engine/bin/python" -I -m proofrun demo --out "$RUNNER_TEMP/demo"
