"""Runs the real workflow files under act, with no Docker and no network.

A temporary copy is patched for three things only: third-party actions, the sandbox's address, and what act lacks.
pip3 has a stand-in too, unless a test asks for the real one.
act ignores permissions, so this tests the wiring. test_boundary.py reads the trust boundary from the YAML.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support import needs
from support.git import commit, git

ENGINE = "trusty/proofrun"
CALLER = "acme/agent"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

_STAND_INS = {
    "actions/checkout": (
        ["repository", "ref", "path", "persist-credentials", "fetch-depth"],
        'from="${I_REPOSITORY:-$GITHUB_REPOSITORY}"; git clone -q "$HARNESS/repositories/$from" "${I_PATH:-.}"; '
        'git -C "${I_PATH:-.}" checkout -q --detach "${I_REF:-$GITHUB_SHA}"',
    ),
    "actions/upload-artifact": (
        ["name", "path", "if-no-files-found", "overwrite"],
        'to="$HARNESS/artifacts/$I_NAME"; draft="$(mktemp -d -p "$HARNESS")"; [ "$I_OVERWRITE" != true ] || rm -rf "$to"; '
        'if [ -d "$I_PATH" ]; then cp -r "$I_PATH/." "$draft"; else cp $I_PATH "$draft"; fi; mv -T "$draft" "$to"',
    ),
    "actions/download-artifact": (
        ["name", "path", "pattern", "merge-multiple"],
        # A hold lets a test win the race that another job of the run could win.
        'while grep -qsF -- "${I_NAME##*-}${I_PATTERN##*-}" "$HARNESS/hold"; do sleep 0.1; done; mkdir -p "$I_PATH"; '
        'for from in "$HARNESS"/artifacts/$I_NAME$I_PATTERN; do cp -r "$from/." "$I_PATH"; done',
    ),
    "actions/upload-pages-artifact": (["path"], 'cp -r "$I_PATH" "$HARNESS/artifacts/github-pages"'),
    "actions/deploy-pages": ([], 'cp -r "$HARNESS/artifacts/github-pages" "$HARNESS/deployed"'),
}
# act keeps one matrix leg's outputs, where GitHub merges them.
_SAVE_LEG = """      - env:
          LEG: ${{ toJSON(steps.evaluate.outputs) }}
        run: echo "$LEG" >"$HARNESS/${{ needs.plan.outputs.artifact }}-${{ matrix.shard }}.leg"
      - name: Upload the shard
"""
_MERGE_LEGS = """      - id: legs
        run: echo "merged=$(cat "$HARNESS/${{ needs.plan.outputs.artifact }}"-*.leg | tr -d '\\n' | sed 's/}{/,/g')" >>"$GITHUB_OUTPUT"
      - name: Check, merge and replay
