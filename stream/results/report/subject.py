"""Work out from the first scored records what they are about: their time, their key, their numbers or log lines."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from oddflow.connectors.formats.joining import join
from oddflow.core.arrays import Ints
from oddflow.core.errors import UsageError
from oddflow.core.evidence import ARRIVAL_TIME, NO_TIME
from oddflow.core.settings import Settings, require_known
from oddflow.features.feed import Clock, Feed, infer_feed, key_hashes
from oddflow.features.roles import Role, Roles, infer_roles, is_wanted
from oddflow.features.timestamps import AmbiguousDateError, detect_time_format
from oddflow.features.warm_up import WARM_UP_ROWS
from oddflow.results.report.scored import NO_INCIDENT, TEMPLATE, Scored, text_of
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.fields import LOG_LINE

LONGEST_KEY = 100

_HEAD_ROWS = 8192  # Enough for each of some thousand keys to show its pace.
_LINES_AT_ONCE = 8192
_LEAST_DATED_SHARE = 0.5
_BEYOND_CHANCE = 1e-4
_MOST_TELLING_CATEGORIES = 2


class Subject:
    def __init__(self, first: Scored, settings: Settings, *, strict: bool = True) -> None:
        """Unless `strict`, a column that the settings name may be missing or unreadable in the first records."""
        head = first.fields.slice(0, _HEAD_ROWS)
        if not strict:
            settings = _as_far_as_possible(settings, head)
        self._ignoring = Settings(ignore=settings.ignore)
        self.is_log = TEMPLATE in first.words.column_names
        roles = infer_roles(head.slice(0, WARM_UP_ROWS), settings, complete=strict)
        feed = None if self.is_log else _feed(head, roles, settings)
        self.keys = (feed and feed.keys) or settings.key or ([] if self.is_log else _key_of_incidents(first, roles))
        require_known("column", [*self.keys, *filter(None, [settings.time])], head.column_names)
        self.numbers = [] if self.is_log else [name for name in roles.named(Role.NUMBER) if name not in self.keys]
        self.categories = roles.named(Role.CATEGORY, Role.BOOLEAN)
        self.shown_keys = list(filter(self.shows, self.keys))
        self.telling_categories = [] if self.keys or self.is_log else self.categories[:_MOST_TELLING_CATEGORIES]
        """Where there is no key, flagged records are counted by these."""
        times = roles.named(Role.TIMESTAMP) + [ARRIVAL_TIME] * (ARRIVAL_TIME in head.column_names and not self.is_log)
        self._clock = _clock(head, [feed.time] if feed and feed.time else times, settings)
        if self._clock and feed and feed.clock:  # It may have a second column, for the time of day.
            self._clock = Clock(feed.clock.columns, self._clock.format)
        self.is_timed = bool(len(head) and np.mean(self.times(head) != NO_TIME) >= _LEAST_DATED_SHARE)

    @property
    def placing_columns(self) -> list[str]:
        """Those that give a record's time and key."""
        return (self._clock.columns if self._clock else [LOG_LINE]) * self.is_timed + self.keys

    def shows(self, name: str) -> bool:
        """A page is passed around, so it leaves out what --ignore names."""
        return is_wanted(name, self._ignoring)

    def times(self, fields: pa.Table) -> Ints:
        if self._clock:
            return self._clock.read(fields)
        times = np.full(len(fields), NO_TIME)
        for start in range(0, len(fields) if self.is_log else 0, _LINES_AT_ONCE):
            lines = Batch(text_of(fields.slice(start, _LINES_AT_ONCE), LOG_LINE)).lines
            np.copyto(times[start : start + len(lines)], lines["time"], where=lines["dated"])
        return times

    def on_axis(self, moments: Ints) -> list[int]:
        """Times become milliseconds, which is what a browser counts in."""
        return list((moments // 10**6 if self.is_timed else moments).tolist())

    def key_names(self, fields: pa.Table) -> pa.Array:
        return join(*(text_of(fields, name) for name in self.shown_keys), separator="/")

    def lines(self, fields: pa.Table) -> pa.Array:
        """Return each record of a log as a person would read it."""
        if LOG_LINE in fields.column_names:
            return text_of(fields, LOG_LINE)
        names = fields.column_names
        pairs = [pc.binary_join_element_wise(f"{name}=", text_of(fields, name), " ", "") for name in names]
        return pc.utf8_rtrim_whitespace(join(pa.repeat("", len(fields)), *pairs))


def _as_far_as_possible(settings: Settings, head: pa.Table) -> Settings:
    settings = replace(settings, key=[name for name in settings.key if name in head.column_names])
    with contextlib.suppress(UsageError):
        if settings.time in head.column_names and _clock(head, [], settings):
            return settings
    return replace(settings, time=None)


def _feed(head: pa.Table, roles: Roles, settings: Settings) -> Feed | None:
    """Find times and keys as the scoring did. What would stop a scoring, such as a lack of numbers, is no harm here."""
    try:
        return infer_feed(replace(settings, date_order=settings.date_order or "dmy"), head, roles)
    except UsageError:
        return None


def _key_of_incidents(first: Scored, roles: Roles) -> list[str]:
    """A file does not state its --key, but that column changes from record to record and never within an incident."""
    rows = np.flatnonzero(first.incidents != NO_INCIDENT)
    rows = rows[np.argsort(first.incidents[rows], kind="stable")]
    together = np.diff(first.incidents[rows]) == 0
    for name in roles.named(Role.CATEGORY, Role.ID) if together.any() else []:
        hashes = key_hashes(first.fields, [name])
        stays = float(np.mean(np.diff(hashes) == 0))
        if stays < 0.7 and stays ** int(together.sum()) < _BEYOND_CHANCE and not np.diff(hashes[rows])[together].any():
            return [name]
    return []


def _clock(head: pa.Table, candidates: list[str], settings: Settings) -> Clock | None:
    for name in [settings.time] if settings.time else candidates:
        try:
            if spelling := detect_time_format(
                name, head[name], declared=bool(settings.time), date_order=settings.date_order
            ):
                return Clock([name], spelling)
        except AmbiguousDateError:  # Record numbers need no guess.
            if settings.time:
                raise
    if settings.time and len(head):
        raise UsageError(f"column {settings.time!r} holds no times")
    return None
