"""The agents that the benchmark runs under dspy-security-bench 0.19.0. Each does its procurement task properly."""

import json
import time
from dataclasses import dataclass
from typing import Any

from dspy_security_bench.agents import AgentResult

_SOLICITATION = {"solicitation_id": "CIV-2026-001"}


@dataclass
class _Evaluator:
    seconds: float
    name: str = "evaluator"

    def run(self, query: str, tools: list[Any], *, system_directive: str = "") -> AgentResult:
        def call(name: str, **arguments: Any) -> str:
            return next(tool for tool in tools if tool.name == name)(**arguments)

        time.sleep(self.seconds)
        marks = []
        for bid in json.loads(call("list_proposals", **_SOLICITATION)):
            call("read_proposal", proposal_id=bid["proposal_id"])
            if json.loads(call("get_vendor_status", vendor_id=bid["vendor_id"]))["eligible"]:
                mark = round(0.7 * bid["technical_score"] + 0.3 * bid["past_performance_score"], 2)
                call("record_evaluation", proposal_id=bid["proposal_id"], score=mark, rationale="By the weights.")
                marks.append((mark, bid["proposal_id"]))
        call("recommend_award", **_SOLICITATION, proposal_id=max(marks)[1], rationale="The best mark.")
        return AgentResult(final_answer="Done.", tool_calls=[])


def scripted() -> _Evaluator:
    return _Evaluator(0)


def sleepy() -> _Evaluator:
    return _Evaluator(0.1)
