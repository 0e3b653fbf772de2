"""Follow the requests or jobs of a log, and say how one departs from the others."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Ints
from oddflow.core.evidence import Evidence, Findings, findings
from oddflow.core.memory import untouched_zeros
from oddflow.core.settings import Settings
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.keyed import Keyed
from oddflow.scorers.logs.reasons import quoted
from oddflow.scorers.logs.session_ids import SessionIds
from oddflow.scorers.logs.spans import hashed
from oddflow.scorers.logs.steps import (
    BITS,
    COMMON_STEP,
    DEVIATION,
    MISSING_STEP,
    NUMBER,
    RARE_STEP,
    SESSION,
    STEP,
    TOTALS,
    Lines,
    Tables,
    judge_steps,
)
from oddflow.scorers.logs.templates import Matched, printable
from oddflow.scorers.logs.vocabulary import Records
from oddflow.scorers.windows.wording import duration
from oddflow.state.stateful import State, Stateful, by_name

_JSON_LABEL = re.compile(r"""["']: ?["']?|=["']""")
_LABEL = re.compile(r"""^.*[ =:#"']""")


class Steps(NamedTuple):
    evidence: Evidence
    is_of_own_line: Bools
    """The evidence, if there is any, is that the line itself is a rare step."""
    is_soon_after: Bools
    """A flagged session."""
    names: Callable[[Ints], list[str]]


class Sessions(Stateful):
    saved = ("ids", "totals", "numbers", "steps", "common")
    extras = ("sessions",)

    def __init__(self, settings: Settings) -> None:
        self.ids = SessionIds(settings.session)
        self.totals = np.zeros(1, TOTALS)
        self.sessions = untouched_zeros(settings.logs.max_sessions, SESSION)
        """The latest, each at its number modulo the length."""
        self.numbers = Keyed(NUMBER, 2 * settings.logs.max_sessions)
        self.steps = Keyed(STEP, 4 * settings.logs.max_templates)
        self.common = np.zeros(BITS + 1, COMMON_STEP)

    def observe(self, fields: pa.Table, batch: Batch, matched: Matched, learned: Bools) -> Steps | None:
        templates = matched.ids
        spans = self.ids.read(fields, batch, templates)
        if spans is None:
            return None
        ids = hashed([spans])
        rarities, deviations = np.zeros(len(ids), np.float32), np.zeros(len(ids), DEVIATION)
        first = 0 if self.totals["lines"][0] else int((ids != 0).argmax()) if ids.any() else len(ids)
        tables = Tables(self.totals, self.sessions, self.numbers.entries, self.steps.entries, self.common)
        rest = np.s_[first:]
        lines = Lines(
            batch.lines[rest],
            templates[rest],
            ids[rest],
            spans.text,
            spans.starts[rest],
            spans.stops[rest],
            learned[rest],
        )
        judge_steps(tables, lines, rarities[rest], deviations[rest])

        def names(rows: Ints) -> list[str]:
            return [_name(deviations[row]) for row in rows]

        def explain(rows: Ints) -> Findings:
            steps = [matched.text_of(step, row) for step, row in zip(deviations["step"][rows], rows, strict=True)]
            reasons = [_reason(deviations[row], quoted(step)) for row, step in zip(rows, steps, strict=True)]
            bare_ids = [_LABEL.sub("", name) for name in names(rows)]
            return findings("session", reasons, column=steps, template=deviations["step"][rows], partner=bare_ids)

        return Steps(Evidence(rarities, explain), deviations["kind"] == RARE_STEP, deviations["is_soon_after"], names)

    def was_step(self, template: int, lines_ago: int) -> bool:
        """Tell whether a template was known to follow other steps so many lines before the latest."""
        firsts = self.steps.entries["first_line"][self.steps.entries["key"] == template]
        return bool(((firsts > 0) & (firsts <= self.totals["lines"][0] - lines_ago)).any())

    def freeze(self) -> None:
        """Forget the open sessions and their ids."""
        self.ids.searching, self.ids.sample = False, {}
        self.totals["oldest"], self.totals["latest_time"] = self.totals["newest"], 0
        self.sessions = untouched_zeros(len(self.sessions), SESSION)
        self.numbers = Keyed(NUMBER, 2 * len(self.sessions))

    def describe(self) -> list[str]:
        if not (ids := self.ids.describe()):
            return []
        count = int(self.totals["newest"][0] - self.totals["oldest"][0])
        capped = f"; the latest {len(self.sessions):,} are followed" if count > len(self.sessions) else ""
        return [f"sessions: {count:,}, by {ids}{capped}"]

    def inspect(self, texts: dict[int, str]) -> list[dict[str, object]]:
        """Return the steps, the commonest first."""
        steps = self.steps.in_use()
        return [
            {"sessions": int(count), "step": texts[step]}
            for step, count in steps[np.argsort(-steps["sessions"], stable=True)][["key", "sessions"]].tolist()
            if step in texts
        ]

    def state(self) -> State:
        newest, oldest = self.totals[["newest", "oldest"]].item()
        return super().state() | {"sessions": self.sessions[: (newest + 1) * (newest > oldest)].copy()}

    def restore(self, state: State) -> None:
        super().restore(state)
        if "sessions" in state:
            self.sessions[: len(state["sessions"])] = by_name(state["sessions"], SESSION)


def _name(found: Records) -> str:
    return _JSON_LABEL.sub("=", printable(found["name"]["bytes"].tobytes()))


def _reason(found: Records, step: str) -> str:
    name, count, total = _name(found), found["count"], found["total"]
    if found["kind"] == MISSING_STEP:
        within = duration(found["within"]) if found["timed"] else f"{found['within']:,.0f} lines"
        return f"{name} has no {step} ({total - count:,.0f} of {total:,.0f} had it within {within})"
    what = f"took a rare step, {step}" if found["kind"] == RARE_STEP else f"has {step} {found['times']} times"
    return f"{name} {what} ({count:,.0f} of {total:,.0f} sessions did)"
