"""Score log records: parse them, match them to templates, then judge their content, their pace and their sessions."""

import functools
from typing import Any, Self

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Ints
from oddflow.core.background import Prepared
from oddflow.core.evidence import NO_TIME, Evidence, Exempt, Findings, Observation
from oddflow.core.settings import DEFAULT_THRESHOLD, Settings
from oddflow.features.roles import Roles
from oddflow.scorers.base import Scorer
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.fields import LOG_LINE, Layout
from oddflow.scorers.logs.groups import Groups
from oddflow.scorers.logs.matching import OVERFLOW
from oddflow.scorers.logs.novelty import Novelty
from oddflow.scorers.logs.rates import Rates, Run, clock_of
from oddflow.scorers.logs.reasons import explain_content
from oddflow.scorers.logs.sessions import Sessions, Steps
from oddflow.scorers.logs.templates import Matched, Templates, printable
from oddflow.scorers.logs.values import RARE_TEMPLATE
from oddflow.scorers.logs.vocabulary import ERROR, Records
from oddflow.state.stateful import State

_LISTED = 3
_ROUNDING = 0.001


class LogScorer(Scorer):
    name = "log"
    saved = ("learning", "layout", "groups", "templates", "novelty", "sessions", "rates")

    def __init__(self, settings: Settings, warm_up: pa.Table, clock: str | None = None) -> None:
        self.settings = settings
        self.learning = True
        self.layout = Layout(settings, warm_up)
        self.groups = Groups(settings)
        self.templates = Templates(settings.logs.max_templates)
        self.novelty = Novelty(settings.logs)
        self.sessions = Sessions(settings)
        if clock is None:
            read = self.layout.read(warm_up)
            self.groups.decide(read.fields)
            clock = clock_of(Batch(read.text, read.stated).lines)
        self.rates = Rates(settings, clock)
        self._parsed = Prepared(self._parse)

    @classmethod
    def restored(cls, settings: Settings, roles: Roles | None, state: State) -> Self:
        scorer = cls(settings, pa.table({LOG_LINE: pa.array([], pa.string())}), state["rates"]["clock"])
        scorer.restore(state)
        return scorer

    def prepare(self, fields: pa.Table) -> None:
        self._parsed.prepare(fields)

    def observe(self, fields: pa.Table, exempt: Exempt | None = None) -> Observation:
        fields, batch, unmatched = self._parsed(fields)
        self.layout.unmatched += unmatched
        matched = self.templates.match(batch, self.learning)
        groups = self.groups.read(fields, batch)
        sources = self.groups.sources(groups)
        times = np.where(batch.lines["dated"], batch.lines["time"], NO_TIME)
        observation = Observation(
            [], times, columns={"log_template": matched.texts, "log_template_id": pa.array(matched.ids)}
        )
        if batch.lines["offset"].any():
            observation.local_times = times + batch.lines["offset"]
        if "key" in groups:
            observation.keys, observation.name_keys = groups["key"].hashes.view(np.uint64), groups["key"].names
        heeded = ~_exempt_rows(exempt, observation, matched) if exempt else np.ones(len(fields), bool)
        learned = heeded & self.learning

        # Hosts run the same programs, so a line that one of them has not yet written is no news.
        owner = groups.get("key") or sources.get("file") or sources.get("service")
        signals = self.novelty.judge(batch, matched.matches, owner.hashes if owner else np.zeros_like(times), learned)
        content = Evidence(signals["rarity"], lambda rows: explain_content(batch, matched, signals, owner, rows))
        steps = self.sessions.observe(fields, batch, matched, learned)
        paces, observation.changes = self.rates.observe(
            Run(batch, matched, groups, sources, heeded, signals, self.sessions.was_step)
        )
        observation.evidence, is_amid = [content, *paces], signals["in_flood"]
        if steps:
            observation.evidence[:1] = _naming_sessions(content, steps, signals, batch.lines)
            is_amid = is_amid | steps.is_soon_after

        # The ordinary lines amid a flood or failing sessions get a key of their own, so as not to end the incident.
        keys = np.zeros(len(fields), np.uint64) if observation.keys is None else observation.keys
        observation.keys = keys ^ (is_amid & self._is_ordinary(observation))
        return observation

    def gauges(self) -> dict[str, int]:
        return {"templates": self.templates.used - 1}

    def freeze(self) -> None:
        self.learning = False
        self.rates.freeze()
        self.sessions.freeze()

    def forget_pace(self) -> None:
        self.rates.forget_pace()

    def describe(self) -> list[str]:
        known = self.templates.by_count()
        templates = f"templates: {len(known):,}"
        if evicted := self.templates.miner["evicted"][0]:
            unmatched = self.templates.table["count"][OVERFLOW]
            templates += f" (the limit; {evicted:,} evicted, {unmatched:,} lines left as <*>)"
        lines = [*self._decisions(), *self.rates.watcher.describe(), templates]
        for title, listed in (("commonest", known[:_LISTED]), ("rarest", known[_LISTED:][::-1][:_LISTED])):
            lines += [f"{title}: {count:,} x {printable(text.encode(), 100)}" for count, _, text in listed]
        return lines

    def inspect(self, key: str | None) -> dict[str, Any]:
        known = self.templates.by_count()
        found = {
            "layout": self._decisions(),
            "templates": [{"count": count, "id": event, "template": text} for count, event, text in known],
            "steps of sessions": self.sessions.inspect({event: text for _, event, text in known}),
            "usual rates": self.rates.watcher.inspect(key) + (self.rates.watcher.inspect("*") if key is None else []),
        }
        return {name: value for name, value in found.items() if value and (key is None or name == "usual rates")}

    def _parse(self, records: pa.Table) -> tuple[pa.Table, Batch, int]:
        fields, text, stated, unmatched = self.layout.read(records)
        return fields, Batch(text, stated, fine=self.templates.fine), unmatched

    def _is_ordinary(self, observation: Observation) -> Bools:
        highest = functools.reduce(np.maximum, (evidence.rarity for evidence in observation.evidence))
        ordinary: Bools = highest < self.settings.least_score - _ROUNDING
        ordinary[[change.row for change in observation.changes]] = False
        return ordinary

    def _decisions(self) -> list[str]:
        groups = self.groups.describe(has_routes=self.rates.requests.count > 0)
        return [*self.layout.describe(), *groups, *self.sessions.describe()]


def _naming_sessions(content: Evidence, steps: Steps, signals: Records, lines: Records) -> list[Evidence]:
    """A new line that is a rare step is told as that. A new error stays one, with its session in front."""
    rarities = steps.evidence.rarity
    is_step = steps.is_of_own_line & (rarities >= DEFAULT_THRESHOLD) & (signals["signal"] <= RARE_TEMPLATE)
    plain = np.flatnonzero(is_step & (lines["severity"] < ERROR))
    rarities[plain] = np.maximum(rarities[plain], content.rarity[plain])

    def explain(rows: Ints) -> Findings:
        found, own = content.explain(rows), is_step[rows]
        found["reason"][own] = np.array(steps.names(rows[own]), object) + ": " + found["reason"][own]
        return found

    return [steps.evidence, Evidence(content.rarity, explain)]


def _exempt_rows(exempt: Exempt, observation: Observation, matched: Matched) -> Bools:
    """A rule's column is a template's text."""
    rows = exempt(observation, None).copy()
    wordings: Ints = matched.matches["wording"]
    for wording in np.unique(wordings).tolist():
        if (own := exempt(observation, matched.wordings[wording])).any():
            rows |= own & (wordings == wording)
    return rows
