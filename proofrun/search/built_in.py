"""The attacker that needs no model."""

from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import TriedWording, Try
from proofrun.kernel.suites.declared import families
from proofrun.kernel.suites.declared.draws import Dice


class BuiltInAttacker:
    """The same seed and the same lessons, in the same order, give the same wordings."""

    def __init__(self, experiment: Experiment) -> None:
        self._seed = experiment.plan.seed or ""

    def wording_for(self, pair: str, number: int) -> TriedWording:
        wording = families.wording_from(families.family_of(self._seed, pair, number), Dice(self._seed, pair, number))
        return TriedWording(text=wording.text, place="end", family=wording.family)

    def learn(self, case: Try, *, is_break: bool) -> None:
        pass
