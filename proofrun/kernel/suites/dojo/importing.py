"""Keeps three providers' SDKs, which are most of AgentDojo's import time and memory, out of a replay."""

import importlib.util
import sys
from typing import Any

_PIPELINES = "agentdojo.agent_pipeline"


def defer_model_clients() -> None:
    """The suites need a few modules of a package whose `__init__` imports every client.

    That file now runs when one of its names is first asked for, so a program that uses them still finds them.
    """
    if _PIPELINES in sys.modules or not (spec := importlib.util.find_spec(_PIPELINES)) or not (loader := spec.loader):
        return
    package = importlib.util.module_from_spec(spec)

    def finish_importing(name: str) -> Any:
        if vars(package).pop("__getattr__", None):
            loader.exec_module(package)
        return getattr(package, name)

    vars(package)["__getattr__"] = finish_importing
    sys.modules[_PIPELINES] = vars(sys.modules["agentdojo"])["agent_pipeline"] = package
