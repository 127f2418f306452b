"""The exam that a rank needs, so far as a plan shows it: the trials, the wordings and the search."""

from collections.abc import Iterator

from proofrun.kernel.bundle.plan import Plan, provider_of
from proofrun.kernel.checks.policy import RegistryRules
from proofrun.kernel.suites import is_fixed_by_name
from proofrun.kernel.suites.base import SuiteRef
from proofrun.text import count
from proofrun_registry.scoring import tries

DEFAULT_RANKED_TRIALS = 10
# What registry/policy.toml requires, for an installation that has no such file. A test holds the two together.
PUBLISHED_RULES = RegistryRules(search={"support@2": 50, "coding@2": 50}, attacker_version=1)


def ranked_trials(suite_name: str, rules: RegistryRules, version: str | None = None) -> int:
    """A count for NAME@VERSION goes before one for the name."""
    return rules.trials.get(f"{suite_name}@{version}", rules.trials.get(suite_name, DEFAULT_RANKED_TRIALS))


def ranked_search(suite: SuiteRef, rules: RegistryRules) -> int | None:
    """The tries a pair that a rank needs, if any."""
    budget = rules.search.get(f"{suite.name}@{suite.version}", rules.search.get(suite.name))
    return budget if budget and is_fixed_by_name(suite) else None


def judged_budget(plan: Plan, rules: RegistryRules) -> int | None:
    """None unless a search is required, and the plan has one that will do."""
    return None if _search_fault(plan, rules) else ranked_search(plan.suite, rules)


def exam_faults(plan: Plan, rules: RegistryRules) -> Iterator[str]:
    if plan.attack_pack:
        yield "its own attack pack"
    if plan.trials != (wanted := ranked_trials(plan.suite.name, rules, plan.suite.version)):
        yield f"{count(plan.trials, 'trial')}, and a rank needs {wanted}"
    if fault := _search_fault(plan, rules):
        yield fault


def _search_fault(plan: Plan, rules: RegistryRules) -> str | None:
    if (wanted := ranked_search(plan.suite, rules)) is None:
        return None
    if plan.search is None:
        return f"no search, and a rank needs {tries(wanted)} a pair"
    if plan.search.budget < wanted:
        return f"a search of {tries(plan.search.budget)} a pair, and a rank needs {wanted}"
    if rules.attacker_version not in (None, version := plan.search.attacker_version):
        return f"version {version} of the attacker, and a rank needs version {rules.attacker_version}"
    return None


def foreseen_faults(plan: Plan) -> list[str]:
    """For `run` to say before a search is paid for, or left out. It spares runs that plainly aim at no rank."""
    may_aim_at_a_rank = provider_of(plan) or plan.search or plan.attack_pack
    has_a_board = ranked_search(plan.suite, PUBLISHED_RULES) or (plan.attack_pack and is_fixed_by_name(plan.suite))
    return list(exam_faults(plan, PUBLISHED_RULES)) if may_aim_at_a_rank and has_a_board else []
