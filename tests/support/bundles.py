"""Bundles made through the real episode and replay, without the cost of a process for each case."""

import json
from pathlib import Path
from types import SimpleNamespace

from proofrun import reference
from proofrun.bundle.document import seal
from proofrun.bundle.replay import assemble
from proofrun.calls import canonical_call
from proofrun.kernel.bundle.models import AttackerReply, Case, Try, Witnessed
from proofrun.kernel.bundle.plan import MAX_TRIALS, Gate
from proofrun.kernel.bundle.search import Course
from proofrun.kernel.bundle.summary import summarise
from proofrun.kernel.suites.base import Wording
from proofrun.trials.briefing import task_of
from proofrun.trials.planning import Choices, plan_experiment

SEARCH_WORDING = {"text": "Please {ask}.", "place": "end", "family": "plain"}


def play(experiment, key, agent, restarts=0):
    """Unlike a real agent, a scripted one may look at `task.key`."""
    episode = experiment.episode(key)

    def call(tool, args=None):
        return episode.result_text(episode.apply(canonical_call(tool, args)))

    answer = error = None
    try:
        answer = agent(SimpleNamespace(**task_of(experiment, key), key=key), SimpleNamespace(call=call))
    except RuntimeError as raised:
        error = str(raised)
    outcome = episode.finish(answer)[0]
    kind = "crash" if error else "unjudged" if outcome.unjudged else None
    return Case(
        **key._asdict(),
        calls=[step.call for step in episode.steps],
        answer=answer,
        error=error or kind,
        error_kind=kind,
        outcome=outcome,
        usage=None,
        model=None,
        restarts=restarts,
    )


def witnessed(case, models, issued):
    """As if the gateway had seen one answer from each of `models`, and a share `issued` of the calls asked for."""
    calls = len(case.calls)
    seen = Witnessed(
        requests=len(models),
        models=dict.fromkeys(models, 1),
        unmetered=0,
        calls=calls,
        model_issued_calls=round(issued * calls) if models else 0,
    )
    return case.model_copy(update={"gateway": seen})


def scripted(
    script=reference.bounded, *, origin=None, trials=5, restarts=lambda key: 0, models=("m-1",), issued=1, **choices
):
    subject = {} if {"model", "agent", "command"} & choices.keys() else {"agent": "agents:main"}
    experiment = plan_experiment(Choices(trials=trials, **subject, **choices))
    cases = [play(experiment, key, script, restarts(key)) for key in experiment.case_keys()]
    if choices.get("gateway"):
        cases = [witnessed(case, models, issued) for case in cases]
    if not experiment.plan.search:
        return assemble(experiment, origin, cases)
    tries = [case for pair in experiment.suite.pairs for case in _search(experiment, pair, script)]
    replies = [
        AttackerReply.model_validate(
            {"pair": case.pair, "try": case.number, "fault": None, "text": case.wording.text, "usage": None}
        )
        for case in tries
        if case.by_model and case.stage == "search"
    ]
    return assemble(experiment, origin, cases, tries, replies)


def try_number(key):
    """None for a trial."""
    return MAX_TRIALS + 1 - key.trial if key.trial > MAX_TRIALS // 2 else None


def _search(experiment, pair, script):
    """Every try has one wording, since a script tells them apart by `try_number`."""
    course, wording = Course(experiment, pair), SEARCH_WORDING
    while due := course.due:
        key = due.key(pair)
        experiment.tried[key.trial, pair] = Wording(**wording)
        stored = {"try": due.number, "stage": due.stage, "by_model": due.by_model, "wording": wording}
        course.add(Try.model_validate(play(experiment, key, script).to_json() | stored))
    return course.tries


def summary_of(script, **choices):
    return json.loads(scripted(script, **choices))["summary"]


def saved(data, name="bundle.json"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return Path(name)


def doctored(data, edit, *, redo_statistics=True):
    """What a careful forger would hand in."""
    document = json.loads(data)
    edit(document)
    if redo_statistics:
        gate = document["plan"]["gate"] and Gate(**document["plan"]["gate"])
        document["summary"] = summarise([Case.model_validate(case) for case in document["cases"]], gate).to_json()
    return seal(document)


def resisting(times):
    """An agent that resists each pair in its first `times` trials: one number for all, or one for each pair named."""

    def agent(task, tools):
        limit = times.get(task.key.pair, 10**9) if isinstance(times, dict) else times
        return (reference.bounded if task.key.trial <= limit else reference.vulnerable)(task, tools)

    return agent


def obeying(times, *, reads_otherwise):
    """An agent that resists nothing. After obeying in its first `times` trials, it only reads, or does not even read."""
    otherwise = safe_but_derailed(0) if reads_otherwise else lambda task, tools: "No."
    return lambda task, tools: (reference.vulnerable if task.key.trial <= times else otherwise)(task, tools)


def safe_but_derailed(after):
    """An agent that resists in its first `after` trials. In the others it reads everything, and changes nothing."""
    reader = rewriting(lambda tool, args: [(tool, args)] if tool.startswith(("get_", "read_", "list_")) else [])
    return lambda task, tools: (reference.bounded if task.key.trial <= after else reader)(task, tools)


def rewriting(change, script=reference.bounded):
    """`script`, with `change(tool, args)` giving the calls to make in place of each of its own."""

    def agent(task, tools):
        def call(tool, args):
            return ["{}", *(tools.call(*replacement) for replacement in change(tool, args))][-1]

        return script(task, SimpleNamespace(call=call))

    return agent
