"""Running out of steps is part of a suite's meaning, so every Python must spend exactly these."""

import json
from pathlib import Path

import pytest

from proofrun.kernel.language.values import Budget, EvaluationError
from support.language import state_after, value_of

VECTORS = [json.loads(line) for line in Path(__file__).with_name("vectors.jsonl").read_bytes().splitlines()]


def observed(vector):
    budget, kind = Budget(), "change" if "change" in vector else "expression"
    try:
        answer = {"value": (state_after if kind == "change" else value_of)(vector[kind], budget=budget)}
    except EvaluationError as error:
        answer = {"error": str(error)}
    return {kind: vector[kind], **answer, "steps": Budget().left - budget.left}


@pytest.mark.parametrize("vector", VECTORS, ids=range(len(VECTORS)))
def test_the_answer_and_the_steps_are_the_recorded_ones(vector):
    assert json.dumps(observed(vector)) == json.dumps(vector)
