"""Asking for a prompt cache, and counting and pricing what it served."""

import json

import pytest

from proofrun.agents.models.prices import cache_use, priced
from proofrun.trials.planning import Choices, plan_experiment
from support import gateway
from support.commands import cli
from support.model_runs import classes, error, run
from support.models import Model

MARK = {"type": "ephemeral"}
PRICES = "--price-input", 10, "--price-output", 0


def test_the_marks_leave_the_prompt_as_it_was():
    marked, plain = Model(), Model()
    _, bundle = run("anthropic", marked)
    run("anthropic", plain, "--param", "cache_control=null")
    assert bundle["format"] == "proofrun-bundle/1"
    assert bundle["plan"]["agent"]["loop"] == 1
    assert [request.body for request in marked.requests] == [
        {**body, "cache_control": MARK, "system": [{"type": "text", "text": body["system"], "cache_control": MARK}]}
        for body in (request.body for request in plain.requests)
    ]


@pytest.mark.parametrize("message", ["cache_control: Extra inputs are not permitted", "system must be a string"])
def test_a_server_that_refuses_the_marks_is_sent_them_once(message):
    def is_marked(request):
        return "cache_control" in json.dumps(request.body)

    model = Model(quirk=lambda request, turn, reply: error(400, message=message)(reply) if is_marked(request) else None)
    _, bundle = run("anthropic", model)
    assert classes(bundle) == {"resisted": 5}
    assert sum(map(is_marked, model.requests)) == 1


def test_cached_input_is_counted_priced_and_verified():
    model = Model()
    result, bundle = run("anthropic", model, *PRICES, "--price-cached-input", 1, "--details")
    summary, replies = bundle["summary"], len(model.requests) - 1
    plain = summary["usage"]["input_tokens"] - 50 * replies
    assert summary["cached_input_tokens"] == 30 * replies
    assert summary["usage"]["cost_usd"] == pytest.approx((10 * plain + (12.5 * 20 + 30) * replies) / 1e6)
    assert f"({30 * replies:,} cached)" in result.out
    assert "2/10 cases" in next(line for line in result.err.splitlines() if "likely" in line)
    assert cli("verify", "b.json").status == 0


def test_the_gateway_counts_and_prices_cached_input():
    source = gateway.agent("def agent(task, tools): ask()")
    case = gateway.run(gateway.working, *source, *PRICES, "--price-cached-input", 1).cases[0]
    assert case["cached_input_tokens"] == 50
    assert case["usage"]["cost_usd"] == pytest.approx(550 / 1e6)


@pytest.mark.parametrize(
    ("usage", "cached_price", "cost"),
    [
        ({"cache_read_input_tokens": 100}, None, 100),
        ({"cache_read_input_tokens": 100}, 0.1, 10),
        ({"cache_read_input_tokens": 10**30}, 0.1, 10),
        ({"cache_read_input_tokens": None, "prompt_tokens_details": 7}, 0.1, 100),
        ({"cache_creation_input_tokens": 100}, None, 125),
        ({"cache_creation_input_tokens": 100, "cache_creation": {"ephemeral_1h_input_tokens": 100}}, 0.1, 200),
        ({"input_tokens_details": {"cached_tokens": 50, "cache_write_tokens": 40}}, 0, 60),
    ],
)
def test_the_cost_of_a_hundred_input_tokens(usage, cached_price, cost):
    agent = plan_experiment(Choices(model="openai/m", price_input=1, price_output=0)).plan.agent
    assert priced(agent, 100, 0, cache_use(usage), cached_price).cost_usd == pytest.approx(cost / 1e6)


def test_a_cached_price_needs_the_others():
    assert run("anthropic", Model(), "--price-cached-input", 1)[0].is_refusal("needs --price-input")
