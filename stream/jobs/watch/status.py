"""How a running `watch` is doing, for the terminal, the log and the metrics."""

import math
import time
from dataclasses import dataclass, field

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.webhook import Webhook
from oddflow.core.log import log
from oddflow.features.warm_up import WARM_UP_ROWS
from oddflow.jobs.watch.intake import Intake
from oddflow.jobs.watch.models import Models
from oddflow.jobs.watch.pace import Pacer
from oddflow.model.model import Model
from oddflow.state.store import Store

_STALL_SECONDS = 120


@dataclass
class Status:
    """Any thread may read it."""

    models: Models
    rejects: Rejects
    intake: Intake
    pacer: Pacer
    store: Store | None
    webhook: Webhook | None = None
    _told: dict[str, tuple[object, float]] = field(default_factory=dict)

    @property
    def warmth(self) -> float:
        return max(1.0 if model.started else model.warm_up.rows / WARM_UP_ROWS for model in self.models.all)

    @property
    def open_incidents(self) -> int:
        return sum(model.incidents.open_count for model in self.models.all)

    def line(self) -> str:
        if self.warmth < 1:
            return _warming_up(self.models.all[0])
        tally = self.models.tally
        line = f"{tally.records:,} records  {tally.flagged:,} flagged  {self.open_incidents} open incidents"
        behind = sum(source.lag_bytes for source in self.intake.sources if source.is_behind)
        return f"{line}  {behind / 1e6:,.0f} MB behind" if behind else line

    def problems(self, *, of_sources: bool) -> list[str]:
        stalled = time.monotonic() - self.pacer.looked_at
        problems = [f"nothing was read for {stalled:.0f} s: the output may be blocked"] * (stalled > _STALL_SECONDS)
        return problems + [f"{each.key}: {each.problem}" for each in self.intake.sources if each.problem and of_sources]

    def tell_news(self) -> None:
        """Log how the warm-up is going, what it has found, and that records were rejected. None of it often."""
        for number, model in enumerate(self.models.all):
            if model.started and self._tell(f"model {number}", "ready", pause=0):
                log.info("; ".join(["scoring", *model.describe()[:2]]))
            elif not model.started and self._tell(f"warm-up {number}", model.warm_up.rows, pause=5):
                log.info(_warming_up(model))
        if self.rejects.count and self._tell("rejects", self.rejects.count, pause=60):
            log.warning(self.rejects.describe()[0])

    def _tell(self, subject: str, news: object, *, pause: float) -> bool:
        told, moment = self._told.get(subject, (None, -math.inf))
        if is_due := news != told and time.monotonic() >= moment + pause:
            self._told[subject] = news, time.monotonic()
        return is_due

    def describe(self) -> list[str]:
        models, webhook = self.models, self.webhook
        lines = models.tally.describe(models.all[0].threshold, models.incidents, self.rejects.count)
        lines = lines if self.warmth == 1 else [f"no scores yet: stopped while {self.line()}"]
        lines += models.describe()
        if webhook:
            lines.append(f"webhook: {webhook.delivered:,} events delivered, {webhook.dropped:,} given up")
        return lines + self.rejects.describe()


def _warming_up(model: Model) -> str:
    return f"warming up: {model.warm_up.rows} of {WARM_UP_ROWS} records"
