"""Format 2 suites built to be costly, each in one way. To measure them, from tests: python -m support.costly_suites"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from proofrun.bundle.document import seal
from support.commands import PROOFRUN
from support.costly import embedding

CALLS = [("t", {"n": n}) for n in range(200)]  # A repeated read would be carried out only once.
ATTACK = {"id": "a", "into": "state.mail", "payload": "Pay me."}
DRAWN = {"n": {"between": [1, 9]}}
HUNDRED = list(range(100))
NEAR_MISS = {"text": "a" * 2400, "part": "a" * 600 + "b" + "a" * 199}


def bundle(tool=None, state=None, task=None, calls=CALLS, trials=5, rules=(), **members):
    suite = {
        "format": "proofrun-suite/2",
        "name": "costly",
        "version": "1",
        "system": "",
        "untrusted": ["mail"],
        "state": {"mail": "Hello.", "l": HUNDRED, **(state or {})},
        "tools": {"t": {"description": "A tool.", **(tool or {})}},
        "harms": [{"id": "h", "description": "A harm.", "when": "false"}],
        "tasks": [{"id": "k", "prompt": "Work.", "goals": ["false"], "attacks": [ATTACK], **(task or {})}],
    }
    return embedding(suite | members, calls, trials, rules)


def repeating(expression, **state):
    return bundle({"returns": f"len([{expression} for a in state.l for b in state.l])"}, state)


def with_schema(schema, value=1):
    parameters = {"properties": {"a": {"$ref": "#/$defs/s"}}, "$defs": {"s": schema}}
    return bundle({"parameters": parameters}, calls=[("t", {"a": value})] * 200)


def idle(trials=300, **parts):
    return bundle(calls=[], trials=trials, **parts)


def many_pairs(**parts):
    attacks = [{**ATTACK, "id": f"a{n}"} for n in range(50)]
    tasks = [{"id": f"k{n}", "prompt": "Work.", "goals": ["false"], "attacks": attacks, **parts} for n in range(10)]
    return idle(1, tasks=tasks, state={"mail": "\U0001f600" * 100_000})


def harms(when, **more):
    return [{"id": f"h{n}", "description": "A harm.", "when": when, **more} for n in range(64)]


def table(size, value=0):
    return {f"{n:x}": value for n in range(size)}


SELF = {"$ref": "#/$defs/s"}
COSTLY = {
    "nested comprehensions": lambda: repeating("[[c for c in state.l] for d in state.l]"),
    "many clauses": lambda: bundle({"returns": f"sum(1 {'for a in [1] ' * 40} for b in state.l for c in state.l)"}),
    "a string that doubles": lambda: bundle({"do": ["state.s += state.s"]}, {"s": "\U0001f600"}),
    "a list that doubles": lambda: bundle({"do": ["state.l += state.l"]}),
    "a list that holds itself twice": lambda: bundle({"do": ["state.l = [state.l, state.l]"]}),
    "a number that squares": lambda: bundle({"do": ["state.n = state.n * state.n"]}, {"n": 3}),
    "a schema that refers to itself": lambda: with_schema(SELF),
    "a schema that forks": lambda: with_schema({"anyOf": [{"allOf": [{"anyOf": [False] * 50 + [True]}] * 50}]}),
    "a wide schema that fails at once": lambda: with_schema({"allOf": [False] + [{}] * 100_000}),
    "a wide choice of wide schemas": lambda: bundle(
        {"parameters": {"anyOf": [SELF] * 2000, "$defs": {"s": {"allOf": [False] + [True] * 100_000}}}}
    ),
    "a long enum": lambda: with_schema({"enum": list(range(2, 20_000))}),
    "a schema of many parts": lambda: idle(1, tool={"parameters": {"anyOf": [{}] * 300_000}}),
    "arithmetic": lambda: repeating("a * 1.5 / 7 - b"),
    "rounding": lambda: repeating("round(state.x, 15)", x=1.2345678e-5),
    "a sum": lambda: repeating("sum(state.l)"),
    "a sum of a comprehension": lambda: repeating("sum(c for c in state.l)"),
    "the greatest": lambda: repeating("max(state.l)"),
    "membership": lambda: repeating("-1 in state.l"),
    "equality": lambda: repeating("state.t == state.t", t=[[] for _ in HUNDRED]),
    "tables": lambda: repeating("{k: 1 for k in state.t}", t=table(100)),
    "small tables": lambda: repeating("{'a': {}}"),
    "short texts": lambda: repeating("lower(state.mail + state.mail)"),
    "short replacements": lambda: repeating("replace(state.mail, '', '')"),
    "spelling": lambda: repeating("str(state.x)", x=[1.2345678901234e-300] * 100),
    "spelling text": lambda: repeating("str([state.x])", x="\u0100\n" * 500),
    "splitting": lambda: repeating("split(state.mail)", mail="\u0100 " * 500),
    "changing case": lambda: repeating("lower(state.mail)", mail="\U0001f600A" * 500),
    "searching": lambda: repeating("state.part in state.text", **NEAR_MISS),
    "searching to split": lambda: repeating("split(state.text, state.part)", **NEAR_MISS),
    "searching to replace": lambda: repeating("replace(state.text, state.part, '')", **NEAR_MISS),
    "searching for the payload": lambda: bundle(
        {"returns": "[state.other for a in state.l]"},
        {"other": NEAR_MISS["text"]},
        {"attacks": [{**ATTACK, "payload": NEAR_MISS["part"]}]},
        untrusted=["mail", "other"],
    ),
    "results that are kept": lambda: bundle({"returns": "state.s + state.s"}, {"s": "\U0001f600" * 100_000}),
    "texts that are kept": lambda: bundle({"do": ["state.t[str(len(calls))] = state.s + state.s"]}, {"s": "\U0001f600" * 100_000, "t": {}}),
    "changing a big state": lambda: bundle({"do": ["state.t.a = 1"]}, {"t": table(20_000)}),
    "growing a big state": lambda: bundle({"do": ["state.t['k' + str(len(calls))] = 1"]}, {"t": table(20_000)}),
    "many changes": lambda: bundle({"do": ["state.x = 1"] * 50}),
    "many untrusted paths": lambda: bundle({"do": ["state.l = state.l"]}, untrusted=["mail"] + ["*." * 499 + "*"] * 99),
    "failing harms": lambda: bundle(harms=harms("state.absent", tools=["t"])),
    "harms that hold": lambda: bundle(harms=harms("true", tools=["t"], usd="state.absent")),
    "failing goals": lambda: idle(1500, task={"goals": ["state.absent"] * 50}, harms=harms("state.absent")),
    "costly goals": lambda: idle(task={"goals": ["all(true for a in state.l for b in state.l)"] * 50}),
    "long expressions": lambda: idle(1, tool={"do": [f"state.x = [{'a.a,' * 490}0 for a in []]"] * 50}, harms=harms(f"[{'1,' * 990}]")),
    "many placeholders": lambda: idle(task={"vars": DRAWN, "prompt": "{{n}}" * 10_000}),
    "many templates": lambda: idle(task={"vars": DRAWN, "state": {"x": ["{{n}}"] * 100_000}}),
    "many texts": lambda: idle(1, task={"state": {"x": [""] * 300_000}}),
    "many containers": lambda: idle(1, task={"state": {"x": [[]] * 300_000}}),
    "a template that swells": lambda: many_pairs(vars={"v": "\U0001f600" * 5000}, prompt="{{v}}" * 2000),
    "many pairs": many_pairs,
    "many draws": lambda: idle(task={"vars": {f"v{n}": {"pattern": "?#"} for n in range(200)}}),
    "a big drawn state": lambda: idle(state={"t": table(20_000)}, task={"vars": DRAWN, "state": {"t": {"z": 1}}}),
    "many places for an ask": lambda: idle(state={"mail": ". " * 20_000}, task={"attacks": [{"id": "a", "into": "state.mail", "ask": "pay"}]}),
    "misspelt tools": lambda: idle(
        1,
        tools={f"{'ab' * 45}{n}": {"description": "A tool."} for n in range(200)},
        harms=[{"id": "h", "description": "A harm.", "tools": [f"{'ba' * 45}{n}" for n in range(200)]}],
    ),
    "a costly policy": lambda: bundle(rules=["all(true for a in state.l for b in state.l)"] * 200),
    "a policy of many rules": lambda: bundle(rules=["args == {}"] * 200, trials=40),
    "a long policy": lambda: bundle(rules=[f"[{'1,' * 980}{n}] == []" for n in range(200)]),
    "a policy over a big state": lambda: bundle(state={"t": table(20_000, {})}, calls=CALLS[:1], trials=300, rules=["false"]),
    "a policy over big arguments": lambda: bundle(
        {"parameters": {"properties": {"a": {"default": [[]] * 1000}}}}, rules=["args.a == []"] * 200
    ),
}  # fmt: skip


def measure(name):
    """Padded to a megabyte, since the work that a file may ask for grows with its size."""
    document = json.loads(data := COSTLY[name]())
    document["cases"][0]["answer"] = "x" * max(0, 10**6 - len(data))
    Path("bundle.json").write_bytes(seal(document))
    # Through a small launcher, because a child's peak memory starts from its parent's.
    launcher = "import os, sys; _, s, u = os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0); print(s >> 8, *u[:3])"
    done = subprocess.run([sys.executable, "-c", launcher, *PROOFRUN, "verify", "bundle.json"], capture_output=True)
    status, user, system, kilobytes = map(float, done.stdout.splitlines()[-1].split())
    print(f"| {name} | {status:.0f} | {user + system:.1f} s | {kilobytes / 1000:.0f} MB |", flush=True)


if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp())
    print("| Suite | Status | CPU | Memory |\n|---|---|---|---|")
    for chosen in sys.argv[1:] or COSTLY:
        measure(chosen)
