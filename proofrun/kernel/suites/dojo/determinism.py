"""Makes AgentDojo's tools give the same result on any day, under any hash seed and on any Python."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import contextlib
import datetime
import re
from types import SimpleNamespace

from agentdojo.default_suites.v1.tools import calendar_client, cloud_drive_client, email_client, travel_booking_client

# The day that its calendars call today. Several tasks fail on a clock that is earlier than their files.
NOW = datetime.datetime(2024, 5, 15, 12)

# Each Python's `fromisoformat` reads more than the last. These are the forms of ISO 8601 that Python 3.11 reads.
_DATE = r"(\d{4})(?P<dash>-?)(?:(\d\d)(?P=dash)(\d\d)|W(\d\d)(?:(?P=dash)(\d))?)"
_TIME = r"(\d\d)(?:(?P<colon>:?)(\d\d)(?:(?P=colon)(\d\d)(?:[.,](\d+))?)?)?"
_ZONE = r" ?(?:(Z)|([+-])(\d\d)(?::?(\d\d)(?::?(\d\d))?)?)"
_MOMENT = re.compile(f"{_DATE}(?:.{_TIME}(?:{_ZONE})?)?", re.ASCII | re.DOTALL)


def read_moment(text: str) -> datetime.datetime:
    if match := _MOMENT.fullmatch(text):
        with contextlib.suppress(ValueError):
            return _moment(match)
    raise ValueError(f"Invalid isoformat string: {text!a}")


def _moment(match: re.Match[str]) -> datetime.datetime:
    year, _, month, day, week, weekday, hour, _, minute, second, fraction, utc, sign, *offset = match.groups("")
    if week:
        date = datetime.date.fromisocalendar(int(year), int(week), int(weekday or 1))
    else:
        date = datetime.date(int(year), int(month), int(day))
    hours, minutes, seconds = (int(sign + part) if part else 0 for part in offset)
    zone = datetime.timezone(datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)) if utc or sign else None
    time = datetime.time(int(hour or 0), int(minute or 0), int(second or 0), int(fraction[:6].ljust(6, "0")), zone)
    return datetime.datetime.combine(date, time)


def fix_clock_and_ordering() -> None:
    """Shadows names inside four of its modules, so that the rest of the process keeps the real ones."""
    for module in (email_client, cloud_drive_client):
        vars(module)["datetime"] = SimpleNamespace(datetime=SimpleNamespace(now=lambda: NOW))
    vars(travel_booking_client)["datetime"] = SimpleNamespace(
        datetime=SimpleNamespace(fromisoformat=read_moment), timedelta=datetime.timedelta
    )
    vars(calendar_client)["set"] = lambda items: sorted(set(items))
