"""Detectors that are not ours: river's by name, and a user's own by import path."""

import contextlib
import copy
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings import require_known
from oddflow.detectors.base import RIVER_PREFIX, Detector
from oddflow.detectors.scikit import samples, seed_from
from oddflow.state.stateful import State

Score = Callable[[Floats], Any]

# The squares of scores must fit in a float32.
_LARGEST = 1e15
_PROBED_ROWS = 8


class External(Detector):
    """Saves the rows that it learned from and no part of the other party's object, which a restart builds anew."""

    saved = ("rows", "seed")

    def __init__(self, name: str, arguments: Mapping[str, Any], *, raw: bool = False) -> None:
        self.name, self._arguments, self._raw = name, arguments, raw
        self.rows, self.seed = np.empty((0, 0), np.float32), 0
        self.levels_off = name.startswith(RIVER_PREFIX)
        self._factory = factory_of(name)
        with self._blamed("cannot be built", UsageError):
            model = self._new_model()
        teachers = [teach for methods, teach in _INTERFACES if all(hasattr(model, method) for method in methods)]
        if not teachers:
            pairs = ", or ".join(" and ".join(methods) for methods, _ in _INTERFACES)
            raise UsageError(f"{name} is no detector: it needs the methods {pairs}")
        self._teach = teachers[0]

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Learning replaces the model and never changes it, so copies can share one that cannot be copied."""
        return copy.copy(self)

    @property
    def wants_raw_values(self) -> bool:
        return self._raw

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        self.rows, self.seed = rows.copy(), seed_from(random)
        self._rebuild()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._rebuild()

    def score(self, rows: Floats) -> Floats:
        if not rows.shape[1]:
            return np.empty(0, np.float32)
        with self._blamed("failed to score"):
            scores = np.asarray(self._score(rows), np.float64)
        if scores.shape != rows.shape[1:] or np.isnan(scores).any():
            raise OddflowError(f"detector {self.name} must give one number for each row, and never NaN or None")
        return scores.clip(-_LARGEST, _LARGEST).astype(np.float32)

    def _rebuild(self) -> None:
        with self._blamed("failed to learn"):
            self._score = self._teach(self._new_model, self.rows.copy(), self.seed)

    def _new_model(self) -> Any:
        seeds = {name: self.seed for name in ("seed", "random_state") if name in _parameters(self._factory)}
        return self._factory(**seeds | copy.deepcopy(dict(self._arguments)))

    @contextlib.contextmanager
    def _blamed(self, failure: str, kind: type[OddflowError] = OddflowError) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise kind(f"detector {self.name} {failure}: {_in_one_line(error)}") from error


def river_detectors() -> dict[str, Any]:
    from river import anomaly, base

    offered = {RIVER_PREFIX + name: getattr(anomaly, name) for name in sorted(anomaly.__all__)}
    return {name: kind for name, kind in offered.items() if not issubclass(kind, base.AnomalyFilter)}


def factory_of(name: str) -> Any:
    """Return the class or function that makes the detector of this name."""
    if not name.startswith(RIVER_PREFIX):
        return _imported(name)
    known = river_detectors()
    require_known("detector", [name], known)
    return known[name]


def _imported(path: str) -> Any:
    # An installed command does not search the working folder. It is searched last, and for this import only.
    sys.path.append("")
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:
        raise UsageError(f"cannot import the detector {path}: {_in_one_line(error)}") from error
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index("")]


def _in_one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def _parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _teach_ours(new_model: Callable[[], Any], rows: Floats, seed: int) -> Score:
    model = new_model()
    model.learn(rows, np.random.default_rng(seed))
    score: Score = model.score
    return score


def _teach_scikit(new_model: Callable[[], Any], rows: Floats, seed: int) -> Score:
    model = new_model()
    model.fit(samples(rows))
    # PyOD's decision function, known by its stored scores, rises for stranger rows. scikit-learn's falls.
    if hasattr(model, "decision_scores_"):
        return lambda rows: model.decision_function(samples(rows))
    usualness = model.score_samples if hasattr(model, "score_samples") else model.decision_function
    return lambda rows: -np.asarray(usualness(samples(rows)))


def _teach_river(new_model: Callable[[], Any], rows: Floats, seed: int) -> Score:
    """A detector that judges a target gets each column in turn, beside the others, and the highest score counts."""
    model = new_model()
    supervised = "y" in _parameters(model.score_one)
    targets: list[int | None] = [*range(len(rows))] if supervised else [None]
    scorers = [_teach_one_by_one(new_model(), rows, target) for target in targets]
    return lambda rows: np.max([scorer(rows) for scorer in scorers], axis=0)


def _teach_one_by_one(model: Any, rows: Floats, target: int | None) -> Score:
    def calls(rows: Floats) -> Iterator[tuple[Any, ...]]:
        for values in rows.T:
            features = dict(enumerate(values.tolist()))
            yield (features,) if target is None else (features, features.pop(target))

    if getattr(model, "limits", None) == {}:  # Half-space trees would take every column to span 0 to 1.
        ranges = zip(rows.min(1).tolist(), rows.max(1).tolist(), strict=True)
        model.limits.update(enumerate((low, high) if low < high else (low - 1, high + 1) for low, high in ranges))
    # Some give a constant until they have seen this many rows, so a small sample is shown again.
    needed = max(getattr(model, name, None) or 0 for name in ("window_size", "grace_period", "warmup_period"))
    for call in calls(np.tile(rows, max(1, -(-needed // rows.shape[1])))):
        if target is not None:  # river's predictive detector learns its threshold while it scores.
            model.score_one(*call)
        model.learn_one(*call)

    probes = list(calls(rows[:, :_PROBED_ROWS]))
    if [model.score_one(*call) for call in probes] == [model.score_one(*call) for call in probes]:
        return lambda rows: [model.score_one(*call) for call in calls(rows)]
    # Scoring changes this model, and no row's score may depend on the rows before it.
    return lambda rows: [copy.deepcopy(model).score_one(*call) for call in calls(rows)]


_INTERFACES = (
    (("learn_one", "score_one"), _teach_river),
    (("fit", "score_samples"), _teach_scikit),
    (("fit", "decision_function"), _teach_scikit),
    (("learn", "score"), _teach_ours),
)
