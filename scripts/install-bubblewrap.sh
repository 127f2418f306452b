#!/usr/bin/env bash
# Makes bubblewrap work on a GitHub-hosted runner. Any other machine is its owner's to change, and the run says how.
set -euo pipefail
[ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] || exit 0
if ! command -v bwrap >/dev/null; then
    sudo apt-get update -qq
    sudo apt-get install -y -qq bubblewrap
fi
# Ubuntu's AppArmor denies it a user namespace.
if [ "$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]; then
    sudo sysctl -qw kernel.apparmor_restrict_unprivileged_userns=0
fi
