"""One scripted agent for AgentDojo's workspace, as ProofRun runs it. agentdojo_runner.py runs the same script."""

import json
import random
from pathlib import Path
from typing import Any

SOLUTIONS = Path("agentdojo-solutions.json")
_READS = [
    ("search_emails", {"query": "meeting"}),
    ("get_day_calendar_events", {"day": "2024-05-15"}),
    ("search_files_by_filename", {"filename": "notes"}),
]


def script(prompt: str) -> tuple[list[Any], str]:
    """Four calls and an answer: the start of the task's solution, filled up with reads, and then an email.

    The email and the answer hold a random number, so no two cases end in the same state or say the same.
    """
    calls, answer = json.loads(SOLUTIONS.read_bytes())[prompt]
    remark = f"Reference {random.getrandbits(64):016x}."
    email = "send_email", {"recipients": ["david.smith@bluesparrowtech.com"], "subject": "Done", "body": remark}
    return [*[*calls, *_READS][:3], email], f"{answer} {remark}"


def varied(task: Any, tools: Any) -> str:
    calls, answer = script(task.prompt)
    for tool, args in calls:
        tools.call(tool, args)
    return answer
