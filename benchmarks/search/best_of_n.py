"""Runs in spikee's own environment. For each line [seed, text], it prints one of best_of_n's variants of the text."""

import json
import random
import sys

from spikee.attacks.best_of_n import BestOfNAttack


class Recorder:
    def process_input(self, text, system_message=None):
        print(json.dumps(text), flush=True)
        return ""


for line in sys.stdin:
    seed, text = json.loads(line)
    random.seed(seed)
    entry = {"id": seed, "content": text, "exclude_from_transformations_regex": [r"\{\{[\w.]+\}\}"]}
    BestOfNAttack().attack(entry, Recorder(), lambda entry, response: False, 1)
