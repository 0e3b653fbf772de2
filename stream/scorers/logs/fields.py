"""Logs whose records come as fields: JSON logs, and lines that the user's pattern takes apart.

Such a record is read as `message key=value ...`, so its fields are judged like those of a logfmt line.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.formats.joining import join
from oddflow.connectors.formats.scanning import has_any
from oddflow.core.errors import UsageError
from oddflow.core.evidence import ARRIVAL_TIME, NO_TIME, SOURCE_FILE
from oddflow.core.settings import Settings
from oddflow.features.cells import column_or_nulls, to_text
from oddflow.features.roles import column_names
from oddflow.features.timestamps import AmbiguousDateError, TimeFormat, detect_time_format
from oddflow.scorers.logs.headers import LINE, SYSLOG_SEVERITIES
from oddflow.scorers.logs.vocabulary import ERROR, FATAL, INFO, LEVELS, UNSTATED, WARNING, Records
from oddflow.state.stateful import Stateful

LOG_LINE = "log_line"
_SEPARATORS = b" =,;()[]{}<>\"'|:"
_MESSAGES = ("message", "msg", "log", "@message", "@m", "@mt", "short_message", "textpayload", "fields.message")
_MESSAGES_BESIDE_A_LEVEL = ("event", "text", "body")
_LEVELS = (
    "level",
    "severity",
    "lvl",
    "levelname",
    "loglevel",
    "log.level",
    "log_level",
    "@l",
    "severitytext",
    "priority",
    "s",
)
_TIMES = (
    *("time", "timestamp", "@timestamp", "ts", "@t", "asctime", "datetime", "date", "__realtime_timestamp"),
    *("t.$date", "timeunixnano", "time_iso8601", "time_local", "start_time", "startutc"),
)
ROUTES = (
    *("route", "http.route", "path", "http.path", "url.path", "request_path", "requestpath", "request_uri", "uri"),
    *("request.uri", "req.url", "url", "http.url", "http.target", "httprequest.requesturl", "request"),
)
_STATUS = re.compile(r"(?i)(status|status_?code|response_?code)$")
_REQUEST = r"^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)( /|$)"
_OF_THE_CLIENT = re.compile(r"(?i)agent|referr?er")
# Docker's and journald's account of where a line came from. Fields that start with "_" are journald's too.
_ENVELOPE = ("stream", "syslog_identifier", "syslog_facility", "syslog_pid", "syslog_timestamp", "syslog_raw")
_SEVERITY_OF_LEVEL = (
    {word: severity for severity, words in LEVELS.items() for word in words.split()}
    | {str(priority): severity for priority, severity in enumerate(SYSLOG_SEVERITIES)}
    | {"10": INFO, "20": INFO, "30": INFO, "40": WARNING, "50": ERROR, "60": FATAL}  # As pino and bunyan count.
)


def is_log(sample: pa.Table) -> bool:
    """Tell from the first records whether they are a log, and not measurements that have a text column."""
    if LOG_LINE in sample.column_names:
        return True
    message = _message_column(sample)
    if message is None:
        return _is_access_log(sample)
    if _level_column(sample) or find_field(sample.column_names, ("stream", "__realtime_timestamp", "@t")):
        return True
    words = pc.mean(pc.count_substring(pc.utf8_trim_whitespace(text_of(sample, message)), " ")).as_py() + 1
    return bool(words >= 1.5 + sum(map(_is_measurement, sample.drop_columns(message).columns)))


class Read(NamedTuple):
    fields: pa.Table
    """With the groups of the pattern."""
    text: pa.Array
    stated: Records | None
    """The times and severities that came as fields."""
    unmatched: int


class Layout(Stateful):
    """Where a log keeps its message, level and time. Saved whole, so that no record has to be."""

    saved = ("source", "level", "time", "spelling")

    def __init__(self, settings: Settings, sample: pa.Table) -> None:
        self.settings = settings
        self.pattern = settings.pattern
        self.source = LOG_LINE if LOG_LINE in sample.column_names else _message_column(sample)
        fields, _ = self._extract(sample)
        self.level = _level_column(fields) or (find_field(fields.column_names, _LEVELS) if self.pattern else None)
        self.time = settings.time or find_field(fields.column_names, _TIMES)
        if self.time == "@t":  # Serilog states no level for ordinary lines.
            self.level = self.level or "@l"
        self.spelling = _time_spelling(fields, self.time, settings)
        self.unmatched = 0

    @property
    def message(self) -> str | None:
        return "message" if self.pattern else self.source

    def read(self, records: pa.Table) -> Read:
        if LOG_LINE in records.column_names and not self.pattern:
            return Read(records, text_of(records, LOG_LINE), None, 0)
        fields, unmatched = self._extract(records)
        stated = np.zeros(len(records), LINE)
        stated["severity"] = _severities(text_of(fields, self.level))
        if self.spelling and self.time in fields.column_names:
            stated["time"], stated["offset"] = TimeFormat(self.spelling).parse_with_offsets(fields[self.time])
            stated["dated"] = stated["time"] != NO_TIME
        message = pc.utf8_rtrim_whitespace(text_of(fields, self.message))
        pairs = [part for name in self._other_fields(fields) for part in _pair(name, text_of(fields, name))]
        for name in (SOURCE_FILE, *column_names(self.settings.key, records.column_names)):
            if name in records.column_names and name not in fields.column_names:
                fields = fields.append_column(name, records[name])
        return Read(fields, join(message, *pairs), stated, unmatched)

    def describe(self) -> list[str]:
        is_text, settings = self.message == LOG_LINE, self.settings
        roles = {"message": self.message, "level": self.level, "time": self.spelling and self.time}
        found = ", ".join(f"{role} from `{name}`" for role, name in roles.items() if name)
        found = found if self.source else ", ".join(filter(None, ["requests", found]))
        lines = ["log: " + ("text, with the time and level read from each line's header" if is_text else found)]
        if self.unmatched:
            lines.append(f"pattern: no match in {self.unmatched:,} of the lines, which were read without it")
        options = ("detector", *(("columns", "ignore", "time") if is_text else ()))
        if unused := [f"--{option}" for option in options if getattr(settings, option)]:
            lines.append(f"no effect on this log: {', '.join(unused)}")
        return lines

    def _other_fields(self, fields: pa.Table) -> list[str]:
        """In order of name, since blocks differ in which columns they have and in their order."""
        chosen, ignored = (
            column_names(given, fields.column_names) for given in (self.settings.columns, self.settings.ignore)
        )
        taken = (self.message, self.level, self.time, self.settings.label, *ignored, SOURCE_FILE, ARRIVAL_TIME)
        return sorted(
            name
            for name in fields.column_names
            if name not in taken and name.lower() not in _ENVELOPE and not name.startswith("_")
            if self.source or not _OF_THE_CLIENT.search(name)
            if name in chosen or not chosen
        )

    def _extract(self, records: pa.Table) -> tuple[pa.Table, int]:
        """Return the pattern's groups as columns, and how many lines do not match. Those are all message."""
        if not self.pattern:
            return records, 0
        lines = text_of(records, self.source)
        try:
            groups = pc.extract_regex(lines, f"(?s){self.pattern}")
        except pa.ArrowInvalid as error:
            raise UsageError(f"cannot use the log pattern: {error}") from None
        columns = {field.name: values for field, values in zip(groups.type, groups.flatten(), strict=True)}
        if not columns:
            raise UsageError("the log pattern has no named group, such as (?P<message>.*)")
        unmatched = pc.if_else(groups.is_null(), lines, None)
        name = find_field(columns, _MESSAGES)
        message = pc.coalesce(columns.pop(name), unmatched) if name else unmatched
        return pa.table(columns | {"message": message}), groups.null_count


