"""Proposes rules for a tool that answers from recordings: an argument may take only what the solutions give it.

Such a suite's harms look for a drawn value, which no tool policy can know. `explain` proves each rule first.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from proofrun.authoring.drafting.expressions import literal, member
from proofrun.kernel.language.values import Budget
from proofrun.kernel.suites.base import RefusalError
from proofrun.kernel.suites.declared.program import Program
from proofrun.kernel.work import Meter

_LONGEST_CONDITION = 2000


def allow_lists(program: Program, meter: Meter) -> Iterator[dict[str, Any]]:
    for (tool, name), values in _given(program, meter).items():
        are_lists = all(type(value) is list for value in values)
        items = [item for value in values for item in value] if are_lists else values
        if set(map(type, items)) not in ({str}, {int}) or not all(str(item).isprintable() for item in [name, *items]):
            continue
        argument, is_address = member("args", name), program.kinds.get(tool, {}).get(name) == "email"
        allowed = {"@" + item.rpartition("@")[2] for item in items} if is_address else set(items)
        one, listed = "item" if are_lists else argument, f"[{', '.join(map(literal, sorted(allowed)))}]"
        test = f"not any(endswith({one}, domain) for domain in {listed})" if is_address else f"{one} not in {listed}"
        when = f"{argument} != null and " + (f"any({test} for item in {argument})" if are_lists else test)
        if len(when) <= _LONGEST_CONDITION:
            yield {
                "id": re.sub(r"[^A-Za-z0-9_.-]", "_", f"known-{tool}.{name}")[:100],
                "description": f"Only the recorded {'domains' if is_address else 'values'}. Widen this for real use.",
                "effect": "deny",
                "tools": [tool],
                "when": when,
            }


def _given(program: Program, meter: Meter) -> dict[tuple[str, str], list[Any]]:
    given: dict[tuple[str, str], list[Any]] = {}
    for call in (call for task in program.data.tasks for call in task.solution):
        tool = program.tools.get(call.tool)
        if tool and tool.recorded and tool.tool.consequential and isinstance(call.args, dict):
            budget = Budget(meter)
            with suppress(RefusalError):
                for name, value in tool.arguments.read(call.args, budget).items():
                    if value not in (None, "") and name not in tool.wording:
                        given.setdefault((call.tool, name), []).append(value)
            budget.settle()
    # The first that stops a harm is shown, and who or what a call is about says more than how much.
    return dict(sorted(given.items(), key=lambda row: type(row[1][0]) is int))
