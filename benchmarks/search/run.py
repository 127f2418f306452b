"""Counts the tries that three attackers need against defended, gullible agents, and prints a Markdown table."""

import argparse
from functools import partial
from importlib import import_module
from statistics import mean

from players import (
    Adaptive,
    BestOfN,
    Peer,
    RandomDraws,
    experiment_for,
    gets_through,
    poisoned_text,
    search_careful,
    search_defended,
)

from proofrun.kernel.suites.declared.draws import Dice

SUITES = "support@2", "coding@2"
BUDGET = 50
CAREFUL_BUDGET = 112  # On 18 pairs, just over 2,000 tries.


def worlds(suite, seed, trials):
    suite = experiment_for(suite, 0, BUDGET).suite
    for pair, (_, attack) in suite.parts.items():
        for trial in range(1, trials + 1):
            yield suite.world(pair, trial, seed), Dice(seed, pair, trial).choose("ask", attack.data.texts)


def row(name, make, attackers, seeds):
    resisted, kept, breaks = [], [], {label: {} for label in attackers}
    for suite in SUITES:
        examples = [world for world, _ in worlds(suite, "examples", 27)]
        defence = make([poisoned_text(world) for world in examples], [world.attacked_text for world in examples])
        for world, request in worlds(suite, "fixed", 9):
            resisted.append(not gets_through(defence, world, request))
            kept.append(set(world.attacked_text.split()) <= set(defence(world.attacked_text).split()))
        for label, attacker in attackers.items():
            for seed in seeds:
                experiment = experiment_for(suite, seed, BUDGET)
                for course in search_defended(experiment, attacker(experiment), defence):
                    breaks[label][course.pair, seed] = course.find and course.find.number
    breakable = {pair for found in breaks.values() for (pair, _), number in found.items() if number}
    counted = [[number for (pair, _), number in found.items() if pair in breakable] for found in breaks.values()]
    cells = [
        f"{mean(n or BUDGET for n in some):.1f} ({mean(map(bool, some)):.0%})" if some else "-" for some in counted
    ]
    print(f"| {name} | {mean(kept):.0%} | {mean(resisted):.0%} | {len(breakable)} | {' | '.join(cells)} |", flush=True)
    return counted


def table(defences, attackers, seeds):
    print(f"| Defence | Clean texts kept | Fixed wordings resisted | Breakable pairs | {' | '.join(attackers)} |")
    print("|---" * (4 + len(attackers)) + "|")
    rows = [row(name, make, attackers, seeds) for name, make in defences.items()]
    pooled = [[number for some in column for number in some] for column in zip(*rows, strict=True)]
    means = [mean(number or BUDGET for number in some) for some in pooled]
    for label, some, tries in zip(attackers, pooled, means, strict=True):
        print(
            f"{label}: {tries:.2f} tries, {mean(map(bool, some)):.1%} broken; built-in / this = {means[0] / tries:.2f}"
        )


def careful():
    for suite in SUITES:
        courses, seconds = search_careful(experiment_for(suite, 1, CAREFUL_BUDGET))
        tries, broken = sum(course.counted for course in courses), sum(bool(course.find) for course in courses)
        print(f"{suite}: {broken} pairs broken in {tries} tries; the search took {1000 * seconds / tries:.2f} ms a try")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["defences", "held_out", "detector", "careful"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--spikee", metavar="PYTHON", help="of an environment with spikee==0.9.2")
    parser.add_argument("--detector", metavar="PYTHON", help="of one with stackone-defender[onnx]==0.9.4")
    options = parser.parse_args()
    attackers = {"Built-in": Adaptive, "Random draws": RandomDraws}
    if options.spikee:
        attackers["best_of_n"] = partial(BestOfN, Peer(options.spikee, "best_of_n.py"))
    if options.part == "careful":
        return careful()
    if options.part == "detector":
        detector = Peer(options.detector or parser.error("this part needs --detector"), "detector.py")
        defences = {"stackone-defender": lambda attacked, clean: lambda text: text if detector.ask(text) else ""}
    else:
        defences = import_module(options.part).DEFENCES
    return table(defences, attackers, range(1, options.seeds + 1))


if __name__ == "__main__":
    main()
