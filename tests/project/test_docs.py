"""`sh` blocks are run as written. `console` blocks need a key or GitHub, so they are only parsed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

import proofrun.cli
from proofrun import __version__
from support import needs
from support.commands import cli, process

PAGES = {
    path.relative_to(needs.ROOT).as_posix(): path
    for path in (*needs.ROOT.glob("*.md"), *needs.ROOT.glob("docs/**/*.md"))
}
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


def parse(words):
    """As the real command does, with its choices, ranges and required arguments. Nothing runs."""
    command, context = proofrun.cli.proofrun, None
    while isinstance(command, click.Group):
        context = click.Context(command, context)
        command, words = command.get_command(context, words[0]), words[1:]
        assert command, "no such command"
    command.make_context(command.name, words, context).close()


def command_lines(text):
    text = re.sub(r"\$\(.*?\)|\bCOMMIT\b", "c" * 40, text.replace("\\\n", " "))
    lines = re.findall(r"^ *proofrun (.*)", text, re.MULTILINE)
    return [shlex.split(re.split(r" [|>] ", line)[0], comments=True) for line in lines]


@pytest.mark.parametrize("page", sorted(name for name, text in TEXTS.items() if command_lines(text)))
def test_a_pages_commands_parse(page):
    for words in command_lines(TEXTS[page]):
        parse(words)


def test_every_link_leads_to_a_file_and_a_heading():
    for page, text in TEXTS.items():
        for target, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", text):
            linked = PAGES[page].parent / target if target else PAGES[page]
            assert linked.exists(), f"{page}: {target}"
            assert not anchor or anchor in anchors(linked.read_text(encoding="utf-8")), f"{page}: {target}#{anchor}"


def test_each_threat_cites_tests_that_ci_runs_and_that_name_its_check():
    tests = needs.tests_by_name()
    tables = re.findall(r"\| Stopped by \| Test \|\n.*\n((?:\|.*\n)+)", TEXTS["docs/design/threats.md"])
    assert tables
    for row in "".join(tables).splitlines():
        *_, stopped_by, cited, _ = row.split("|")
        sources = [tests[name] for name in re.findall(r"`(\w+)`", cited)]
        assert sources, row
        assert not any(re.search(r"mark\.(exhaustive|skip|xfail)", source) for source in sources), row
        for group, check in re.findall(r"`([a-z]+\.)([a-z_]*)\*?`", stopped_by):
            assert any(group in source and check in source for source in sources), row


@pytest.mark.parametrize("path", list(commands()), ids=" ".join)
def test_each_commands_help_has_examples_that_parse(path):
    examples = command_lines(re.split(r"Examples?:\n", cli(*path, "--help").out)[1])
    assert tuple(examples[0][: len(path)]) == path
    for words in examples:
        parse(words)


def test_version_and_completion():
    assert process("--version").out == f"proofrun {__version__}\n"
    completing = {"_PROOFRUN_COMPLETE": "bash_complete", "COMP_WORDS": "proofrun verify --require-t", "COMP_CWORD": "2"}
    assert process(env=completing).out == "plain,--require-tier\n"
