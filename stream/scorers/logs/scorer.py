"""Score log records: parse them, match them to templates, then judge their content and their pace."""

from typing import Self

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Ints
from oddflow.core.evidence import NO_TIME, Evidence, Exempt, Findings, Observation
from oddflow.core.evidence import findings as as_findings
from oddflow.core.settings import Settings
from oddflow.features.roles import Roles
from oddflow.scorers.base import Scorer
from oddflow.scorers.logs import novelty, rates, reasons
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.fields import LOG_LINE, Layout
from oddflow.scorers.logs.matching import OVERFLOW
from oddflow.scorers.logs.slots import SlotTables
from oddflow.scorers.logs.templates import Matched, Templates, printable
from oddflow.scorers.logs.vocabulary import Records
from oddflow.state.stateful import State

_LISTED = 3
_ROUNDING = 0.001


class LogScorer(SlotTables, Scorer):
    name = "log"
    extras = ("warm_up", "frozen", "arrivals", "histories", "words", "numbers", "clock", "meters")
    saved = ("layout", "templates")
    tables = ("arrivals", "histories", "words", "numbers", "clock", "meters")

    def __init__(self, settings: Settings, warm_up: pa.Table) -> None:
        self.settings = settings
        self.learning = True
        self.layout = Layout(settings, warm_up)
        self.templates = Templates(settings.logs.max_templates)
        slots = len(self.templates.table)
        self.arrivals = np.zeros(1, novelty.ARRIVALS)
        self.histories = np.zeros(slots, novelty.HISTORY)
        self.words = np.zeros((slots, novelty.WORD_SLOTS), novelty.WORD_SLOT)
        self.numbers = np.zeros((slots, novelty.NUMBER_SLOTS), novelty.NUMBER_SLOT)
        self.clock = np.zeros(1, rates.CLOCK)
        self.meters = np.zeros(rates.SHARED_METERS + slots, rates.METER)

    @classmethod
    def restored(cls, settings: Settings, roles: Roles | None, state: State) -> Self:
        scorer = cls(settings, pa.table({LOG_LINE: pa.array([], pa.string())}))
        if state["frozen"]:
            scorer.freeze()
        scorer.restore(state)
        return scorer

    def state(self) -> State:
        return super().state() | {"frozen": not self.learning}

    def observe(self, fields: pa.Table, exempt: Exempt | None = None) -> Observation:
        batch = Batch(*self.layout.read(fields))
        self.meters["wording"][rates.SHARED_METERS :][: self.templates.used] = self.templates.wordings()
        matched = self.templates.match(batch, self.learning)
        findings, paces = np.zeros(len(fields), novelty.FINDING), np.zeros(len(fields), rates.PACE)
        novelty.judge_lines(
            self.arrivals, self.histories, self.words, self.numbers,
            batch.lines, batch.tokens, matched.matches, self.learning, findings,
        )  # fmt: skip
        patience = self.settings.logs.accept_after_lines * self.learning
        rates.judge_pace(self.clock, self.meters, batch.lines, matched.matches, patience, paces)

        # The ordinary lines in the midst of a burst get a key of their own, so that they do not end its incident.
        ordinary = np.maximum(findings["rarity"], paces["rarity"]) < self.settings.least_score - _ROUNDING
        return Observation(
            _evidence(batch, matched, findings, paces),
            times=np.where(batch.lines["dated"], batch.lines["time"], NO_TIME),
            keys=(paces["held"] & ordinary).astype(np.uint64),
            columns={"log_template": matched.texts, "log_template_id": pa.array(matched.matches["id"])},
        )

    def gauges(self) -> dict[str, int]:
        return {"templates": self.templates.used - 1}

    def freeze(self) -> None:
        self.learning = False
        self.clock["stamped"] = 0

    def describe(self) -> list[str]:
        known = self.templates.by_count()
        lines = [*self.layout.describe(), f"templates: {len(known):,}"]
        if evicted := self.templates.miner["evicted"][0]:
            unmatched = self.templates.table["count"][OVERFLOW]
            lines[-1] += f" (the limit; {evicted:,} evicted, {unmatched:,} lines left as <*>)"
        for title, listed in (("commonest", known[:_LISTED]), ("rarest", known[_LISTED:][::-1][:_LISTED])):
            lines += [f"{title}: {count:,} x {printable(text.encode(), 100)}" for count, text in listed]
        return lines


def _evidence(batch: Batch, matched: Matched, findings: Records, paces: Records) -> list[Evidence]:
    def content(rows: Ints) -> Findings:
        return as_findings(
            _kinds(novelty.KINDS, findings, rows), reasons.explain_content(batch, matched, findings, rows)
        )

    def pace(rows: Ints) -> Findings:
        return as_findings(_kinds(rates.KINDS, paces, rows), reasons.explain_pace(matched, paces, rows))

    return [Evidence(findings["rarity"], content), Evidence(paces["rarity"], pace)]


def _kinds(by_signal: tuple[str, ...], found: Records, rows: Ints) -> list[str]:
    return [by_signal[signal] for signal in found["signal"][rows].tolist()]
