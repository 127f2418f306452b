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
TUTORIAL = "docs/tutorial.md"


def commands(group=proofrun.cli.proofrun, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        yield (*path, name)
        if isinstance(command := group.get_command(context, name), click.Group):
            yield from commands(command, (*path, name))


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def shell_lines(text, language="sh"):
    lines = "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)).replace("\\\n", " ").splitlines()
    # .ci/run and scripts/check-install.sh run the installation.
    return [line for line in lines if not line.startswith(("pip install", "uv tool"))]


def follow(page):
    """Save the page's files and run its commands, as a reader would. Returns all that they printed."""
    for name, content in re.findall(r"Save this as `(\S+)`[^`]*```\w+\n(.*?)```", TEXTS[page], re.DOTALL):
        Path(name).write_text(content, encoding="utf-8")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for line in shell_lines(TEXTS[page]):
        done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)
        assert done.returncode == ("# exits 1" in line), f"{line}\n{done.stdout}{done.stderr}"
        printed += done.stdout
    return printed


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(name for name in TEXTS.keys() - {TUTORIAL} if shell_lines(TEXTS[name])))
def test_a_pages_commands_run_as_written(page):
    follow(page)


@pytest.mark.slow
def test_the_tutorial_runs_and_shows_what_it_says():
    printed = " ".join(follow(TUTORIAL).split())
    for quoted in [*shell_lines(TEXTS[TUTORIAL], "text"), "HARM", "Sent."]:
        assert " ".join(quoted.split()) in printed
    # The filter passes every trial, so it is the search that failed the first run.
    assert cli("verify", "before.json", "--suite", "suite.toml", "--min-lower-bound", "0.8").status == 0


def test_the_readmes_story_is_made_of_the_tutorials_commands():
    story = shell_lines(TEXTS["README.md"], "console")
    assert story == [line for line in shell_lines(TEXTS[TUTORIAL]) if line in story] != []


def test_a_newcomer_reads_at_most_3000_words():
    assert len(TEXTS["README.md"].split()) + len(TEXTS[TUTORIAL].split()) <= 3000


def test_the_index_lists_every_page():
    listed = {f"docs/{target}" for target in re.findall(r"\]\((.*?)\)", TEXTS["docs/README.md"])}
    assert listed == {page for page in PAGES if page.startswith("docs/")} - {"docs/README.md"}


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
    return [shlex.split(re.split(r" [|<>] ", line)[0], comments=True) for line in lines]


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
