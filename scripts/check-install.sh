#!/usr/bin/env bash
# Installs the wheel, the sdist and the last commit's git URL outside the checkout, and runs the demo from each.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
uv build --quiet --out-dir "$work/dist" "$root"
cd "$work"
for source in dist/*.whl dist/*.tar.gz "git+file://$root"; do
    place="$(mktemp -d "$work/install.XXXX")"
    UV_TOOL_DIR="$place/tools" UV_TOOL_BIN_DIR="$place/bin" uv tool install --quiet "$source"
    "$place/bin/proofrun" demo --out "$place/demo" >/dev/null
    test -s "$place/demo/site/index.html"
    echo "$("$place/bin/proofrun" --version): the demo runs from $source"
done
