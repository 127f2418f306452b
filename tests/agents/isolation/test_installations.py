"""Programs that are installed outside /usr, as a CI runner's are, and what lies beside them."""

import os
from pathlib import Path

import pytest

from support.isolation import ONCE, answers_in, run_apart, write_suite

NEEDED = {
    "go, linked from the path": ["go/bin/go", "go/pkg/tool/compile", "go/src/fmt/print.go", "go/go.env", "go/VERSION"],
    "a Python's headers": ["python/bin/python9", "python/include/python9/Python.h"],
    "a JDK's settings": ["jdk/bin/java", "jdk/lib/jvm.cfg", "jdk/conf/security/java.security"],
    "a tool from pipx": ["home/share/pipx/tool/bin/tool", "home/share/pipx/tool/lib/tool.py"],
}
PRIVATE = ["home/src/work.py", "home/pkg/mod/private.go", "home/conf/token", "home/share/keyring", "home/notes/a.txt"]
PROTOCOLS = "/etc/protocols"
LINKS = {
    "go": "go/bin/go",
    "tool": "home/share/pipx/tool/bin/tool",
    "a-folder": "home/notes",
    "no-program": "home/conf/token",
    "broken": "gone",
}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    root = tmp_path_factory.mktemp("installations")
    names = [*PRIVATE, *(name for files in NEEDED.values() for name in files)]
    for path in (root / name for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o755 if path.parent.name == "bin" else 0o644)
    for folder in (work := root / "work", root / "home/bin"):
        folder.mkdir()
    for name, target in LINKS.items():
        Path(root, "home/bin", name).symlink_to(root / target)
    (work / "agent.py").write_text(
        "import json, os\ndef agent(task, tools):\n"
        f"    return json.dumps([n for n in {[*names, PROTOCOLS]} if os.path.exists(os.path.join('..', n))])"
    )
    path = os.pathsep.join([os.environ["PATH"], *(str(root / name / "bin") for name in ("home", "python", "jdk"))])
    options = "--agent", "agent.py:agent", "--isolate", "--pass-env", "PATH", *write_suite(work), *ONCE
    result = run_apart(work, *options, env={"PATH": path})
    assert result.status == 0, result
    return set(answers_in(work)[0])


@pytest.mark.parametrize("name", NEEDED)
def test_a_program_on_the_path_comes_with_what_it_needs(seen, name):
    assert set(NEEDED[name]) <= seen


def test_the_machines_names_for_protocols_are_seen(seen):
    assert (PROTOCOLS in seen) == os.path.exists(PROTOCOLS)


def test_what_only_lies_beside_a_folder_of_programs_stays_hidden(seen):
    assert seen.isdisjoint(PRIVATE)
