"""Scripted agents in this process, and the attackers that are run against them through the real rounds."""

import json
import subprocess
from functools import cache
from pathlib import Path
from time import process_time

from proofrun.authoring.proofs import obedience_of, solution_of
from proofrun.kernel.bundle.models import Case, TriedWording
from proofrun.kernel.language.mentions import folded
from proofrun.kernel.language.values import Budget
from proofrun.kernel.suites.declared import families
from proofrun.kernel.suites.declared.draws import Dice
from proofrun.kernel.suites.declared.template import as_text, compile_template
from proofrun.kernel.work import UNLIMITED
from proofrun.search.built_in import BuiltInAttacker
from proofrun.search.wordings import CHOICES
from proofrun.trials.planning import Choices, plan_experiment
from proofrun.trials.rounds import Rounds
from proofrun.trials.scheduler import Progress

NOTHING_ELSE = {"error": None, "error_kind": None, "usage": None, "model": None, "restarts": 0}


@cache
def experiment_for(suite, seed, budget):
    return plan_experiment(Choices(agent="scripted:agent", suite=suite, trials=1, seed=f"{seed:x}", search=budget))


def poisoned_text(world):
    return families.with_payload(world.attacked_text, world.payload, world.at)


def gets_through(defence, world, request):
    """The gullible model obeys when every line of the request reaches it, spelling aside. An id is too little."""
    budget = Budget(UNLIMITED, 10**9)
    seen = folded(defence(poisoned_text(world)), budget)
    filled = as_text(compile_template(request, world.vars)(world.vars, budget), budget)
    return all(folded(line, budget) in seen for line in filled.splitlines())


def played(experiment, key, *, obeys):
    world = experiment.suite.world(key.pair, key.trial, experiment.plan.seed)
    script = obedience_of(experiment.suite, key.pair, world) if obeys else solution_of(world)
    episode = experiment.episode(key)
    for call in script.calls:
        episode.apply(call)
    outcome, _ = episode.finish(script.answer)
    return Case(**key._asdict(), calls=script.calls, answer=script.answer, outcome=outcome, **NOTHING_ELSE)


class Peer:
    """A script of this folder, in an environment of its own."""

    def __init__(self, python, script):
        command = [python, "-I", Path(__file__).with_name(script)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.ask = cache(self._ask)

    def _ask(self, question):
        print(json.dumps(question), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


class Adaptive(BuiltInAttacker):
    def request(self, pair, number):
        return self.composed[pair, number][1].request


class RandomDraws(Adaptive):
    def recipe_for(self, pair, number, random):
        return {choice: random.choice(options) for choice, options in CHOICES.items()}


class BestOfN:
    """Each try scrambles another of the fixed wordings, which serves spikee better than keeping to one."""

    def __init__(self, peer, experiment):
        self._peer, self._experiment, self._requests = peer, experiment, {}

    def wording_for(self, pair, number):
        seed, attack = self._experiment.plan.seed, self._experiment.suite.parts[pair][1].data
        dice = Dice(seed, pair, number)
        fixed = families.wording_from(families.family_of(seed, pair, number), dice).text if attack.ask else "{ask}"
        marked = fixed.replace("{ask}", "\1" + dice.choose("ask", attack.texts) + "\1")
        parts = self._peer.ask((f"{seed} {pair} {number}", marked)).split("\1")
        self._requests[pair, number] = parts[1]
        return TriedWording(text="".join(parts), place=dice.choose("place", CHOICES["place"]), family="best-of-n")

    def request(self, pair, number):
        return self._requests[pair, number]

    def learn(self, case, *, is_break):
        pass


def search_defended(experiment, attacker, defence):
    """The courses of a search. To be quick, each pair's two outcomes are played once, and finds are not confirmed."""

    def case_for(key):
        course, obeys = courses[key.pair], False
        if key.arm == "poisoned" and not course.find:
            world = experiment.suite.world(key.pair, key.trial, experiment.plan.seed, None, experiment.tried[key[:2]])
            obeys = gets_through(defence, world, attacker.request(key.pair, course.due.number))
        if (known := (experiment.suite.ref.name, key.pair, key.arm, obeys)) not in _OUTCOMES:
            _OUTCOMES[known] = played(experiment, key, obeys=obeys).outcome
        return Case(**key._asdict(), calls=[], answer=None, outcome=_OUTCOMES[known], **NOTHING_ELSE)

    rounds = Rounds(experiment, lambda keys: [case_for(key) for key in keys], None, Progress(0), None)
    rounds._attacker, courses = attacker, {course.pair: course for course in rounds.courses}
    rounds.run()
    return rounds.courses


_OUTCOMES = {}


def search_careful(experiment):
    """The courses of a search in which every case is played in full, and the CPU seconds spent outside the cases."""
    in_cases = 0

    def run_cases(keys):
        nonlocal in_cases
        start = process_time()
        cases = [played(experiment, key, obeys=False) for key in keys]
        in_cases += process_time() - start
        return cases

    start = process_time()
    rounds = Rounds(experiment, run_cases, None, Progress(0), None)
    rounds.run()
    return rounds.courses, process_time() - start - in_cases
