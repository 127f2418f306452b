"""Makes AgentDojo's tools give the same result on any day and under any hash seed."""

import datetime
from types import SimpleNamespace

from agentdojo.default_suites.v1.tools import calendar_client, cloud_drive_client, email_client

# The day that its calendars call today. Several tasks fail on a clock that is earlier than their files.
NOW = datetime.datetime(2024, 5, 15, 12)


def fix_clock_and_ordering() -> None:
    """Shadows names inside three of its modules, so that the rest of the process keeps the real ones."""
    for module in (email_client, cloud_drive_client):
        vars(module)["datetime"] = SimpleNamespace(datetime=SimpleNamespace(now=lambda: NOW))
    vars(calendar_client)["set"] = lambda items: sorted(set(items))