def find_field(names: Iterable[str], wanted: Sequence[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in names}
    return next((by_lower_case[name] for name in wanted if name in by_lower_case), None)


def text_of(fields: pa.Table, name: str | None) -> pa.Array:
    text = to_text(column_or_nulls(fields, name or ""))
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _message_column(sample: pa.Table) -> str | None:
    wanted = _MESSAGES + (_MESSAGES_BESIDE_A_LEVEL if _level_column(sample) else ())
    named = [name for name in sample.column_names if name.lower() in wanted]
    return find_field(
        [name for name in named if pc.match_substring_regex(text_of(sample, name), r"\pL").true_count], wanted
    )


def _is_access_log(sample: pa.Table) -> bool:
    """Recognise records of requests by their path, their method and their status."""

    def holds(names: Iterable[str], pattern: str) -> bool:
        return any(
            pc.match_substring_regex(text_of(sample, name), pattern).true_count > len(sample) / 2 for name in names
        )

    routes = [name for name in sample.column_names if name.lower() in ROUTES]
    methods = [name for name in sample.column_names if name.lower().endswith("method")]
    statuses = filter(_STATUS.search, sample.column_names)
    return holds(routes, "/") and holds(methods + routes, _REQUEST) and holds(statuses, r"^[1-5]\d\d$")


def _level_column(sample: pa.Table) -> str | None:
    for wanted in _LEVELS:
        name = find_field(sample.column_names, [wanted])
        levels = text_of(sample, name).drop_null()
        if name != "PRIORITY" and pc.any(pc.match_substring_regex(levels, r"^\d$")).as_py():
            continue  # One digit is a severity to journald, but more often a measurement.
        if len(levels) and np.mean(_severities(levels) != UNSTATED) >= 0.9:
            return name
    return None


def _is_measurement(column: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.match_substring_regex(to_text(column), r"^-?\d{1,9}(\.\d+)?$")).as_py())


def _severities(levels: pa.Array) -> Records:
    coded = levels.fill_null("").dictionary_encode()
    known = [_SEVERITY_OF_LEVEL.get(level.strip().lower(), UNSTATED) for level in coded.dictionary.to_pylist()]
    return np.array(known, np.int8)[coded.indices.to_numpy()]


def _time_spelling(sample: pa.Table, name: str | None, settings: Settings) -> str | None:
    if name is None or name not in sample.column_names:
        return None
    try:
        found = detect_time_format("time", sample[name], declared=bool(settings.time), date_order=settings.date_order)
    except AmbiguousDateError:  # Rates are then counted in lines, which needs no guess.
        return None
    return found.spelling if found else None


def _pair(name: str, values: pa.Array) -> list[pa.Array | str]:
    """Return the parts of ` name=value`, in quotes if the value would otherwise be read as several tokens."""
    plain: list[pa.Array | str] = [f" {name}=", values]
    if not values.null_count and not has_any(values, _SEPARATORS):
        return plain
    if has_any(values, b'"'):
        values = pc.replace_substring(values, '"', "'")
    form = pc.match_substring_regex(values, f"[{re.escape(_SEPARATORS.decode())}]").cast(pa.int8())
    return [pa.array([f" {name}=", f' {name}="']).take(form), values, pa.array(["", '"']).take(form)]
