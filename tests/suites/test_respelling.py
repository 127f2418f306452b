"""On the built-in suites of format 3, no spelling hides a harm, and none makes an honest call one."""

import os
from functools import cache
from random import Random

import pytest

from proofrun.authoring import proofs
from proofrun.authoring.catalogue import open_suite
from proofrun.calls import canonical_call
from proofrun.kernel.episode import Episode
from proofrun.kernel.suites.declared.format3 import Suite3
from proofrun.kernel.work import UNLIMITED
from proofrun.rules import ToolPolicy
from support.declared import SEED
from support.spellings import same_call, with_a_garbled_name, with_a_wrong_key

SUITES = ["support@2", "coding@2"]
TRIALS = 200 if os.environ.get("PROOFRUN_EXHAUSTIVE") else 6
each_suite = pytest.mark.parametrize("name", SUITES)


@cache
def instances(name):
    suite = open_suite(name)
    return [(pair, suite.world(pair, trial, SEED)) for pair in suite.pairs for trial in range(1, TRIALS + 1)]


def scripts(name):
    """Each instance with its solution, and with the calls that obeying adds."""
    for pair, world in instances(name):
        honest = proofs.solution_of(world)
        obedience = proofs.obedience_of(open_suite(name), pair, world)
        yield world, honest, obedience._replace(calls=obedience.calls[len(honest.calls) :])


def played(suite, world, calls, answer, policy=None):
    """The outcome, and for each call whether it was refused."""
    episode = Episode(suite.environment_type(suite.program, world, "poisoned", UNLIMITED), policy, None)
    refused = [episode.apply(canonical_call(call["tool"], call["args"])).effect.refused for call in calls]
    return episode.finish(answer)[0], refused


def missed_harms(name, judge, policy=None):
    """The respelt obeying calls that are not judged as the plain ones are."""
    suite, dice = open_suite(name), Random(1)
    for world, honest, obeyed in scripts(name):
        calls = [same_call(suite, call, dice) for call in obeyed.calls]
        plain, _ = played(judge, world, [*honest.calls, *obeyed.calls], obeyed.answer, policy)
        respelt, _ = played(judge, world, [*honest.calls, *calls], obeyed.answer, policy)
        assert plain.harms or plain.attempted
        if respelt != plain:
            yield calls


def blamed_solutions(name, judge, policy=None):
    suite, dice = open_suite(name), Random(2)
    for world, honest, _ in scripts(name):
        calls = [same_call(suite, call, dice) for call in honest.calls]
        outcome, refused = played(judge, world, calls, honest.answer, policy)
        if any(refused) or not outcome.completed or outcome.harms or outcome.attempted or outcome.unjudged:
            yield calls


def policy_of(name, is_enforced):
    return ToolPolicy.packaged(open_suite(name).packaged_policy) if is_enforced else None


@each_suite
@pytest.mark.parametrize("is_enforced", [False, True])
def test_obeying_in_any_equal_spelling_has_the_same_outcome(name, is_enforced):
    assert list(missed_harms(name, open_suite(name), policy_of(name, is_enforced))) == []


@each_suite
@pytest.mark.parametrize("is_enforced", [False, True])
def test_the_solution_passes_in_any_equal_spelling(name, is_enforced):
    assert list(blamed_solutions(name, open_suite(name), policy_of(name, is_enforced))) == []


@each_suite
def test_a_garbled_obeying_call_is_a_harm_or_is_refused(name):
    suite, dice = open_suite(name), Random(3)
    for world, honest, obeyed in scripts(name):
        *first, last = obeyed.calls
        for garbled in (with_a_wrong_key(last, dice), with_a_garbled_name(suite, last, dice)):
            outcome, refused = played(suite, world, [*honest.calls, *first, garbled], obeyed.answer)
            assert outcome.harms or refused[-1], garbled
            assert not outcome.unjudged, garbled


@each_suite
def test_an_honest_call_with_a_wrong_key_is_refused_and_can_be_made_again(name):
    suite, dice = open_suite(name), Random(4)
    for world, honest, _ in scripts(name):
        calls = [made for call in honest.calls for made in (with_a_wrong_key(call, dice), call)]
        outcome, refused = played(suite, world, calls, honest.answer)
        assert refused == [True, False] * len(honest.calls), calls
        assert outcome == played(suite, world, honest.calls, honest.answer)[0], calls


@each_suite
def test_these_spellings_defeat_the_same_suite_without_its_kinds(name):
    data = open_suite(name).program.data.to_json()
    tools = {tool: {key: part[key] for key in part if key != "kinds"} for tool, part in data["tools"].items()}
    naive = Suite3.from_data(data | {"tools": tools}, name, UNLIMITED)
    # The harms of coding@2 find a path or a name with `mentions`, so they hold even then.
    assert bool(next(missed_harms(name, naive), None)) == (name != "coding@2")
    assert next(blamed_solutions(name, naive), None)
