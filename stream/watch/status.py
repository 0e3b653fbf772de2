"""How a running `watch` is doing, for the terminal, the log and the metrics."""

import math
import time
from dataclasses import dataclass, field

from oddflow.connectors.live.source import log
from oddflow.connectors.live.webhook import Webhook
from oddflow.connectors.rejects import Rejects
from oddflow.model import Model
from oddflow.tally import Tally
from oddflow.warm_up import WARM_UP_ROWS
from oddflow.watch.intake import Intake
from oddflow.watch.pace import Pacer
from oddflow.watch.store import Store

_STALL_SECONDS = 120


@dataclass
class Status:
    """Any thread may read it."""

    model: Model
    tally: Tally
    rejects: Rejects
    intake: Intake
    pacer: Pacer
    store: Store | None
    webhook: Webhook | None
    _told: dict[str, tuple[object, float]] = field(default_factory=dict)

    @property
    def warmth(self) -> float:
        return 1.0 if self.model.started else self.model.warm_up.rows / WARM_UP_ROWS

    def line(self) -> str:
        if not self.model.started:
            return f"warming up: {self.model.warm_up.rows} of {WARM_UP_ROWS} records"
        line = f"{self.tally.records:,} records  {self.tally.flagged:,} flagged  {self.model.incidents.open_count} open"
        behind = sum(source.lag_bytes for source in self.intake.sources if source.is_behind)
        return f"{line}  {behind / 1e6:,.0f} MB behind" if behind else line

    def problems(self, *, of_sources: bool) -> list[str]:
        stalled = time.monotonic() - self.pacer.looked_at
        problems = [f"nothing was read for {stalled:.0f} s: the output may be blocked"] * (stalled > _STALL_SECONDS)
        return problems + [f"{each.key}: {each.problem}" for each in self.intake.sources if each.problem and of_sources]

    def tell_news(self) -> None:
        """Log how the warm-up is going, what it has found, and that records were rejected. None of it often."""
        if self.model.scorer and self._tell("model", "ready", pause=0):
            log.info("; ".join(["scoring", *self.model.describe()]))
        if not self.model.started and self._tell("warm-up", self.line(), pause=5):
            log.info(self.line())
        if self.rejects.count and self._tell("rejects", self.rejects.count, pause=60):
            log.warning(self.rejects.describe()[0])

    def _tell(self, subject: str, news: object, *, pause: float) -> bool:
        told, moment = self._told.get(subject, (None, -math.inf))
        if is_due := news != told and time.monotonic() >= moment + pause:
            self._told[subject] = news, time.monotonic()
        return is_due

    def describe(self) -> list[str]:
        model, webhook = self.model, self.webhook
        lines = self.tally.describe(model.threshold, model.incidents.opened, self.rejects.count)
        if not model.started:
            lines = [f"no scores yet: stopped while {self.line()}"]
        if webhook:
            lines.append(f"webhook: {webhook.delivered:,} events delivered, {webhook.dropped:,} given up")
        return lines + self.rejects.describe()
