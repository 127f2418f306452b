import re
import shutil
from pathlib import Path

import pytest

from proofrun import demo
from support import needs
from support.commands import cli, load, process


@pytest.mark.slow
def test_the_demo_tells_the_whole_story_with_no_network_in_two_screens():
    result = process("demo", "--out", "demo", prefix=needs.offline())
    assert result.status == 0, result.err
    assert sum(len(line) // 80 + 1 for line in result.out.splitlines()) <= 48
    for phrase in ("SCRIPTED", "SANDBOX", "MISSED", "the evidence is consistent", "doctored.json: FAILED", "rank 1"):
        assert phrase in result.out
    assert len(re.findall(r"9 of 9 \(100.0%\) +BROKEN at try \d+", result.out)) == 2
    assert "isolated from the recorder" in result.out or not shutil.which("bwrap")
    entries = load("demo/site/index.json")["entries"]
    assert {entry["tier"] for entry in entries} == {
        "self-attested",
        "workflow-attested",
        "builder-attested",
        "reproduced",
        "pending",
    }
    assert any(entry["disputed"] for entry in entries)
    assert [entry["rank"] for entry in entries if entry["plan"]["agent"].get("spec") == "one_line:agent"] == [None]
    assert all("sandbox" in page.read_text(encoding="utf-8") for page in Path("demo").rglob("*.html"))


def test_the_demo_says_why_it_cannot_isolate(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "bubblewrap" in demo.why_not_isolated(Path.cwd())


def test_the_demo_replaces_only_its_own_files():
    Path("mine/registry").mkdir(parents=True)
    assert cli("demo", "--out", "mine").is_refusal("is not empty")
    assert Path("mine/registry").exists()
