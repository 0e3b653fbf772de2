"""Read a column of labels in the spellings that data sets use."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from oddflow.connectors.formats.columns import whole
from oddflow.core.arrays import Ints
from oddflow.core.errors import OddflowError, UsageError
from oddflow.features.cells import Column, to_text
from oddflow.features.roles import listed

UNLABELLED, NORMAL = -1, 0

_NORMAL_WORDS = {"0", "false", "f", "no", "n", "normal", "nominal", "benign", "ok", "good", "inlier", "none", "-"}
_ANOMALOUS_WORDS = {"1", "true", "t", "yes", "y", "anomaly", "anomalous", "abnormal", "outlier"}
_MISSING_WORDS = {"", "na", "n/a", "#n/a", "nan", "null", "?"}
_MOST_LABELS = 100_000


class Labels:
    """Gives each anomalous label a number from 1, since a change of label starts a new incident."""

    def __init__(self, column: str, anomalous: Sequence[str], normal: Sequence[str]) -> None:
        self._column = column
        self._anomalous, self._normal = {*map(_spelling, anomalous)}, {*map(_spelling, normal)}
        if both := self._anomalous & self._normal:
            raise UsageError(f"the label {both.pop()!r} cannot be both --anomalous and --normal")
        self._codes: dict[str, int] = {}

    @property
    def anomalous(self) -> list[str]:
        """The labels met so far that count as anomalies."""
        return [label for label, code in self._codes.items() if code > NORMAL]

    def read(self, column: Column) -> Ints:
        encoded = pc.dictionary_encode(whole(to_text(column).fill_null("")))
        codes = [self._code(_spelling(cell)) for cell in encoded.dictionary.to_pylist()]
        return np.array(codes, np.int64)[np.asarray(encoded.indices, np.int64)]

    def check(self) -> None:
        """Refuse a reading of the labels that is probably not the user's."""
        found = listed([repr(label) for label in self._codes if label], 6)
        if not any(code != UNLABELLED for code in self._codes.values()):
            raise OddflowError(f"column {self._column!r} holds no labels")
        if self._anomalous or self._normal:
            if unknown := (self._anomalous | self._normal) - set(self._codes):
                raise UsageError(f"no record has the label {min(unknown)!r}; {self._column!r} holds {found}")
            return
        # -1 is an outlier to scikit-learn, and normal or unlabelled to others.
        is_unclear = "-1" in self._codes or NORMAL not in self._codes.values()
        if is_unclear and not set(self.anomalous) <= _ANOMALOUS_WORDS:
            raise UsageError(
                f"cannot tell which labels of {self._column!r} ({found}) mean an anomaly; "
                "name them with --anomalous, or the others with --normal"
            )
        if is_unclear and UNLABELLED in self._codes.values():
            raise UsageError(f"column {self._column!r} marks anomalies only; if a blank means normal, pass --normal ''")

    def _code(self, label: str) -> int:
        if label not in self._codes:
            if len(self._codes) == _MOST_LABELS:
                raise OddflowError(f"column {self._column!r} is no label: it has over {_MOST_LABELS:,} values")
            meaning = self._is_anomalous(label)
            self._codes[label] = UNLABELLED if meaning is None else len(self._codes) + 1 if meaning else NORMAL
        return self._codes[label]

    def _is_anomalous(self, label: str) -> bool | None:
        if label in self._anomalous | self._normal:
            return label in self._anomalous
        if label in _MISSING_WORDS or (self._anomalous and self._normal):
            return None
        return not self._anomalous and (bool(self._normal) or label not in _NORMAL_WORDS)


def _spelling(label: str) -> str:
    """Return one spelling for `1`, `1.0` and `+1`, and for `Normal` and `normal.`."""
    label = label.strip().lower()
    try:
        return f"{float(label) + 0.0:.17g}" if float(label).is_integer() else label
    except ValueError:
        return label.removesuffix(".")
