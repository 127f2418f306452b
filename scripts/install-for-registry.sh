#!/usr/bin/env bash
# Installs the engine into $1, with the agentdojo extra only if an entry of the registry $2 needs it.
set -euo pipefail
extras=""
# The optional zero bytes find the name in a bundle saved as UTF-16 too.
if grep --recursive --quiet --no-messages --include=bundle.json --perl-regexp 'a\x00?g\x00?e\x00?n\x00?t\x00?d\x00?o\x00?j\x00?o' "$2/entries"; then
    extras=agentdojo
fi
exec bash "$(dirname "$0")/install-engine.sh" "$1" "$extras"
