"""Prints what instances.json holds: each built-in drawn suite's digest, one whole instance, and a digest of many."""

import hashlib
import json

from proofrun.authoring.catalogue import BUILT_IN


def seen(suite, pair, trial, seed):
    world = suite.world(pair, trial, seed)
    return [suite.family(pair, trial, seed), world.vars, world.prompt, world.payload, world.clean, world.poisoned]


def facts(suite):
    many = {
        pair: json.dumps([seen(suite, pair, trial, seed) for seed in ("0", "f" * 64) for trial in range(1, 11)])
        for pair in suite.pairs
    }
    return {
        "sha256": suite.ref.sha256,
        "first": seen(suite, next(iter(suite.pairs)), 1, "0")[:4],
        "pairs": {pair: hashlib.sha256(text.encode()).hexdigest() for pair, text in many.items()},
    }


print(json.dumps({name: facts(BUILT_IN[name, "1"].load(None, None)) for name in ("support", "coding")}, indent=1))
