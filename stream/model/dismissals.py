"""Incidents that a person has called normal. The like of them is no longer flagged."""

import msgspec
import numpy as np

from oddflow.core.arrays import Bools, Doubles
from oddflow.core.errors import OddflowError
from oddflow.core.evidence import Findings
from oddflow.model.incident import Incident, excess
from oddflow.state.stateful import State, Stateful

MOST_DISMISSALS = 10_000
# Half as far again, or a hundred times as rare, is clearly worse.
_FARTHER, _RARER = 1.5, 2.0


class Dismissals(Stateful):
    saved = ("matched",)
    extras = ("incidents",)

    def __init__(self) -> None:
        self.incidents: dict[int, Incident] = {}
        self.matched: dict[str, int] = {}
        """How many records each has kept quiet, by its number."""

    def __bool__(self) -> bool:
        return bool(self.incidents)

    def add(self, incident: Incident) -> None:
        if not incident.symptoms:
            raise OddflowError(f"incident {incident.number} is from an earlier oddflow, which kept too little of it")
        if len(self.incidents) >= MOST_DISMISSALS:
            raise OddflowError(f"there are {MOST_DISMISSALS:,} dismissals already; undo some, or write a [[mute]] rule")
        self.incidents[incident.number] = msgspec.convert(msgspec.to_builtins(incident), Incident)  # It may go on.

    def remove(self, number: int) -> None:
        if not self.incidents.pop(number, None):
            raise OddflowError(f"incident {number} is not dismissed")
        self.matched.pop(str(number), None)

    def cover(self, found: Findings, scores: Doubles, key_names: list[str | None]) -> Bools:
        """Return which findings are the like of a dismissed incident, and count them."""
        covered, beyond, names = np.zeros(len(found), bool), excess(found), np.array(key_names, object)
        present = set(key_names)
        for incident in (each for each in self.incidents.values() if each.key_name in present):
            like = np.zeros(len(found), bool)
            for symptom in incident.symptoms:
                same = found["template"] == symptom.template if symptom.template else found["column"] == symptom.column
                if symptom.below or symptom.above:
                    within = (-_FARTHER * symptom.below <= beyond) & (beyond <= _FARTHER * symptom.above)
                    within &= (beyond != 0) | (scores <= symptom.score + _RARER)
                else:
                    within = (beyond == 0) & (scores <= symptom.score + _RARER)
                # A line that was new is merely rare when it comes again.
                is_same_line = bool(symptom.template) and not (symptom.below or symptom.above)
                like |= same & within & ((found["kind"] == symptom.kind) | is_same_line)
            if count := int(np.count_nonzero(like := like & (names == incident.key_name) & ~covered)):
                self.matched[str(incident.number)] = self.matched.get(str(incident.number), 0) + count
                covered |= like
        return covered

    def describe(self) -> list[str]:
        quiet = sum(self.matched.values())
        return [f"dismissals: {len(self.incidents):,}, which matched {quiet:,} records"] * bool(self)

    def state(self) -> State:
        return super().state() | {"incidents": msgspec.to_builtins(list(self.incidents.values()))}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.incidents = {each.number: each for each in msgspec.convert(state["incidents"], list[Incident])}
