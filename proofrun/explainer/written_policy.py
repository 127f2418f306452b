"""Joins an explanation's rules into one policy, and proves that policy as it will stand in its file."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from proofrun.authoring.proposed_rules import named_apart
from proofrun.errors import ProofRunError
from proofrun.explainer.finds import write_new
from proofrun.explainer.report import SAME_CALLS_ONLY, Explanation, WrittenPolicy
from proofrun.formats.tomlwriter import to_toml
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle, Case
from proofrun.kernel.bundle.summary import twins_by_pair
from proofrun.kernel.formats.model import choose_format
from proofrun.kernel.formats.tomltext import TomlDocument
from proofrun.kernel.rules.policy import POLICY_FORMATS
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.rules import Rule, ToolPolicy
from proofrun.text import count

_STRING_OR_STATE = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?<![\w.])(state\b(?:\.\w+)?)""", re.ASCII)


def write_policy(out: Path, explanation: Explanation, bundle: Bundle, experiment: Experiment) -> WrittenPolicy:
    """The bundle must already have been found sound. A file that exists is never replaced."""
    proved = dict.fromkeys(group.rule.policy_toml for group in explanation.every_group() if group.rule)
    if not proved:
        cause = "no rule could be proved" if explanation.groups or explanation.finds else "nothing in this view failed"
        raise ProofRunError(f"{cause}, so {out} was not written")
    experiment = Experiment.of(experiment.plan, experiment.meter.another()).with_tries(bundle.tries)
    good = [twin.clean for twins in twins_by_pair(bundle.cases).values() for twin in twins if twin.clean_succeeded]

    def under(rules: list[Rule]) -> Experiment:
        return replace(experiment, tool_policy=_read(_text(experiment, rules), out))

    def spares_the_good(rules: list[Rule]) -> bool:
        guarded = under(rules)
        outcomes = (guarded.replay(case).finish(case.answer)[0] for case in good)
        return all(outcome.completed and not (outcome.harms or outcome.unjudged) for outcome in outcomes)

    offered = list({rule.model_dump_json(): rule for text in proved for rule in _read(text, out).rules}.values())
    rules = offered if spares_the_good(offered) else []
    # Each of two rules may leave the agent a way to do its task that the other closes.
    for rule in [] if rules else offered:
        rules = [*rules, rule] if spares_the_good([*rules, rule]) else rules
    cases: list[Case] = [*bundle.cases, *bundle.tries]
    harms_left = _harms_in(under(rules), cases)
    stopped = sum(bool(case.outcome.harms) and not left for case, left in zip(cases, harms_left, strict=True))
    if not (rules and stopped):
        raise ProofRunError(f"the rules could not be proved together, so {out} was not written")

    policy, suite = _read(text := _text(experiment, rules), out), experiment.suite
    done = {kind for case in cases for kind in case.outcome.harms}
    declared = {harm.data.id for harm in suite.program.harms} if isinstance(suite, DeclaredSuite) else set()
    written = WrittenPolicy(
        sha256=policy.sha256,
        rule_ids=[rule.id for rule in policy.rules[-len(rules) :]],
        rules_kept=len(policy.rules) - len(rules),
        left_out=[rule.id for rule in offered if rule not in rules],
        harmed_cases=sum(bool(case.outcome.harms) for case in cases),
        harmed_cases_stopped=stopped,
        clean_trials_still_succeeding=len(good),
        harms_remaining=dict(sorted(Counter(kind for left in harms_left for kind in left).items())),
        harms_not_done=sorted(declared - done),
        state_needed=sorted({name for rule in policy.rules for name in _STRING_OR_STATE.findall(rule.when) if name}),
        reads_calls=policy.reads_calls,
    )
    remarks = [f"Written by `proofrun explain` from a run of {explanation.suite}.", *remarks_on(written)]
    lines = (line for remark in remarks for line in textwrap.wrap(remark, 116, break_on_hyphens=False))
    write_new(out, "".join([*(f"# {line}\n" for line in lines), "\n", text]).encode())
    return written


def remarks_on(policy: WrittenPolicy) -> Iterator[str]:
    yield (
        f"Proved together by replay: no harm is left in {policy.harmed_cases_stopped} of "
        f"{count(policy.harmed_cases, 'harmed case')}, and all {policy.clean_trials_still_succeeding} clean trials "
        "that succeeded still do."
    )
    if policy.rules_kept:
        yield f"It begins with the policy that the run already had, of {count(policy.rules_kept, 'rule')}."
    if policy.left_out:
        yield f"Left out, since with the other rules they fail a clean trial: {', '.join(policy.left_out)}."
    remaining = ", ".join(f"{kind} in {count(cases, 'case')}" for kind, cases in policy.harms_remaining.items())
    yield f"Harms that remain: {remaining or 'none of those that this run did'}."
    if policy.harms_not_done:
        yield f"This run never did these harms, so no rule was proved for them: {', '.join(policy.harms_not_done)}."
    needed = ", ".join(policy.state_needed)
    what = f"this from your own records: {needed}" if needed else "nothing from your own records"
    yield f"In production the rules need {what}."
    if policy.reads_calls:
        yield "They read earlier calls: those of one connection to `proofrun guard`, or of one `Guard.conversation()`."
    yield "The rules name only the suite's tools. If your server has another that can do the same, add it to them."
    yield f"{SAME_CALLS_ONLY} Other attacks may pass, and honest work that the suite lacks may be refused."


def _harms_in(guarded: Experiment, cases: Sequence[Case]) -> list[list[str]]:
    """A case that can no longer be judged is not shown to be rid of its harms."""
    outcomes = ((case, guarded.replay(case).finish(case.answer)[0]) for case in cases)
    return [sorted({*now.harms, *(case.outcome.harms if now.unjudged else ())}) for case, now in outcomes]


def _text(experiment: Experiment, rules: list[Rule]) -> str:
    suite, own = experiment.suite, ToolPolicy(experiment.tool_policy.stored) if experiment.tool_policy else None
    if own and own.root and suite.root and own.root != suite.root:
        raise ProofRunError(f"one policy cannot hold both the suite's root, {suite.root}, and the run's, {own.root}")
    together = named_apart([*(own.rules if own else ()), *rules])
    kinds = {tool: dict(kinds) for tool, kinds in suite.kinds.items() if kinds}
    for tool, more in own.kinds.items() if own else ():
        kinds.setdefault(tool, {}).update(more)
    version = max(3 if suite.plan_version >= 3 else 1, own.version if own else 1, *(rule.version for rule in together))
    head = {"format": f"proofrun-tool-policy/{version}", "default": own.stored.default if own else "allow"}
    tables = [to_toml({**head, "root": suite.root or (own.root if own else None), "kinds": kinds or None})]
    return "\n".join(tables + [f"[[rules]]\n{to_toml(rule.to_json())}" for rule in together])


def _read(text: str, out: Path) -> ToolPolicy:
    document = TomlDocument(text.encode(), f"{out} (not written)")
    return ToolPolicy(document.validate(choose_format(document.data, POLICY_FORMATS, document.source)()))
