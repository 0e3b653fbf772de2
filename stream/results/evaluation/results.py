"""What an evaluation finds, in the shape of its JSON, and as a table for people."""

from collections.abc import Callable
from dataclasses import dataclass

from oddflow.features.roles import listed
from oddflow.results.evaluation.episodes import Delay

_UNDEFINED = "-"


@dataclass(frozen=True)
class BestThreshold:
    threshold: float
    sensitivity: float | None
    """The --sensitivity that flags the same records, if one is within that option's range."""
    flagged: int
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class Measures:
    roc_auc: float | None
    average_precision: float | None
    flagged: int
    precision: float | None
    recall: float | None
    f1: float | None
    incidents_caught: int | None
    delay_records: Delay | None
    delay_seconds: Delay | None
    best: BestThreshold | None


@dataclass(frozen=True)
class Evaluation:
    records: int
    """Those with both a label and a score."""
    anomalies: int
    incidents: int | None
    keys: list[str]
    """The columns within whose values incidents are counted."""
    unlabelled: int
    unscored: int
    anomalous_labels: list[str]
    ensemble: Measures
    detectors: dict[str, Measures]
    notes: list[str]

    def lines(self) -> list[str]:
        incidents = "" if self.incidents is None else f" in {_counted(self.incidents, 'incident')}"
        incidents += f", counted by {listed(self.keys)}" if self.incidents and self.keys else ""
        labels = f" (label {listed(self.anomalous_labels, 6)})" if self.anomalous_labels else ""
        lines = [f"{_counted(self.records, 'record')}, {self.anomalies:,} of them anomalous{labels}{incidents}", ""]
        lines += self._table()
        if best := self.ensemble.best:
            option = f"; so does --sensitivity {best.sensitivity:g}" if best.sensitivity else ""
            lines += [
                "",
                f"best threshold: --threshold {best.threshold:g} flags {_counted(best.flagged, 'record')}, with "
                f"precision {_share(best.precision)}, recall {_share(best.recall)} and F1 {_share(best.f1)}{option}",
            ]
        return lines + [f"note: {note}" for note in self.notes]

    def _table(self) -> list[str]:
        columns: dict[str, Callable[[Measures], str]] = {
            "ROC-AUC": lambda row: _share(row.roc_auc),
            "avg precision": lambda row: _share(row.average_precision),
            "precision": lambda row: _share(row.precision),
            "recall": lambda row: _share(row.recall),
            "F1": lambda row: _share(row.f1),
            "incidents caught": self._caught,
            "median delay": _delay,
            "best F1": lambda row: f"{_share(row.best.f1)} at {row.best.threshold:g}" if row.best else _UNDEFINED,
        }
        measured = [("ensemble", self.ensemble), *self.detectors.items()]
        rows = [["", *columns], *([name, *(cell(row) for cell in columns.values())] for name, row in measured)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)]) for name, *cells in rows
        ]

    def _caught(self, row: Measures) -> str:
        return f"{row.incidents_caught:,} of {self.incidents:,}" if self.incidents else _UNDEFINED


def _counted(count: float, noun: str) -> str:
    return f"{count:,.15g} {noun}{'s' * (count != 1)}"


def _share(value: float | None) -> str:
    return _UNDEFINED if value is None else f"{value:.3f}"


def _delay(row: Measures) -> str:
    if row.delay_records is None:
        return _UNDEFINED
    records = _counted(row.delay_records.median, "record")
    return f"{records}, {round(row.delay_seconds.median, 3):,.10g} s" if row.delay_seconds else records
