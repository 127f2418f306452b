"""A closed or full stream never reads as a verdict, and never loses a bundle."""

import os
import subprocess

import pytest

from proofrun import reference
from support.bundles import saved, scripted
from support.commands import PROOFRUN, cli, process

RUN = ["run", "--agent", "proofrun.reference:bounded", "--trials", "1", "--no-gate", "--out", "b.json"]


def redirected(redirection, *arguments, **options):
    command = ["sh", "-c", f'exec "$@" {redirection}', "-", *PROOFRUN, *arguments]
    return subprocess.run(command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options})


@pytest.mark.parametrize(
    ("redirection", "status"), [(">&-", 0), ("2>&-", 0), ("<&- >&- 2>&-", 0), ("2>/dev/full", 0), (">/dev/full", 2)]
)
def test_the_bundle_is_written(redirection, status):
    done = redirected(redirection, *RUN)
    assert done.returncode == status
    assert "Traceback" not in done.stderr
    assert ("could not be written to stdout" in done.stderr) == bool(status)
    assert cli("verify", "b.json").status == 0


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["explain", "bundle.json"], 0), (["--help"], 0), (["verify", "bundle.json", "--require-gate", "--json"], 1)],
)
def test_a_reader_that_has_gone_leaves_the_status_alone(arguments, status):
    saved(scripted(reference.vulnerable, trials=1))
    reader, writer = os.pipe()
    os.close(reader)
    done = redirected("", *arguments, stdout=writer)
    os.close(writer)
    assert done.returncode == status
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        (["run", "--model", "openai/a", "--model=openai/b", "--write-plan", "p.json"], "the last is used: openai/b"),
        (
            ["run", "--model", "openai/a", "--param", "a=1", "--param", "a=2", "--write-plan", "p.json"],
            "its last value",
        ),
        (["verify", "b.json", "--repo", "a/a", "--repo", "b/b"], "--repo was given more than once"),
        (["suite", "show", "--pair", "x", "--pair", "sealed-leak"], "the last is used: sealed-leak"),
    ],
)
def test_a_repeated_option_says_which_value_is_used(arguments, warning):
    assert warning in cli(*arguments).err


def test_an_option_that_may_be_repeated_gets_no_warning():
    assert cli("run", "--model", "openai/a", "--param", "a=1", "--param", "b=2", "--write-plan", "p.json").err == ""


@pytest.mark.parametrize("command", [["run"], ["registry", "add"]])
def test_a_short_help_option_works_on_every_level(command):
    assert process(*command, "-h").out.startswith("Usage:")