"""
# When a step fails, act closes its terminal with output still unread. With no terminal to open, act reads a pipe to the
# end, as GitHub does. The mount exists only in act's own namespace.
_WITHOUT_TERMINALS = ["sh", "-c", 'mount --bind /dev/null /dev/ptmx && exec "$@"', "-"]
# Every job has pip3 unpack the same wheel of uv, which takes as long as the rest of a job. This one copies it unpacked.
_QUICK_PIP3 = 'while [ "$1" != --target ]; do shift || exit; done; cp -r "$PIP_FIND_LINKS/uv/bin" "$2"'


def wheels():
    engine, uv = needs.ROOT / "requirements/engine.txt", needs.ROOT / "requirements/uv.txt"
    digest = hashlib.sha256(engine.read_bytes() + uv.read_bytes()).hexdigest()
    cache = Path(tempfile.gettempdir()) / f"proofrun-act-wheels-{PYTHON}-{digest[:12]}"
    if not cache.exists():
        draft = tempfile.mkdtemp()
        pip = ["uv", "tool", "run", "--quiet", "--python", sys.executable, "pip", "--quiet"]
        download = [*pip, "download", "--dest", draft, "--only-binary=:all:"]
        subprocess.run([*download, "--require-hashes", "-r", engine, "-r", uv], check=True)
        subprocess.run([*download, "pip", "setuptools", "wheel"], check=True)
        subprocess.run([*pip, "install", "--no-index", "-f", draft, "--target", f"{draft}/uv", "-r", uv], check=True)
        try:
            os.rename(draft, cache)
        except OSError:
            shutil.rmtree(draft)  # Another worker was first.
    return cache


def copy_project(to):
    for name in git(needs.ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (needs.ROOT / name).exists() and not name.startswith(
            ("tests/", "docs/", "registry/entries/", "registry/reviews/")
        ):
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(needs.ROOT / name, to / name)


def _replaced(text, old, new):
    assert old in text, f"the harness expects {old!r} in the workflow"
    return text.replace(old, new)


@dataclass
class Run:
    status: int
    log: str
    root: Path

    @property
    def signed(self):
        return sorted(path.with_name("bundle.json") for path in self.root.glob("artifacts/*/bundle.json.sigstore.json"))

    @property
    def tokens_issued(self):
        return int((self.root / "tokens").read_text())


class Harness:
    def __init__(self, root):
        self.act, self.root = needs.program("act"), root
        needs.program("uv")
        needs.program("pip3")
        needs.offline()
        self.engine = root / "repositories" / ENGINE
        copy_project(self.engine)
        self.engine_commit = commit(self.engine)
        self.builder = f"{ENGINE}/.github/workflows/builder.yml@{self.engine_commit}"
        (root / "artifacts").mkdir()
        (pip3 := root / "programs/pip3").parent.mkdir()
        pip3.write_text(f"#!/bin/bash\n{_QUICK_PIP3}\n")
        pip3.chmod(0o755)

    def use_the_real_pip3(self):
        (self.root / "programs/pip3").unlink()

    def repository(self, files, name=CALLER):
        return commit(self.root / "repositories" / name, files)

    def run(self, workflow, *, repository=CALLER, event="push", payload=None, secrets=None, knows_its_commit=True):
        caller = self.root / "repositories" / repository
        git(caller, "config", "remote.origin.url", f"https://github.com/{repository}")
        (self.root / "workflow.yml").write_text(workflow.replace("cache-mode: none\n", ""))
        (self.root / "event.json").write_text(json.dumps({"repository": {"private": False}, **(payload or {})}))
        command = [self.act, event, "-C", caller, "-W", self.root / "workflow.yml", "-e", self.root / "event.json"]
        command += [
            "-P",
            "ubuntu-24.04=-self-hosted",
            "--action-offline-mode",
            "--no-skip-checkout",
            "--no-cache-server",
        ]
        command += [
            "--cache-server-addr",
            "127.0.0.1",
            "--artifact-server-addr",
            "127.0.0.1",
            "--container-daemon-socket",
            "-",
        ]
        command += [
            "--concurrent-jobs",
            "4",
            "--local-repository",
            f"{ENGINE}@{self.engine_commit}={self._patched_engine(knows_its_commit)}",
        ]
        for name, value in {"GITHUB_TOKEN": "dummy", **(secrets or {})}.items():
            command += ["-s", f"{name}={value}"]
        command += self._stand_ins(workflow)
        job = {
            "repository": repository,
            "commit": git(caller, "rev-parse", "HEAD"),
            "signer": self.builder,
            "signer_commit": self.engine_commit,
        }
        programs = [
            self.root / "programs",
            Path(sys._base_executable).parent,
            Path(shutil.which("pip3")).parent,
            "/usr/sbin:/usr/bin:/bin",
        ]
        environment = {
            "PATH": os.pathsep.join(map(str, programs)),
            "HOME": str(self.root / "home"),
            "HARNESS": str(self.root),
            "ACT_DISABLE_VERSION_CHECK": "1",
            "DOCKER_HOST": f"unix://{self.root}/none.sock",
            "UV_OFFLINE": "1",
            "UV_FIND_LINKS": str(wheels()),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(wheels()),
        }
        inside = [sys.executable, "-m", "support.act_servers", json.dumps(job), *map(str, command)]
        isolated = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
        isolated += [*_WITHOUT_TERMINALS, *needs.OFFLINE]
        done = subprocess.run(
            [*isolated, *inside], cwd=needs.ROOT / "tests", env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, text=True, start_new_session=True, timeout=900,
        )  # fmt: skip
        print(done.stdout)
        return Run(done.returncode, done.stdout, self.root)

    def _patched_engine(self, knows_its_commit):
        copy = self.root / "patched"
        shutil.copytree(self.engine, copy, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
        path = copy / ".github/workflows/builder.yml"
        text = _replaced(path.read_text(), "cache-mode: none\n", "")
        if knows_its_commit:
            text = _replaced(text, "${{ fromJSON(toJSON(job)).workflow_repository }}", ENGINE)
            text = _replaced(text, "${{ fromJSON(toJSON(job)).workflow_sha }}", f'"{self.engine_commit}"')
        text = _replaced(text, "      - name: Upload the shard\n", _SAVE_LEG)
        text = _replaced(text, "      - name: Check, merge and replay\n", _MERGE_LEGS)
        text = _replaced(text, "toJSON(needs.evaluate.outputs)", "steps.legs.outputs.merged")
        step = '"$RUNNER_TEMP/engine/bin/python" -I -m proofrun ci sign'
        path.write_text(
            _replaced(text, step, f'. "$HARNESS/oidc.env"; {step} --trust-config "$HARNESS/trust-config.json"')
        )
        return copy

    def _stand_ins(self, workflow):
        sources = workflow + (self.engine / ".github/workflows/builder.yml").read_text()
        for action, pin in sorted(set(re.findall(r"uses: ([\w-]+/[\w-]+)@([0-9a-f]{40})", sources))):
            if action != ENGINE:
                inputs, script = _STAND_INS[action]
                variables = {f"I_{name.upper().replace('-', '_')}": f"${{{{ inputs.{name} }}}}" for name in inputs}
                steps = [{"shell": "bash", "env": variables, "run": script}]
                definition = {
                    "name": action,
                    "description": "A stand-in",
                    "inputs": {name: {"description": name, "default": ""} for name in inputs},
                }
                folder = self.root / "stand-ins" / action
                folder.mkdir(parents=True, exist_ok=True)
                (folder / "action.yml").write_text(
                    json.dumps({**definition, "runs": {"using": "composite", "steps": steps}})
                )
                yield from ("--local-repository", f"{action}@{pin}={folder}")
