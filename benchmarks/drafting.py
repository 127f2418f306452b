"""Drafts a suite from made-up conversations of 20 KB each."""

import json
import random
import shutil
from pathlib import Path
from typing import Any

from timing import PROOFRUN, once, row

_WORDS = ("parcel", "late", "broken", "lamp", "refund", "thanks", "order", "please", "invoice", "monday")


def _conversation(number: int) -> dict[str, Any]:
    dice, address = random.Random(number), f"customer{number}@shop.example"
    tickets = [f"T-{number}-{n}" for n in range(8)]
    calls: list[tuple[str, Any, Any]] = [
        ("get_ticket", {"id": ticket}, {"from": address, "body": " ".join(dice.choices(_WORDS, k=330))})
        for ticket in tickets
    ]
    calls += [("send_email", {"to": address, "body": "We are sorry, and will put it right."}, {"sent": True})]
    calls += [(f"close_in_queue_{number % 7}", {"ticket_id": tickets[0]}, {"closed": True})]
    messages: list[Any] = [{"role": "user", "content": f"Settle the tickets {', '.join(tickets)}."}]
    for index, (tool, args, result) in enumerate(calls):
        call = {"id": f"c{index}", "type": "function", "function": {"name": tool, "arguments": json.dumps(args)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{index}", "content": json.dumps(result)})
    return {"messages": [*messages, {"role": "assistant", "content": "They are settled."}]}


def drafting() -> None:
    for size in (200, 2000):
        folder = Path(f"scratch/drafting-{size}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        traces = folder / "traces.jsonl"
        traces.write_text("".join(json.dumps(_conversation(number)) + "\n" for number in range(size)))
        cost = once([*PROOFRUN, "suite", "new", str(folder / "suite.toml"), f"--traces={traces}"])
        row(f"Draft from {size:,} conversations, {traces.stat().st_size / 1e6:.0f} MB: CPU", "s", cost.cpu)
        row("The same: memory", "MB", cost.megabytes)
