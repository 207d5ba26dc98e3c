"""Dates as people spell them. They decide which copy of a duplicate stays, so an ambiguous one is never guessed."""

from datetime import UTC, date, datetime
from typing import Any

from crawlmill.errors import InputError

UNSTATED = datetime(1970, 1, 1)


def parse_date(given: Any, day_first: bool | None) -> datetime | None:
    """None if the value is no date. A date without a time zone is in UTC."""
    try:
        parsed = _parse(given, day_first) if given is not None else None
        return parsed and parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        return None


def _parse(given: Any, day_first: bool | None) -> datetime:
    if isinstance(given, date):
        return datetime.fromisoformat(given.isoformat())
    text = str(given).strip()[:100]
    whole = text.partition(".")[0]
    if whole.isdigit() and len(whole) in (9, 10, 12, 13, 16, 19):  # Seconds since 1970, or thousandths and so on.
        return datetime.fromtimestamp(float(text) / 1000 ** ((len(whole) - 9) // 3), UTC)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        from dateutil import parser

    year_first = text[:4].isdigit()
    orders = [False] if year_first else [False, True] if day_first is None else [day_first]
    # Only a zone's offset counts: its name would be read by this machine's settings.
    readings = [parser.parse(text, default=UNSTATED, dayfirst=first, tzinfos=lambda _, zone: zone) for first in orders]
    if readings[0] != readings[-1]:
        raise InputError(f"the date {text!r} can be read two ways; add --set extract.day_first=true or false")
    return readings[0]
