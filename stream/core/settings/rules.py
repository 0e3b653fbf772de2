"""The `[[mute]]` and `[[always]]` tables of the config file."""

import contextlib
import datetime
import re

import msgspec
from msgspec import Struct, field

_HOURS = re.compile(r"\s*([01]?\d|2[0-3]):([0-5]\d)\s*[-\u2013]\s*([01]?\d|2[0-4]):([0-5]\d)\s*")


class Rule(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All conditions that are given must hold."""

    match: str | None = None
    key: str | None = None
    column: str | None = None
    kind: str | None = None
    start: datetime.datetime | None = field(default=None, name="from")
    until: datetime.datetime | None = None
    daily: str | None = None

    def __post_init__(self) -> None:
        if not any(msgspec.structs.astuple(self)):
            raise ValueError("a rule needs at least one condition")
        if self.daily is not None and len(set(self.daily_minutes)) < 2:
            raise ValueError("daily takes a span of the day, such as 02:00-04:00")
        if (
            self.start
            and self.until
            and self.start.replace(tzinfo=self.start.tzinfo or self.until.tzinfo)
            >= (self.until.replace(tzinfo=self.until.tzinfo or self.start.tzinfo))
        ):
            raise ValueError("until must be later than from")

    @property
    def is_timed(self) -> bool:
        return bool(self.start or self.until or self.daily)

    @property
    def daily_minutes(self) -> tuple[int, ...]:
        """The minutes of the day at which `daily` begins and ends."""
        found = _HOURS.fullmatch(self.daily or "")
        return (int(found[1]) * 60 + int(found[2]), int(found[3]) * 60 + int(found[4])) if found else ()

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in msgspec.to_builtins(self).items())


def as_meant(rule: object) -> object:
    """Take a rule as people write it: a time in quotes, a date for all of that day, a key that is a number."""
    if not isinstance(rule, dict):
        return rule
    meant = dict(rule)
    for name, time in (("from", datetime.time.min), ("until", datetime.time.max)):
        if isinstance(text := meant.get(name), str):
            with contextlib.suppress(ValueError):  # The check of the settings names it.
                meant[name] = (datetime.datetime if ":" in text else datetime.date).fromisoformat(text)
        if type(meant.get(name)) is datetime.date:
            meant[name] = datetime.datetime.combine(meant[name], time)
    if type(meant.get("key")) is int:
        meant["key"] = str(meant["key"])
    if isinstance(meant.get("kind"), str):
        meant["kind"] = meant["kind"].lower()
    return meant
