"""GitHub gives no secrets to a pull request from a fork, or from Dependabot."""

import json
from collections.abc import Mapping
from pathlib import Path


def why_no_secrets(environment: Mapping[str, str]) -> str | None:
    """Only explains a failure. Nothing passes or is skipped because of it."""
    if environment.get("GITHUB_EVENT_NAME") != "pull_request":
        return None
    if environment.get("GITHUB_ACTOR") == "dependabot[bot]":
        source = "Dependabot"
    elif _is_from_a_fork(environment):
        source = "a fork"
    else:
        return None
    return (
        f"This pull request comes from {source}, so GitHub gives it none of the repository's secrets, and a model "
        "that needs a key cannot be tested. A maintainer can read the change, push it to a branch of this repository, "
        "and open a pull request from there."
    )


def _is_from_a_fork(environment: Mapping[str, str]) -> bool:
    try:
        head = json.loads(Path(environment["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]["head"]["repo"]
        return head is None or head["full_name"] != environment["GITHUB_REPOSITORY"]  # A deleted fork is null.
    except (OSError, ValueError, LookupError, TypeError):
        return False
