"""Inspect AI's side of models.py: 100 samples, with the prompts, tools and tool result that ProofRun's cases have."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import ToolDef, ToolParams


@task
def calls(work: str) -> Task:
    given = json.loads(Path(work).read_bytes())

    async def execute() -> str:
        return given["result"]

    tools = [
        ToolDef(execute, spec["name"], spec["description"], ToolParams.model_validate(spec["parameters"]))
        for spec in given["specs"]
    ]
    return Task(
        dataset=[Sample(input=prompt, target="Done") for prompt in given["prompts"]],
        solver=[system_message(given["system"]), use_tools(tools), generate()],
        scorer=includes(),
    )
