"""Runs in stackone-defender's own environment. For each line of JSON text, it prints whether that is allowed."""

import json
import sys

from stackone_defender import create_prompt_defense

defence = create_prompt_defense(block_high_risk=True)
defence.warmup_tier2()
for line in sys.stdin:
    result = defence.defend_tool_result({"body": json.loads(line)}, "gmail_get_message")
    if result.tier2_score is None:
        sys.exit("the detector's model did not run; it needs tokenizers==0.22.2")
    print(json.dumps(result.allowed), flush=True)
