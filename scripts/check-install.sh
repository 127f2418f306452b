#!/usr/bin/env bash
# Installs the wheel, the sdist and a git URL outside the checkout, and runs the demo from each.
# With --one-demo, it runs the wheel's, and checks that the other two install the same files.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
uv build --quiet --out-dir "$work/dist" "$root"
cd "$work"

# uv cannot fetch from a shallow clone, so the last commit's files go into a repository of their own.
git init --quiet --initial-branch=main repository
git -C "$root" archive HEAD | tar -x -C repository
git -C repository add --all --force
git -C repository -c user.name=check -c user.email=check@example.invalid -c commit.gpgsign=false commit --quiet --message Copy

for source in dist/*.whl dist/*.tar.gz "git+file://$work/repository"; do
    place="$(mktemp -d "$work/install.XXXX")"
    UV_TOOL_DIR="$place/tools" UV_TOOL_BIN_DIR="$place/bin" uv tool install --quiet "$source"
    if [ "${1:-}" = --one-demo ] && [ -n "${first:-}" ]; then
        diff --recursive --exclude __pycache__ --exclude '*.dist-info' "$first"/tools/*/lib "$place"/tools/*/lib
        echo "$("$place/bin/proofrun" --version): $source installs the same files"
        continue
    fi
    first="$place"
    "$place/bin/proofrun" demo --out "$place/demo" >/dev/null
    test -s "$place/demo/site/index.html"
    echo "$("$place/bin/proofrun" --version): the demo runs from $source"
done
