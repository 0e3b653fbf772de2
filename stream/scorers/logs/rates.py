"""Watch the pace of a log: the volume, the shares of trouble and the levels of numbers, in all and in each group."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Bools, Floats, Ints
from oddflow.core.evidence import NO_TIME, Evidence, Findings, Onset, Recovery, findings
from oddflow.core.settings import DEFAULT_THRESHOLD, Settings
from oddflow.features.time_text import DAY
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.groups import Group
from oddflow.scorers.logs.inherited import Pace, past_of
from oddflow.scorers.logs.reasons import STATUS, explain_floods, level_of, quoted, volume_of
from oddflow.scorers.logs.requests import SUSPECT_AFTER, WALKING_AFTER, Requests
from oddflow.scorers.logs.spans import hashed
from oddflow.scorers.logs.templates import Matched
from oddflow.scorers.logs.values import RARE_TEMPLATE
from oddflow.scorers.logs.vocabulary import ERROR, REFUSED, WARNING, Records
from oddflow.scorers.windows import wording
from oddflow.scorers.windows.counting import WHOLE_STREAM
from oddflow.scorers.windows.measures import Grouping, Levels, Marks, Shift
from oddflow.scorers.windows.watcher import Watched, Watcher
from oddflow.state.stateful import Stateful

_ERRORS, _WARNINGS, _REFUSALS = "errors", "warnings and failures", "4xx statuses"
_LEVELS = {"time taken": "duration", "number": "amount"}
_LEAST_TIMED_SHARE = 0.1
_ID_MASK = (1 << 40) - 1


class Run(NamedTuple):
    batch: Batch
    matched: Matched
    groups: dict[str, Group]
    sources: dict[str, Group]
    learned: Bools
    signals: Records
    was_step: Callable[[int, int], bool]


def clock_of(lines: Records) -> str:
    """Return what the first lines tell the time by: a `date`, only the `time of day`, or their `number`."""
    least = max(_LEAST_TIMED_SHARE * len(lines), 1)
    return (
        "date"
        if lines["dated"].sum() >= least
        else "time of day"
        if (lines["time"] != NO_TIME).sum() >= least
        else "number"
    )


class Rates(Stateful):
    saved = ("clock", "latest", "inherited", "bursts", "requests", "watcher")

    def __init__(self, settings: Settings, clock: str) -> None:
        self.clock = clock
        self.latest: int | None = None
        """The last time of day, counted from the log's first midnight."""
        self.inherited: list[Pace] = []
        """From version 1, until a line tells the time."""
        self.bursts: list[int] = []
        """The subjects of those that are open."""
        self.requests = Requests()
        self.watcher = Watcher(settings, timed=clock != "number")

    def observe(self, run: Run) -> tuple[list[Evidence], list[Onset | Recovery]]:
        routes, refusals = self._follow_requests(run)
        counted = refusals < SUSPECT_AFTER
        times = self._times(run.batch.lines)
        if self.inherited and len(known := np.flatnonzero(times != NO_TIME)):
            self._inherit(run, times, int(known[0]))
        groupings = _groupings(run, routes, counted)
        watched = self.watcher.observe(times, groupings, lambda shift: _explain(run, shift), run.learned)
        changes = [self._as_told(one) if isinstance(one, Onset) else one for one in watched.changes]
        floods, is_told = run.signals["flood"], self._in_told_burst(watched)
        rarities = floods["rarity"].copy()
        # The windows have the incident of a burst that they saw first, and its errors are not rare any more.
        _subdue(rarities, is_told)
        _subdue(run.signals["rarity"], is_told & (run.signals["signal"] == RARE_TEMPLATE))
        flooding = Evidence(rarities, lambda rows: explain_floods(run.batch, run.matched, floods, rows))
        return [flooding, _walks(run, refusals)], changes

    def forget_pace(self) -> None:
        self.latest = None
        self.watcher.forget_pace()

    def freeze(self) -> None:
        self.latest, self.bursts = None, []
        self.watcher.freeze()

    def _inherit(self, run: Run, times: Ints, first: int) -> None:
        past, ids = past_of(self.inherited, int(times[first]))

        def texts(rows: Ints) -> list[str]:
            return [f"`{run.matched.text_of(template, first)}`" for template in ids[rows].tolist()]

        self.watcher.observe(past, [Grouping("line", (), ids.view(np.uint64), texts)], lambda _: None)
        self.inherited = []

    def _in_told_burst(self, watched: Watched) -> Bools:
        is_told = np.full(len(watched.raised), bool(self.bursts))
        for change in watched.changes:
            others = [subject for subject in self.bursts if subject != change.subject]
            if isinstance(change, Recovery) or change.finding["kind"][0] == "burst":
                self.bursts = others + [change.subject] * isinstance(change, Onset)
                is_told[change.row :] = bool(self.bursts)
        is_told &= watched.raised > 0
        return is_told

    def _as_told(self, onset: Onset) -> Onset:
        """A template is no key, and a time of day is no time."""
        name = None if (onset.key_name or "`").startswith("`") else onset.key_name
        return dataclasses.replace(onset, key_name=name, since=onset.since if self.clock == "date" else NO_TIME)

    def _times(self, lines: Records) -> Ints:
        known = lines["dated"] if self.clock == "date" else ~lines["dated"] & (lines["time"] != NO_TIME)
        times = np.where(known, lines["time"], NO_TIME)
        if self.clock == "time of day" and known.any():
            first = int(times[known][0]) + DAY if self.latest is None else self.latest
            steps = (np.diff(times[known], prepend=first) + DAY // 24) % DAY - DAY // 24  # A line may be an hour late.
            times[known] = unwrapped = first + steps.cumsum()
            self.latest = int(unwrapped[-1])
        return times

    def _follow_requests(self, run: Run) -> tuple[Ints | None, Ints]:
        nobody = np.zeros(len(run.learned), np.int64)
        if "route" not in run.groups:
            return None, nobody
        route, client = run.groups["route"], run.groups.get("client")
        paths = hashed(route.parts) if client and (run.batch.lines["severity"] == REFUSED).any() else nobody
        return self.requests.follow(run.batch.lines, route.hashes, paths, client.hashes if client else nobody)


def _subdue(rarities: Floats, chosen: Bools) -> None:
    """Put rarities just below the threshold, in their order."""
    rows = np.flatnonzero(chosen & (rarities >= DEFAULT_THRESHOLD))
    rarities[rows] = DEFAULT_THRESHOLD - 1 / rarities[rows]


def _groupings(run: Run, routes: Ints | None, counted: Bools) -> list[Grouping]:
    """The lines that are not `counted` are those of a client that walks through unknown paths."""
    lines, ids = run.batch.lines, run.matched.ids * counted
    ids *= run.matched.matches["count"] > 0  # A line that never comes again takes up no series.
    severity = np.ascontiguousarray(lines["severity"])
    shares = {_ERRORS: severity >= ERROR, _WARNINGS: severity == WARNING, _REFUSALS: (severity == REFUSED) & counted}
    marks = [Marks(name, marked) for name, marked in shares.items() if marked.any()]
    numbers = {name: lines[field].astype(np.float64) for name, field in _LEVELS.items()}
    # The routes of one template differ too much to share a level.
    is_request = run.groups["route"].hashes != 0 if routes is not None else False
    levels = [Levels(name, np.where(is_request, np.nan, values)) for name, values in numbers.items()]

    def texts(rows: Ints) -> list[str]:
        return [f"`{text}`" for text in run.matched.texts.take(rows).to_pylist()]

    groupings = [Grouping("log", marks, counted * np.uint64(WHOLE_STREAM))]
    groupings += [
        Grouping(kind, marks, group.hashes.view(np.uint64), group.names) for kind, group in run.sources.items()
    ]
    if routes is not None:
        measures: list[Marks | Levels] = [*marks, Levels("latency", numbers["time taken"])]
        groupings.append(Grouping("route", measures, routes.view(np.uint64), run.groups["route"].names))
    groupings.append(Grouping("line", levels, ids.view(np.uint64), texts))
    for kind, group in run.sources.items():  # The key of a source's line ends in the id of its template.
        keys = (group.hashes & ~_ID_MASK | ids) * ((group.hashes != 0) & (ids != 0))
        groupings.append(Grouping(f"line of a {kind}", (), keys.view(np.uint64), group.names))
    return groupings


def _explain(run: Run, shift: Shift) -> Findings | None:
    may_be_of_flood = shift.measure in (None, _ERRORS) and (shift.rising or not shift.timed)
    if may_be_of_flood and run.signals["in_flood"][shift.row]:
        return None
    is_route, is_line = shift.grouping == "route", shift.grouping.startswith("line")
    template = shift.key & _ID_MASK if is_line else 0
    if shift.measure is None and is_line and run.was_step(template, len(run.learned) - 1 - shift.row):
        return None  # Steps come and go with their sessions, which tell of one that is missing.
    if shift.measure is None and not (shift.timed or shift.key_name):
        return None
    text = run.matched.text_of(template, shift.row) if is_line else None
    noun = "requests" if is_route else "lines"
    if shift.measure is None:
        kind = "burst" if shift.rising else "silent" if shift.silent else "drop"
        said = f"{'stopped' if kind == 'silent' else kind}: {volume_of(shift, noun, text)}"
    elif shift.measure in (_ERRORS, _WARNINGS, _REFUSALS):
        kind, said = "burst", f"burst of {shift.measure}: {wording.share(shift, noun)}"
    else:
        is_own = is_route or bool(run.matched.ids[shift.row] == template)
        kind, said = "level", level_of(run.batch, shift, _LEVELS.get(shift.measure, "duration"), is_own=is_own)
        said += f" in {quoted(text)}" if text else ""
    owner = None if shift.grouping == "line" else shift.key_name
    reason = ": ".join(filter(None, [owner, said]))
    if shift.measure == _ERRORS and not is_route and run.batch.lines["severity"][shift.row] >= ERROR:
        # Its first line and the burst are then one incident.
        text = STATUS if run.batch.lines["access"][shift.row] else run.matched.texts[shift.row].as_py()
    found = wording.finding(kind, reason, shift, owner if is_route else text)
    found["template"] = template
    return found


def _walks(run: Run, refusals: Ints) -> Evidence:
    def explain(rows: Ints) -> Findings:
        clients = run.groups["client"].names(rows)
        return findings("scan", [f"client {client} asked for {WALKING_AFTER} unknown paths" for client in clients])

    return Evidence(np.float32(DEFAULT_THRESHOLD + 1) * (refusals == WALKING_AFTER), explain)
