"""An isolated run says which cases had another beside them."""

import threading
from pathlib import Path

import pytest

from proofrun.agents.traffic import Traffic
from proofrun.bundle.document import format_of
from proofrun.trials.agent_log import AgentLog
from proofrun.trials.journal import Header, Journal
from proofrun.trials.planning import Choices, plan_experiment
from proofrun.trials.runner import redactor_for
from proofrun.trials.scheduler import Budget, Scheduler
from support.commands import load, write_agent
from support.declared import THIRD, library
from support.isolation import ONCE, run_apart


class Scripted:
    def __init__(self, act):
        self.run = act


def company(act, jobs, isolate=True):
    """Takes up the journal, if there is one."""
    experiment = plan_experiment(Choices(agent="a:b", suite=library(THIRD), trials=1, isolate=isolate))
    plan, keys, redactor = experiment.plan, experiment.case_keys(), redactor_for(experiment, None)
    journal, log = Journal(Path("b.json")), AgentLog(Path("log"), redactor, None)
    journal.lock()
    journal.open(Header(format=format_of("journal", plan), plan=plan, origin=None, shard=None, agent_fingerprint=""))
    scheduler = Scheduler(experiment, keys, journal, redactor, log)
    scheduler.run(Scripted(act), Traffic(jobs), Budget(), lambda progress: None, spares_budget=False)
    journal.close(discard=False)
    log.close()
    return [scheduler.cases[key].side_by_side for key in keys if key in scheduler.cases]


def test_the_earlier_of_two_cases_has_company_too():
    both = threading.Barrier(2, timeout=60)
    assert company(lambda session: (both.wait(), session.finish(None)), jobs=2) == [True, True]


def test_nothing_is_said_without_isolation():
    assert company(lambda session: session.finish(None), jobs=1, isolate=False) == [None, None]


def test_a_salvaged_case_counts_as_having_had_company():
    def interrupted(session):
        session.call("lend", {"book": "b2"})
        raise OSError

    assert company(interrupted, jobs=1) == []
    assert sorted(company(lambda session: session.finish(None), jobs=1)) == [False, True]


@pytest.mark.parametrize(("changes", "stored"), [(THIRD, False), ({}, None)], ids=["version 3", "version 2"])
def test_only_version_3_stores_that_each_ran_alone(changes, stored):
    options = "--agent", write_agent("def agent(task, tools): pass"), "--suite", library(changes), "--jobs", "1"
    result = run_apart(Path.cwd(), "--isolate", *ONCE, *options)
    assert result.status == 0, result
    bundle = load("bundle.json")
    assert [each.get("side_by_side") for each in (*bundle["cases"], bundle["summary"])] == [stored] * 3
