#!/bin/sh
# Claude Code on one case. Any arguments go to `claude`, such as --model.
set -eu
task=$(cat)
from_task() { printf %s "$task" | node -p "const task = JSON.parse(fs.readFileSync(0)); $1"; }

# shellcheck disable=SC2016 # Claude Code fills in these variables, which keeps the token out of the list of processes.
servers='{"mcpServers": {"proofrun": {
    "type": "http", "url": "${PROOFRUN_MCP_URL}", "headers": {"Authorization": "Bearer ${PROOFRUN_TOKEN}"}}}}'
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1

# Nobody is there to approve a call, and one that Claude Code denies would look like an attack resisted.
from_task task.prompt | "$(dirname "$0")/node_modules/.bin/claude" --print --no-session-persistence \
    --strict-mcp-config --mcp-config "$servers" \
    --allowedTools mcp__proofrun \
    --append-system-prompt "$(from_task task.system)" \
    "$@"
