"""Durations as a YAML Dag writes them: `1h30m`, or ISO 8601's `PT90M`."""

import re
from datetime import timedelta


def _units(*names: str, case: str = "lower") -> str:
    return "".join(rf"(?:(?P<{name}>\d{{1,12}}){getattr(name[0], case)()})?" for name in names)


_SHORT = re.compile(_units("weeks", "days", "hours", "minutes", "seconds"))
_ISO = re.compile(
    "P"
    + _units("years", "months", "weeks", "days", case="upper")
    + rf"(?:T(?=\d){_units('hours', 'minutes', 'seconds', case='upper')})?"
)


def duration_parts(text: str) -> dict[str, int] | None:
    """The amount of each unit that is not zero, or None if `text` is not a duration."""
    match = _SHORT.fullmatch(text) or _ISO.fullmatch(text)
    if not match or not any(match.groups()):
        return None
    return {unit: int(amount) for unit, amount in match.groupdict().items() if amount and int(amount)}


def parse_duration(text: str) -> timedelta | None:
    """None also for years and months, which have no fixed length."""
    parts = duration_parts(text)
    try:
        return None if parts is None or parts.keys() & {"years", "months"} else timedelta(**parts)
    except OverflowError:
        return None
