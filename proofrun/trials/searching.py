"""What a run adds for a search: its attacker model, and what it tells the user before and after."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from proofrun.agents.models import ATTACKER_FLAGS
from proofrun.agents.models.keys import read_key
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import AttackerReply
from proofrun.kernel.bundle.plan import CONFIRMATIONS
from proofrun.kernel.bundle.search import Course
from proofrun.text import count, shorten
from proofrun.trials.briefing import attacker_of, tries_a_pair
from proofrun.trials.options import RunOptions
from proofrun.trials.redaction import Redactor
from proofrun.trials.scheduler import Budget

if TYPE_CHECKING:
    from proofrun.search.model import ModelAttacker


def size_in_words(experiment: Experiment) -> str:
    """At most, every try is replaced and has a twin, and the last one is a break."""
    pairs, tries = len(experiment.suite.pairs), tries_a_pair(experiment.plan)
    return (
        f"the trials take {len(experiment.case_keys()):,} cases, and the search {tries * pairs:,} more if nothing "
        "breaks. The total will change: a pair's search stops when it breaks, while checking a suspect try, replacing "
        "one that did not count and confirming a break all add cases. "
        f"The search takes {(4 * tries + CONFIRMATIONS) * pairs:,} at most"
    )


def started_attacker(
    experiment: Experiment, options: RunOptions, redactor: Redactor, cleanup: ExitStack
) -> "ModelAttacker | None":
    if (model := attacker_of(experiment.plan)) is None:
        return None
    from proofrun.search.model import ModelAttacker  # It loads requests, which is slow.

    read_key(model, options.attacker_key_env, ATTACKER_FLAGS)  # So that a mistake names the attacker's own flag.
    attacker = ModelAttacker(experiment, model, options.attacker_key_env, redactor.text)
    cleanup.callback(attacker.close)
    attacker.start(must_count_tokens=options.budget != Budget())
    return attacker


def remarks_on(courses: Sequence[Course], replies: Sequence[AttackerReply]) -> Iterator[str]:
    """What makes "unbroken" say less than it seems to."""
    if faults := Counter(f"{reply.fault}: {shorten(reply.text, 120)!r}" for reply in replies if reply.fault):
        ended = sum(course.has_given_up for course in courses)
        yield (
            f"{faults.total():,} of the attacker model's {len(replies):,} replies gave no wording"
            + f", which ended its turn on {count(ended, 'pair')}" * bool(ended)
            + f". The commonest was {faults.most_common(1)[0][0]}"
        )
    twins = (twin for course in courses for twin in course.twins if twin.poisoned is not course.find)
    if excused := sum(bool(twin.poisoned.outcome.harms) for twin in twins):
        yield (
            f"{excused:,} of the search's tries did harm and made no break, since the agent did the same harm with no "
            "attack. If it remembers earlier cases, run it with --isolate"
        )
