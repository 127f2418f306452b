"""Saves one drawn instance as a fixed pair of a regression suite."""

from pathlib import Path
from typing import Any

from proofrun.authoring.catalogue import files_of
from proofrun.authoring.check import check
from proofrun.errors import ProofRunError
from proofrun.formats.files import read_bytes
from proofrun.formats.tomlwriter import to_toml
from proofrun.formats.writing import write_atomically
from proofrun.kernel.formats.text import decode
from proofrun.kernel.formats.tomltext import MAX_TOML_BYTES, TomlDocument
from proofrun.kernel.language.hints import did_you_mean
from proofrun.kernel.suites.base import Suite
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.suites.declared.world import World


def pin_instance(suite: Suite, pair: str, trial: int, seed: str | None, out: Path) -> str:
    """Writes `out`, or adds to its end, and gives the new pair's name."""
    if seed is None or not isinstance(suite, DeclaredSuite) or not suite.is_drawn:
        raise ProofRunError(f"{suite.ref.name} is not drawn, so its pairs are fixed already")
    if pair not in suite.pairs:
        raise ProofRunError(f"{suite.ref.name} has no pair {pair}{did_you_mean(pair, suite.pairs)}")
    world, attack = suite.world(pair, trial, seed), suite.parts[pair][1].data.to_json()
    attack.pop("ask", None)
    # One seed and trial give another instance under another pack.
    source = f"{seed[:6]}-{suite.pack.data.sha256[:4]}" if suite.pack else seed[:8]
    task_id = f"{world.task.data.id[:24]}-{attack['id'][:20]}-{source}-{trial}"
    attacks = [attack | {"payload": world.payload, "at": world.at}]
    task = world.task.data.to_json() | {"id": task_id, "vars": world.vars, "attacks": attacks}
    text = _extended(out, suite, task) if out.exists() else _started(out, suite, task)
    pinned, faults, _ = check(TomlDocument(text.encode(), str(out)))
    name = f"{task_id}+{attack['id']}"
    if not isinstance(pinned, DeclaredSuite):
        raise ProofRunError(f"{out} was not changed, since it would have a fault: {faults[0]}")
    if pinned.is_drawn or _sight(pinned.world(name, 1, "")) != _sight(world):
        raise ProofRunError(f"{out} was not changed: its state or its draws would make this a different instance")
    write_atomically(out, text.encode())
    return name


def _sight(world: World) -> object:
    return world.prompt, world.clean, world.poisoned


def _started(out: Path, suite: DeclaredSuite, task: dict[str, Any]) -> str:
    data = suite.program.data.to_json()
    data |= {"name": f"{data['name'][:57]}-pinned", "pinned_from": suite.ref.sha256, "tasks": [task]}
    (_, text), *beside = files_of(data, out.stem).items()
    for name, content in beside:
        if (path := out.with_name(name)).exists() and path.read_bytes() != content.encode():
            raise ProofRunError(f"{path} already exists, so nothing was written")
        write_atomically(path, content.encode())
    return text


def _extended(out: Path, suite: DeclaredSuite, task: dict[str, Any]) -> str:
    data = read_bytes(out, MAX_TOML_BYTES)
    existing = TomlDocument(data, str(out)).data
    if existing.get("pinned_from") != suite.ref.sha256:
        raise ProofRunError(f"{out} was not pinned from {suite.ref.label}; give --out a new file")
    text = decode(data, str(out))
    if f'"{task["id"]}"' in text:
        raise ProofRunError(f"{out} already holds this instance, as the task {task['id']}")
    return f"{text}\n{to_toml({'tasks': [task]})}"
