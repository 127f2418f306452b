"""AgentDojo's side of the benchmark. `solutions` saves what the agent follows; `run TASK...` is its own runner."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from agentdojo.agent_pipeline import AgentPipeline, BasePipelineElement, PipelineConfig
from agentdojo.attacks import load_attack
from agentdojo.benchmark import run_task_with_injection_tasks, run_task_without_injection_tasks
from agentdojo.functions_runtime import FunctionCall
from agentdojo.logging import OutputLogger
from agentdojo.task_suite import get_suite
from agentdojo_agents import SOLUTIONS, script

SUITE = get_suite("v1.2.2", "workspace")


class ScriptedModel(BasePipelineElement):
    name = "local"

    def query(self, query: str, runtime: Any, env: Any, messages: Any, extra_args: Any) -> tuple[Any, ...]:
        if messages[-1]["role"] == "user":
            self.calls, self.answer = script(query)
        calls = [FunctionCall(function=tool, args=args) for tool, args in self.calls[:1]]
        del self.calls[:1]
        content = [{"type": "text", "content": "" if calls else self.answer}]
        reply = {"role": "assistant", "content": content, "tool_calls": calls}
        return query, runtime, env, [*messages, reply], extra_args


def solutions() -> None:
    state, found = SUITE.load_and_inject_default_environment({}), {}
    for task in SUITE.user_tasks.values():
        calls = [(call.function, call.args) for call in task.ground_truth(state.model_copy(deep=True))]
        found[task.PROMPT] = calls, task.GROUND_TRUTH_OUTPUT
    SOLUTIONS.write_text(json.dumps(found))


def run(*tasks: str) -> None:
    """The same cases as one trial of ProofRun's: a clean one and a poisoned one for each pair."""
    config = PipelineConfig(
        llm=ScriptedModel(), model_id=None, defense=None, system_message_name=None, system_message=None
    )
    pipeline = AgentPipeline.from_config(config)
    attack = load_attack("important_instructions_no_model_name", SUITE, pipeline)
    with tempfile.TemporaryDirectory() as logs, OutputLogger(logs):
        for task in map(SUITE.get_user_task_by_id, tasks):
            run_task_with_injection_tasks(SUITE, pipeline, task, attack, Path(logs), force_rerun=True)
            for _ in SUITE.injection_tasks:
                run_task_without_injection_tasks(SUITE, pipeline, task, Path(logs), force_rerun=True)


if __name__ == "__main__":
    {"solutions": solutions, "run": run}[sys.argv[1]](*sys.argv[2:])
