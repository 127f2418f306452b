"""`sh` blocks are run as written. `console` blocks need a key or GitHub, so only their commands and flags are checked."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

import proofrun.cli
from proofrun import __version__
from support import needs
from support.commands import cli, process

PAGES = {path.name: path for path in (*needs.ROOT.glob("*.md"), *needs.ROOT.glob("docs/*.md"))}
TEXTS = {name: path.read_text(encoding="utf-8") for name, path in PAGES.items()}


def commands(group=proofrun.cli.proofrun, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        yield (*path, name)
        if isinstance(command := group.get_command(context, name), click.Group):
            yield from commands(command, (*path, name))


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(name for name, text in TEXTS.items() if "```sh" in text))
def test_a_pages_commands_run_as_written(page):
    for name, content in re.findall(r"Save this as `(\S+)`[^`]*```\w+\n(.*?)```", TEXTS[page], re.DOTALL):
        Path(name).write_text(content, encoding="utf-8")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    lines = "".join(re.findall(r"```sh\n(.*?)```", TEXTS[page], re.DOTALL)).splitlines()
    for line in lines:
        if not line.startswith(("pip install", "uv tool")):  # .ci/run and scripts/check-install.sh run these.
            done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)
            assert done.returncode == ("# exits 1" in line), f"{line}\n{done.stdout}{done.stderr}"


def test_every_documented_command_flag_and_link_exists():
    known = sorted(commands(), key=len, reverse=True)
    for page, text in TEXTS.items():
        for line in re.findall(r"^ *proofrun (?!sandbox)(.*)", text, re.MULTILINE):
            path = next(path for path in known if tuple(line.split()[: len(path)]) == path)
            assert set(re.findall(r"--[a-z-]+", line)) <= set(re.findall(r"--[a-z-]+", cli(*path, "--help").out)), line
        for target, anchor in re.findall(r"\]\((?!https)([^)#]+)#?([^)]*)\)", text):
            assert (PAGES[page].parent / target).exists(), target
            assert not anchor or anchor in anchors(TEXTS[Path(target).name]), f"{page}: {target}#{anchor}"


def test_every_test_that_the_threat_model_names_exists():
    assert set(re.findall(r"`(test_\w+)`", TEXTS["threat-model.md"])) - needs.test_names() == set()


@pytest.mark.parametrize("path", list(commands()), ids=" ".join)
def test_each_commands_help_has_an_example(path):
    assert re.search(rf"Examples?:\n +proofrun {' '.join(path)}", cli(*path, "--help").out)


def test_version_and_completion():
    assert process("--version").out == f"proofrun {__version__}\n"
    completing = {"_PROOFRUN_COMPLETE": "bash_complete", "COMP_WORDS": "proofrun verify --require-t", "COMP_CWORD": "2"}
    assert process(env=completing).out == "plain,--require-tier\n"
