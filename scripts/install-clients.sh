#!/usr/bin/env bash
# Installs the real clients of examples/clients, apart from the project's own environment.
# With --newest, it takes each one's latest release in place of the pinned one.
set -euo pipefail
cd "$(dirname "$0")/../examples/clients"

uv venv --quiet --allow-existing --no-project .venv
# An isolated agent cannot write bytecode, so every case would compile its libraries.
install=(uv pip install --quiet --python .venv --compile-bytecode)
if [ "${1:-}" = --newest ]; then
    sed 's/==.*//' requirements.txt | "${install[@]}" --exclude-newer "$(date -u +%FT%TZ)" --upgrade --requirement -
    node -p 'Object.keys(require("./package.json").dependencies).join("@latest\n") + "@latest"' |
        xargs npm install --silent --no-save --no-package-lock
else
    "${install[@]}" --requirement requirements.txt
    npm install --silent --no-package-lock
fi
