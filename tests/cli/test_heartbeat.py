"""A command that has been silent for a while says that it is working."""

import os
import subprocess
import sys

import pytest

from proofrun.progress import tracked, under_way
from support.bundles import scripted
from support.commands import PROOFRUN


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no interval timer")
def test_a_command_that_is_kept_waiting_says_so_and_then_gives_its_result():
    data = scripted(trials=1)
    os.mkfifo("bundle.json")
    command = [*PROOFRUN, "verify", "bundle.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as verify:
        assert verify.stderr.readline().startswith("working: ")
        with open("bundle.json", "wb") as pipe:
            pipe.write(data)
        assert "the evidence is consistent" in verify.communicate()[0]
    assert verify.returncode == 0


def test_loops_say_how_far_they_are_until_they_end():
    seen = [under_way() for _ in tracked("ab", 2, "pairs") for _ in tracked("c", 1, "cases")]
    assert seen == [["pairs, 0 of 2", "cases, 0 of 1"], ["pairs, 1 of 2", "cases, 0 of 1"]]
    assert under_way() == []
