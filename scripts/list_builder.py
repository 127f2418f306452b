"""Adds a released commit to the verifier's shipped builders and to the registry's policy.

A commit cannot list itself, so run this after tagging a release, and commit the two files that it changes.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from proofrun.formats.tomlwriter import to_toml
from proofrun.kernel.checks import names
from proofrun.workflows.scaffold import BUILDER_PATH
from proofrun_verifier import load_policy

LISTS = (Path("verifier/proofrun_verifier/builders.toml"), Path("registry/policy.toml"))


def git(*arguments: str, otherwise: str) -> str:
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"error: {otherwise}")
    return done.stdout.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=names.repository, help="this project's OWNER/NAME on GitHub")
    parser.add_argument("tag", help="the release's tag")
    arguments = parser.parse_args()
    tag, workflow = arguments.tag, f"{arguments.repository}/{BUILDER_PATH}"
    commit = git("rev-parse", "--verify", f"refs/tags/{tag}^{{commit}}", otherwise=f"there is no tag {tag}")
    git("merge-base", "--is-ancestor", commit, "HEAD", otherwise=f"{tag} is not in this branch's history")
    git("cat-file", "-e", f"{commit}:{BUILDER_PATH}", otherwise=f"{tag} has no {BUILDER_PATH}")
    for path in LISTS:
        if any(listed.workflow == workflow and commit in listed.commits for listed in load_policy(path).builders):
            print(f"{path} already lists {commit}")
            continue
        with path.open("a", encoding="utf-8") as file:
            file.write(f"\n# {tag}\n" + to_toml({"builders": [{"workflow": workflow, "commits": [commit]}]}))
        print(f"Added {commit} to {path}")


if __name__ == "__main__":
    main()
