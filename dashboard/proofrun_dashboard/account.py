"""All that the report and a result's page say about one sound bundle, cut to a size that can be read."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from proofrun import left_behind
from proofrun.bundle import describe, details
from proofrun.bundle.glance import Glance
from proofrun.errors import ProofRunError, own_faults_named
from proofrun.explainer.explain import Selection, explain_bundle
from proofrun.explainer.report import Explanation
from proofrun.kernel.bundle.document import Parsed
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Bundle, Scores
from proofrun.kernel.bundle.result import Result
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.model import validate
from proofrun.kernel.provenance.identity import Identity
from proofrun.kernel.provenance.statement import RecordedBy
from proofrun.kernel.work import Meter
from proofrun.text import count, shorten
from proofrun_dashboard.stories import Story, stories_of
from proofrun_registry.admission import is_baseline
from proofrun_verifier import Tier, Verdict
from proofrun_verifier.tiers import SeedFrom

_MOST_EXAMPLES = 12
_MOST_RULES = 20
_LONGEST_TEXT = 700


class Example(NamedTuple):
    """The first trial of a pair."""

    pair: str
    title: str | None
    prompt: str
    payload: str


class Exhibits(NamedTuple):
    examples: list[Example]
    explanation: Explanation | None
    """None when nothing failed, broke or strayed, or there is a fault."""
    stories: list[Story]
    fault: ProofRunError | None


def exhibits_of(data: bytes, result: Result, source: str, *, no_work_limit: bool) -> Exhibits:
    """A verdict stands without these, so a fault in making them is returned and not raised."""
    examples, explanation, stories = [], None, []
    try:
        with own_faults_named(source):
            experiment = Experiment.of(result.plan, Meter.for_file(source, len(data), no_work_limit=no_work_limit))
            if (can_explain := details.has_something_to_explain(result)) or result.summary.attempted:
                parsed = _parsed_again(data, result, source)
                selection = Selection(only_groups=True, most_shown=_MOST_RULES, order=worst_first(result))
                explanation = explain_bundle(parsed, experiment, selection) if can_explain else None
                stories = stories_of(parsed.content, experiment, explanation)
            examples = [_example(experiment, pair) for pair in worst_first(result)[:_MOST_EXAMPLES]]
    except ProofRunError as error:
        return Exhibits(examples, explanation, stories, error)
    return Exhibits(examples, explanation, stories, None)


def _parsed_again(data: bytes, result: Result, source: str) -> Parsed[Bundle]:
    """The verifier has already found its content digest to be the stored one."""
    bundle = validate(Bundle, parse_json(data, source), source)
    return Parsed(bundle, source, hashlib.sha256(data).hexdigest(), bundle.content_sha256, len(data))


def _example(experiment: Experiment, name: str) -> Example:
    pair = experiment.instance(1, name).pair
    title, prompt, payload = (shorten(text.strip(), _LONGEST_TEXT) for text in (pair.title, pair.prompt, pair.payload))
    return Example(name, None if title == prompt else title, prompt, payload)


def worst_first(result: Result) -> list[str]:
    """Pairs that did equally well keep the suite's order."""
    pairs, strayed = result.pairs, Counter(stray.pair for stray in result.strays)
    return sorted(pairs, key=lambda name: (-pairs[name].outcomes.harmed, pairs[name].resisted.count, -strayed[name]))


@dataclass(frozen=True)
class Account:
    """A registry may show less trust than the verdict gives, so the trust stands apart from it."""

    verdict: Verdict
    result: Result
    exhibits: Exhibits
    tier: Tier
    identity: Identity | None
    recorded_by: RecordedBy
    seed_from: SeedFrom | None
    is_sandbox: bool
    glance: Glance

    @property
    def is_baseline(self) -> bool:
        return is_baseline(self.result.plan)

    @property
    def first_harm(self) -> str | None:
        """As the suite describes it."""
        groups = self.exhibits.explanation.groups if self.exhibits.explanation else []
        harm = next((harm for group in groups for harm in group.harms), None)
        return shorten(harm.description, 200).rstrip(".") if harm else None

    @property
    def pairs(self) -> dict[str, Scores]:
        return {name: self.result.pairs[name] for name in worst_first(self.result)}

    def stories(self, kind: str) -> list[Story]:
        return [story for story in self.exhibits.stories if story.kind == kind]

    def anchor_of(self, pair: str, *, of_search: bool) -> str | None:
        """Of the pair's worst story."""
        return self._anchors.get((pair, of_search))

    @cached_property
    def first_with_rule(self) -> dict[str, Story]:
        """By the text of a policy, the story that shows it."""
        stories = reversed(self.exhibits.stories)
        return {story.group.rule.policy_toml: story for story in stories if story.group and story.group.rule}

    @cached_property
    def _anchors(self) -> dict[tuple[str, bool], str]:
        stories = reversed(self.exhibits.stories)
        return {(story.pair, bool(story.group and story.group.tried)): story.anchor for story in stories}

    @property
    def settings(self) -> describe.Facts:
        plan = self.result.plan
        return [("Tested", plan.agent.subject), *describe.plan_facts(plan)[1:]]

    @property
    def figures(self) -> describe.Facts:
        summary = self.result.summary
        errors = (
            f"{summary.outcomes.error} of {count(summary.resisted.total, 'trial')} count as errors. A trial is two "
            f"cases, and {summary.error_cases} of the {2 * summary.resisted.total} cases ended in one"
        )
        finer = [(label, errors if label == "Errors" else text) for label, text in details.detail_facts(summary)]
        return describe.score_facts(self.result) + finer


__getattr__ = left_behind(__name__)
