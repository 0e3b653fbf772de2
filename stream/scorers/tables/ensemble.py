"""The detectors as they stand between two updates: frozen, so any run of rows can be scored at vector speed."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Doubles, Floats, Ints
from oddflow.core.jit import lean_kernel
from oddflow.core.settings import Settings
from oddflow.core.tape import step
from oddflow.detectors.base import Detector
from oddflow.detectors.distances import project
from oddflow.detectors.ellipsoids import concentrate
from oddflow.detectors.fences import MOST_FAULTS
from oddflow.detectors.iqr import Iqr
from oddflow.detectors.registry import DEFAULT_ENSEMBLE, Member, chosen_detectors
from oddflow.detectors.regression import MAX_COLUMNS, Regression
from oddflow.features.scaling import Scaler, soften
from oddflow.scorers.tables.calibration import Calibration
from oddflow.scorers.tables.modes import SMALLEST_MODE, are_modes
from oddflow.state.stateful import State, Stateful

_TRAINING_ROWS = 2048
_ONLINE_ROWS = 1024
_EXAMPLES = 64
# Detectors are trained without the outermost rows, so that they do not learn the outliers that no guard found.
_TRAINING_SHARE = 0.85
_TRIMMING_RIDGE = 0.1
# Filled-in values can land between clusters, so the vote alone never flags a row that has some.
_INCOMPLETE_RARITY = 3.0
# A guard's say grows from nothing to full between these rarities.
_GUARD_ONSET, _GUARD_FULL_SAY = 3.3, 4.0
# Real data is full of small lumps. So a guard loses this much rarity unless the vote, or a guard before it, seconds it.
_DOUBT = {"iqr": 0.5, "regression": 2.0}
_SECONDED = 3.2
# Voters see far values drawn in, so a tail that is heavy by chance would hide even a gross fault from them.
_HEAVIEST_UNGUARDED_TAIL = 0.08


class Scores(NamedTuple):
    rarity: Floats
    raw_scores: Floats
    """(detectors, rows)"""


class Ensemble(Stateful):
    """A weighted vote of all detectors, and two guards that can each raise the alarm alone.

    The guards are `iqr` and `regression`. They see values at their true distance, and keep faults out of the sample
    that the voters learn from and are calibrated on. Since they also supply the reasons, they are fitted even when
    other detectors were asked for; then they have no say in the score.
    """

    saved = (
        *("folding", "scaler", "guards", "voters", "norms", "calibrations", "vote"),
        *("usual", "extremes", "examples", "learned_to"),
    )
    extras = ("members",)

    def __init__(self, settings: Settings, members: list[Member]) -> None:
        self.members, self.names = members, [member.name for member in members]
        self.seed, self._scaling = settings.seed, settings.scaling
        self.scaler, self.iqr, self.regression = Scaler(), Iqr(), Regression()
        self.guards = {"iqr": self.iqr, "regression": self.regression}
        self.voters = {member.name: member.build(settings) for member in members if member.name not in self.guards}
        heaviest = _HEAVIEST_UNGUARDED_TAIL if settings.scaling and "iqr" not in self.names else np.inf
        self.calibrations = {name: Calibration(heaviest) for name in self.voters}
        self.vote = Calibration(heaviest)
        self.learned_to = -1
        self.folding: Floats | None = None

    @classmethod
    def chosen(cls, settings: Settings, columns: int) -> Self:
        """Return the ensemble that the settings ask for, which has learned nothing yet."""
        ensemble = cls(settings, chosen_detectors(settings))
        ensemble.folding = _folding(columns, settings.seed) if columns > MAX_COLUMNS else None
        return ensemble

    @classmethod
    def stored(cls, settings: Settings, state: State) -> Self:
        """Return one with the detectors of a `state()`, ready to `restore` it."""
        return cls(settings, [Member(**member) for member in state["members"]])

    def state(self) -> State:
        return super().state() | {"members": [member._asdict() for member in self.members]}

    @property
    def wants_raw_values(self) -> bool:
        """Whether rows must come as they were read, and not as deviations from a running level."""
        return not self._scaling or any(voter.wants_raw_values for voter in self.voters.values())

    def learn(self, sample: Floats, positions: Ints) -> None:
        """Refit on a (columns, rows) sample in order of arrival, given each row's position in the stream."""
        random = np.random.default_rng([self.seed, int(positions[-1])])
        self.scaler.fit(sample)
        scaled = self.scaler.scale(sample)
        normal, positions = self._screen(scaled, positions, random)
        ordered = np.sort(normal, axis=1)
        self.usual: Floats = ordered[:, [normal.shape[1] // 200, -1 - normal.shape[1] // 200]]
        self.extremes: Floats = ordered[:, [0, -1]]

        # A row is either learned from or held out for good, as the online detectors remember earlier samples.
        learnable = np.bitwise_count(positions) % 2 == 0
        learnable = learnable if 0.25 < learnable.mean() < 0.75 else np.arange(len(positions)) % 2 == 0
        inner = self._inner_rows(normal, learnable)
        training = normal.take(inner[:: -(-len(inner) // _TRAINING_ROWS)], axis=1)
        arrivals = normal.take(inner[-np.clip((positions[inner] > self.learned_to).sum(), 1, _ONLINE_ROWS) :], axis=1)
        everything = self.regression.fill(scaled)
        for voter in self.voters.values():
            rows = arrivals if voter.online else everything if voter.learns_outliers else training
            voter.learn(self._view(rows, voter.wants_raw_values), random)
        self.learned_to = int(positions[-1])
        self.examples: Floats = training[:, :: -(-training.shape[1] // _EXAMPLES)].T.copy()
        self._calibrate(normal.compress(~learnable, axis=1))
        if not self._scaling:  # Raw values are for reproducing a published method, which learns from every row.
            for voter in self.voters.values():
                if not voter.online:
                    voter.learn(self._view(everything, voter.wants_raw_values), random)

    def score(self, rows: Floats) -> Scores:
        """Can be taped for rows that have no missing value."""
        scaled = self.scaler.scale(rows)
        filled = self.regression.fill(scaled)
        raw = self._raw_scores(scaled, filled)
        if not self.voters:
            rarity = np.empty(rows.shape[1], np.float32)
            step(lambda: np.stack([self.own_rarity(*pair) for pair in enumerate(raw.values())]).max(0, out=rarity))
            return Scores(rarity, np.stack(list(raw.values())))
        rarity = self.vote.rarity(self._tally(raw))
        if filled is not scaled:
            ceiling = np.maximum(raw["iqr"] if "iqr" in raw else self.iqr.score(scaled), _INCOMPLETE_RARITY)
            rarity = np.where(np.isnan(scaled).any(0), np.minimum(rarity, ceiling), rarity)
        for name in self.guards:
            if name in raw:
                step(_heed_guard, raw[name], _DOUBT[name], rarity)
        return Scores(rarity, np.stack(list(raw.values())))

    def labelling(self) -> list[str]:
        """Return the detectors that have a word for each row."""
        row = self.examples[:1].T.copy()
        able = {name: voter for name, voter in self.voters.items() if type(voter).labels is not Detector.labels}
        return [name for name, voter in able.items() if voter.labels(self._view(row, voter.wants_raw_values))]

    def labels(self, name: str, rows: Floats) -> pa.Array | None:
        voter = self.voters[name]
        return voter.labels(self._view(self.regression.fill(self.scaler.scale(rows)), voter.wants_raw_values))

    def describe(self) -> list[str]:
        return [
            f"{name}: {line.removeprefix(f'{name}: ')}"
            for name, voter in self.voters.items()
            if (line := voter.describe())
        ]

    def usual_ranges(self) -> Doubles:
        return self.scaler.unscale(self.usual, np.arange(len(self.usual))[:, None])

    def own_rarity(self, index: int, raw_scores: Floats) -> Floats:
        """Return what one detector alone makes of its raw scores."""
        if (name := self.names[index]) in self.voters:
            return self.calibrations[name].rarity(raw_scores)
        # A guard's allowance for its many tails takes ordinary rows below zero. This bends them into 0 to 1.
        return np.where(raw_scores > 1, raw_scores, np.exp(np.minimum(raw_scores, 1) - 1))

    def _screen(self, scaled: Floats, positions: Ints, random: np.random.Generator) -> tuple[Floats, Ints]:
        """Fit the guards. Return the rows in which they find no fault, with missing values filled in."""
        kept = self._fit_guards(scaled, random, MOST_FAULTS)
        if are_modes(filled := self.regression.fill(scaled), ~kept):
            kept = self._fit_guards(scaled, random, SMALLEST_MODE / 2)
            filled = self.regression.fill(scaled)
        return filled.compress(kept, axis=1), positions[kept]

    def _fit_guards(self, scaled: Floats, random: np.random.Generator, fault_share: float) -> Bools:
        self.iqr.learn(scaled, random, fault_share)
        kept = _unless_most(self.iqr.fences.faults(scaled))
        self.regression.learn(rest := scaled.compress(kept, axis=1), random, fault_share)
        kept[kept] = _unless_most(self.regression.fences.faults(self.regression.misses(self.regression.fill(rest))))
        return kept

    def _calibrate(self, held_out: Floats) -> None:
        raw = self._raw_scores(held_out, held_out)
        self.norms: dict[str, list[float]] = {}
        for (name, scores), member in zip(raw.items(), self.members, strict=True):
            low, middle, high = (_quantile(scores, share) for share in (0.1, 0.5, 0.9))
            spread = max(high - low, float(scores.std()), 0.05 * abs(middle)) or 1.0
            self.norms[name] = [middle, member.weight / spread]
        for name, calibration in self.calibrations.items():
            calibration.fit(raw[name])
        self.vote.fit(self._tally(raw))

    def _inner_rows(self, normal: Floats, learnable: Bools) -> Ints:
        view = self._shaped(normal)
        thinned = view[:, :: -(-view.shape[1] // _TRAINING_ROWS)].copy()
        distance = concentrate(thinned, _TRAINING_SHARE, _TRIMMING_RIDGE).distance(view)
        return np.flatnonzero(learnable & (distance <= _quantile(distance[learnable], _TRAINING_SHARE)))

    def _raw_scores(self, scaled: Floats, filled: Floats) -> dict[str, Floats]:
        views = {raw: self._view(filled, raw) for raw in {voter.wants_raw_values for voter in self.voters.values()}}
        scores = {}
        for name in self.names:
            if name in self.guards:
                scores[name] = self.guards[name].score(scaled if name == "iqr" else filled)
            elif name in (member.name for member in DEFAULT_ENSEMBLE):  # These score in steps of their own.
                scores[name] = self.voters[name].score(views[False])
            else:
                voter, scores[name] = self.voters[name], np.empty(filled.shape[1], np.float32)
                step(_score_into, voter, views[voter.wants_raw_values], scores[name])
        return scores

    def _tally(self, raw: dict[str, Floats]) -> Floats:
        total = np.empty_like(next(iter(raw.values())))
        for index, (name, scores) in enumerate(raw.items()):
            middle, weight = self.norms[name]
            step(_add_vote, scores, middle, weight, index == 0, total)
        return total

    def _view(self, filled: Floats, raw: bool) -> Floats:
        """Return rows as a voter sees them."""
        if self._scaling and not raw:
            return self._shaped(filled)
        view = np.empty_like(filled)
        step(np.multiply, filled, self.scaler.spreads, view)
        if raw:
            step(np.add, view, self.scaler.centres, view)
        return view

    def _shaped(self, filled: Floats) -> Floats:
        softened = soften(filled)
        return softened if self.folding is None else project(self.folding, softened)


def _score_into(voter: Detector, rows: Floats, scores: Floats) -> None:
    scores[:] = voter.score(rows)


@lean_kernel
def _add_vote(scores: Floats, middle: float, weight: float, is_first: bool, total: Floats) -> None:
    for row in range(len(total)):
        total[row] = (np.float32(0) if is_first else total[row]) + (scores[row] - np.float32(middle)) * np.float32(
            weight
        )


@lean_kernel
def _heed_guard(alarms: Floats, doubt: float, rarity: Floats) -> None:
    for row in range(len(rarity)):
        if alarms[row] > _GUARD_ONSET:
            unseconded = _SECONDED - rarity[row]
            alarm = alarms[row] - doubt * (0 if unseconded < 0 else 1 if unseconded > 1 else unseconded)
            if alarm < _GUARD_FULL_SAY:
                alarm *= (alarm - _GUARD_ONSET) / (_GUARD_FULL_SAY - _GUARD_ONSET) if alarm > _GUARD_ONSET else 0
            if alarm > rarity[row]:
                rarity[row] = alarm


def _folding(columns: int, seed: int) -> Floats:
    """Return a matrix that adds columns up with random signs. It keeps distances, and the cost linear in the width."""
    random = np.random.default_rng(seed)
    matrix = np.zeros((MAX_COLUMNS, columns), np.float32)
    matrix[random.permutation(columns) % MAX_COLUMNS, np.arange(columns)] = random.choice([-1, 1], columns)
    return matrix * np.float32(np.sqrt(MAX_COLUMNS / columns))


def _unless_most(faults: Bools) -> Bools:
    return ~faults if faults.mean() < 0.5 else np.ones_like(faults)


def _quantile(values: Floats, share: float) -> float:
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
