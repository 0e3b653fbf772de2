"""What a person tells a running `watch`: rules, which SIGHUP reloads, and dismissals."""

import time
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.evidence import Observation, findings
from oddflow.core.log import log
from oddflow.core.settings import Settings, load_settings
from oddflow.core.settings.rules import Rule
from oddflow.features.timestamps import SECOND
from oddflow.model.rules import Circumstances, Rules
from oddflow.state.requests import Request, waiting_requests

_LOOK_SECONDS = 0.3


class RuleSet(msgspec.Struct):
    mute: list[Rule]
    always: list[Rule]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(list(settings.mute), list(settings.always))

    def compiled(self) -> Rules:
        return Rules(self.mute, self.always)


class Controls:
    """Belongs to the reading thread, which puts each change into the journal between the records."""

    def __init__(self, settings: Settings, folder: Path | None) -> None:
        self._config, self._folder = settings.config, folder
        self._wanted = self.in_force = RuleSet.of(settings)
        self._rules = self._wanted.compiled()
        self._taken: set[Path] = set()
        self._look_at = 0.0

    def new_rules(self) -> RuleSet | None:
        return self._wanted if self._wanted != self.in_force else None

    def new_requests(self) -> dict[Path, Request]:
        if not self._folder or time.monotonic() < self._look_at:
            return {}
        self._look_at = time.monotonic() + _LOOK_SECONDS
        waiting = waiting_requests(self._folder)
        taken, self._taken = self._taken, set(waiting)
        return {path: request for path, request in waiting.items() if path not in taken}

    def mutes_silence(self, source: str, reason: str) -> bool:
        """No record tells the time during a silence, so rules go by this machine's clock."""
        if not self._rules:
            return False
        now = np.array([time.time_ns()])
        moment = Observation([], times=now, local_times=now + time.localtime().tm_gmtoff * SECOND)
        around, found = Circumstances(np.array([0]), moment, list, [source]), findings("silent", [reason])
        return bool(self._rules.mute(around, found, self._rules.protect(around, found))[0])

    def reload(self) -> None:
        try:
            if not (self._config and Path(self._config).expanduser().is_file()):
                raise UsageError("there is no --config file to read again")
            wanted = RuleSet.of(load_settings(self._config))
            self._wanted, self._rules = wanted, wanted.compiled()
        except OddflowError as error:
            log.warning(f"the rules stay as they were: {error}")
        else:
            counts = f"{len(wanted.mute):,} mute and {len(wanted.always):,} always"
            log.warning(f"rules reloaded from {self._config}: {counts}; other settings take a restart")
