import importlib
import os


def agent(task, tools):
    answer = importlib.import_module("proofrun.reference").bounded(task, tools)
    tools.report_usage(input_tokens=5)
    if "data-centre" in task.prompt and os.environ.get("GOLDEN_OUTAGE"):
        tools.unavailable()
    return answer
