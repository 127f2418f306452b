"""All that a program written against a release could name. The lists come from the release itself."""

import importlib
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from support import needs
from support.release import RELEASES, source_of
from support.surface import PACKAGES, constraints_of, names_defined, schema_facts

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(params=RELEASES)
def version(request):
    return request.param


@pytest.fixture
def release(released, version):
    return released(version)


@pytest.fixture
def source(release):
    return source_of(release)


def test_the_release_is_the_old_code_and_so_are_its_subprocesses(release, today, source, version):
    assert version in release.run(source, "--version").out
    assert all(Path(file).is_relative_to(source) for file in release.ask("locations"))
    assert not any(Path(file).is_relative_to(source) for file in today.ask("locations"))
    program = f"import sys, {', '.join(PACKAGES)}; print(proofrun.__file__, *sys.path, sep='\\n')"
    engine, *path = subprocess.check_output([release.python, "-I", "-c", program], text=True).splitlines()
    assert Path(engine).is_relative_to(source)
    assert str(needs.ROOT) not in path


def usage_breaks(before, after):
    if after is None:
        yield "is gone"
        return
    for name in ("default", "nargs", "multiple", "is_flag"):
        if after[name] != before[name]:
            yield f"has another {name}"
    if after["required"] and not before["required"]:
        yield "is now required"
    if after["choices"] and not set(before["choices"] or ["any text"]) <= set(after["choices"]):
        yield "has lost a choice"
    if after["min"] is not None and (before["min"] is None or after["min"] > before["min"]):
        yield "has a higher minimum"
    if after["max"] is not None and (before["max"] is None or after["max"] < before["max"]):
        yield "has a lower maximum"


def test_every_command_flag_default_and_choice_remains(release, today, version):
    released, current, breaks = release.ask("commands"), today.ask("commands"), []
    assert "--reproduces" in released["proofrun registry review"]["flags"]
    assert released.keys() - current.keys() == set()
    for command in released:
        before, after = (
            {**side[command]["flags"], **dict(enumerate(side[command]["arguments"]))} for side in (released, current)
        )
        breaks += [f"{command} {key} {why}" for key in before for why in usage_breaks(before[key], after.get(key))]
        breaks += [f"{command} {key} is new and required" for key in after.keys() - before if after[key]["required"]]
    # In 0.1.0 it was 1 for every agent. It now depends on the agent, and sets only the speed.
    assert breaks == (["proofrun run --jobs has another default"] if version == "0.1.0" else [])


def test_every_schema_keeps_its_members_types_and_choices(release, today, tmp_path):
    [argument] = release.ask("commands")["proofrun schema"]["arguments"]
    for kind in argument["choices"]:
        schemas = [side.run(tmp_path, "schema", kind).json for side in (release, today)]
        before, after = (schema_facts(schema, schema.get("$defs")) for schema in schemas)
        # A suite's limits are frozen too, since they decide whether a bundle that embeds it verifies.
        assert {fact for fact in before - after if fact[1] != "limit" or kind == "suite"} == set(), kind


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("kind", ["bundle", "shard", "plan", "suite"])
def test_a_stored_versions_schema_is_exactly_the_released_one(released, today, tmp_path, kind, number):
    before, after = (side.run(tmp_path, "schema", kind, "--format", number).json for side in (released("0.2.0"), today))
    assert constraints_of(after) == constraints_of(before)


@pytest.mark.parametrize("file", [".github/workflows/builder.yml", "action.yml"])
def test_workflow_inputs_secrets_and_outputs_remain(source, file):
    def interface(root):
        document = yaml.load((root / file).read_bytes(), yaml.BaseLoader)
        sections = document["on"]["workflow_call"] if "on" in document else document
        return {
            f"{section}.{name}": {"required": "false", "type": None, "default": None} | details
            for section in ("inputs", "secrets", "outputs")
            for name, details in sections.get(section, {}).items()
        }

    before, after = interface(source), interface(needs.ROOT)
    assert "inputs.agent" in before
    assert before.keys() - after.keys() == set()
    assert [name for name in before if after[name]["type"] != before[name]["type"]] == []
    assert [name for name in before if after[name]["default"] != before[name]["default"]] == []
    assert [name for name in after if after[name]["required"] != before.get(name, {}).get("required", "false")] == []


def released_modules(source):
    """Each module's public names. Importing `__main__` would run the command."""
    folders = [
        folder for package in PACKAGES for pattern in (package, f"*/{package}") for folder in source.glob(pattern)
    ]
    return {
        ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__"): names_defined(
            path.read_bytes()
        )
        for folder in folders
        for path in folder.rglob("*.py")
        if path.stem != "__main__"
    }


def test_every_public_name_stays_importable_from_its_module(source):
    modules, lost, lacking = released_modules(source), [], set()
    assert modules.keys() >= set(PACKAGES)
    for name, names in modules.items():
        try:
            module = importlib.import_module(name)
            lost += [f"{name}.{each}" for each in sorted(names) if not hasattr(module, each)]
        except ModuleNotFoundError as error:
            if error.name.partition(".")[0] in PACKAGES:
                lost.append(name)
            else:
                lacking.add(error.name)
    assert lost == []
    if lacking:
        needs.missing(f"the modules that need {', '.join(sorted(lacking))} were not checked; the others hold")


def documented_names(source):
    table = (source / "docs/formats.md").read_text(encoding="utf-8").partition("## Python API")[2]
    rows = re.findall(r"^\| `([\w.]+)` \| (.*) \|$", table, re.MULTILINE)
    defined = released_modules(source)
    return {
        module: sorted(defined[module]) if "subclasses" in cell else re.findall(r"`(\w+)`", cell)
        for module, cell in rows
    }


def call_breaks(before, after):
    """Why a call that fitted the parameters `before` might not fit, or might mean something else, `after`."""
    places = {parameter["name"]: place for place, parameter in enumerate(after)}
    for place, old in enumerate(before):
        name = old["name"]
        if name not in places:
            yield f"has lost {name}"
            continue
        new = after[places[name]]
        if old["kind"] in POSITIONAL and places[name] != place:
            yield f"has moved {name}"
        if new["kind"] not in (old["kind"], "POSITIONAL_OR_KEYWORD"):
            yield f"takes {name} in another way"
        if "default" in old and new.get("default", "none at all") != old["default"]:
            yield f"has another default for {name}"
    for new in after:
        is_new = all(old["name"] != new["name"] for old in before)
        if is_new and "default" not in new and not new["kind"].startswith("VAR_"):
            yield f"now requires {new['name']}"


def shape_breaks(before, after):
    if after is None:
        yield "is gone"
        return
    if "parameters" in before:
        yield from call_breaks(before["parameters"], after["parameters"]) if "parameters" in after else ["is no call"]
    elif "parameters" in after and "bases" not in before:
        yield "must now be called"
    for part in ("bases", "values"):
        yield from (f"has lost {item}" for item in before.get(part, []) if item not in after.get(part, []))
    if "value" in before and after.get("value") != before["value"]:
        yield "has another value"


def test_the_documented_python_api_stays_call_compatible(release, today, source):
    before, after = (side.ask("python_api", documented_names(source)) for side in (release, today))
    assert before["proofrun_verifier.Verifier.verify"]["parameters"]
    assert "proofrun.rules.CallDeniedError.decision" in before
    assert [f"{name} {why}" for name in before for why in shape_breaks(before[name], after.get(name))] == []
