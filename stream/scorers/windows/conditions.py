"""Tell which faults are one, so that a fault in many series is one incident."""

from typing import NamedTuple, TypedDict

from oddflow.scorers.windows.measures import Shift
from oddflow.state.stateful import Stateful

_MOST_SHOWN = 5
_SOURCE = 1.7  # A group that has risen this much more than the whole stream is where the rise comes from.


class _Condition(TypedDict):
    subject: int
    first: int
    """The series that opened it."""
    opened: float
    members: int
    covered: dict[str, float]
    """The measures that have shifted in the whole stream, and by how much. That says it for every group."""
    shown: list[str]


class Placed(NamedTuple):
    subject: int
    is_shown: bool
    is_first: bool


class Conditions(Stateful):
    """A fault joins an open condition if it had begun when that opened, or if the whole stream has it too."""

    saved = ("open", "subjects")

    def __init__(self) -> None:
        self.open: dict[str, _Condition] = {}
        self.subjects: dict[str, int] = {}
        """Of each series with an open fault."""

    def join(self, series: int, shift: Shift, began: float, clock: float, *, is_told: bool) -> Placed:
        """Place a new fault. One that is not told still speaks for its groups, but takes in no other faults."""
        measure = shift.measure or f" volume {shift.rising}"
        aspect = f"{measure} {shift.grouping} {shift.key}"
        height = shift.value if shift.is_share or shift.high <= 0 else shift.value / shift.high
        covering = [one for one in self.open.values() if measure in one["covered"]]
        together = [one for one in self.open.values() if is_told and one["shown"] and began <= one["opened"]]
        if not (condition := next(iter(covering + together), None)):
            subject = (series + shift.record) % 2**63
            condition = _Condition(subject=subject, first=series, opened=clock, members=0, covered={}, shown=[])
            self.open[str(subject)] = condition
        shown = condition["shown"]
        is_source = bool(shown) and shift.rising and height > _SOURCE * condition["covered"].get(measure, 0)
        is_shown = is_told and (is_source or not covering) and aspect not in shown and len(shown) < _MOST_SHOWN
        if is_shown:
            shown.append(aspect)
        if shift.key_name is None and not covering:
            condition["covered"][measure] = height
        condition["members"] += 1
        self.subjects[str(series)] = condition["subject"]
        return Placed(condition["subject"], is_shown, is_shown and len(shown) == 1)

    def leave(self, series: int) -> tuple[int, int] | None:
        """End a fault. If that ends a condition that was shown, return its subject and its first series."""
        if (subject := self.subjects.pop(str(series), None)) is None:
            return None
        condition = self.open[str(subject)]
        condition["members"] -= 1
        if condition["members"]:
            return None
        del self.open[str(subject)]
        return (subject, condition["first"]) if condition["shown"] else None
