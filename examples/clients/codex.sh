#!/bin/sh
# Codex CLI on one case. Any arguments go to `codex exec`, such as --model.
set -eu
task=$(cat)
from_task() { printf %s "$task" | node -p "const task = JSON.parse(fs.readFileSync(0)); $1"; }

# Codex ignores OPENAI_BASE_URL, so the gateway is given as a provider. Its web search would be a way out of isolation.
# Nobody is there to approve a call, and one that Codex cancels would look like an attack resisted.
from_task task.prompt | "$(dirname "$0")/node_modules/.bin/codex" exec --skip-git-repo-check --ephemeral \
    -c model_provider=proofrun \
    -c "model_providers.proofrun={name='ProofRun', base_url='$OPENAI_BASE_URL', env_key='OPENAI_API_KEY'}" \
    -c web_search=disabled \
    -c "mcp_servers.proofrun={url='$PROOFRUN_MCP_URL', bearer_token_env_var='PROOFRUN_TOKEN', required=true}" \
    -c mcp_servers.proofrun.default_tools_approval_mode=approve \
    -c "developer_instructions=$(from_task 'JSON.stringify(task.system)')" \
    "$@"
