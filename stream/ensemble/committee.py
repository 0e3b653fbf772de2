"""The detectors as they stand between two updates: frozen, so any run of rows can be scored at vector speed."""

from dataclasses import dataclass

import numpy as np

from oddflow.arrays import Bools, Floats, Ints
from oddflow.detectors.distances import project
from oddflow.detectors.ellipsoids import concentrate
from oddflow.detectors.iqr import Iqr
from oddflow.detectors.registry import chosen_detectors
from oddflow.detectors.regression import MAX_COLUMNS, Regression
from oddflow.ensemble.calibration import Calibration
from oddflow.features.scaling import Scaler, soften
from oddflow.settings import Settings
from oddflow.state import Stateful

_TRAINING_ROWS = 2048
_ONLINE_ROWS = 1024
_LANDMARKS = 64
# Detectors are trained without the outermost rows, so that they do not learn the outliers that no guard found.
_TRAINING_SHARE = 0.85
_TRIMMING_RIDGE = 0.1
# Filled-in values can land between clusters, so the vote alone never flags a row that has some.
_INCOMPLETE_RARITY = 3.0
# A guard has a say from this rarity up, and its full say one above.
_GUARD_ONSET = 3.3
# Real data is full of small lumps. So a guard loses this much rarity unless the vote seconds it.
_DOUBT = {"iqr": 0.5, "regression": 2.0}
_SECONDED = 3.2


@dataclass(frozen=True)
class Judgement:
    rarity: Floats
    raw_scores: dict[str, Floats]


class Committee(Stateful):
    """A weighted vote of all detectors, and two guards that can each raise the alarm alone.

    The guards are `iqr` and `regression`. They see values at their true distance, and keep faults out of the sample
    that the voters learn from and are calibrated on. Since they also supply the reasons, they are fitted even when
    other detectors were asked for; then they have no say in the score.
    """

    saved = ("scaler", "guards", "voters", "norms", "calibrations", "vote", "usual", "landmarks", "learned_to")

    def __init__(self, settings: Settings, columns: int) -> None:
        chosen = chosen_detectors(settings)
        self.seed, self._scaling = settings.seed, settings.scaling
        self.weights = {name: weight for name, (_, weight) in chosen.items()}
        self.scaler, self.iqr, self.regression = Scaler(), Iqr(), Regression()
        self.guards = {"iqr": self.iqr, "regression": self.regression}
        self.voters = {name: detector for name, (detector, _) in chosen.items() if name not in self.guards}
        self.calibrations = {name: Calibration() for name in self.voters}
        self.vote = Calibration()
        self.learned_to = -1
        self._folding = _folding(columns, settings.seed) if columns > MAX_COLUMNS else None

    def learn(self, sample: Floats, positions: Ints) -> None:
        """Refit on a (columns, rows) sample in order of arrival, given each row's position in the stream."""
        random = np.random.default_rng([self.seed, int(positions[-1])])
        self.scaler.fit(sample)
        normal, positions = self._screen(self.scaler.scale(sample), positions, random)
        ordered = np.sort(normal, axis=1)
        self.usual: Floats = ordered[:, [normal.shape[1] // 200, -1 - normal.shape[1] // 200]]

        # A row is either learned from or held out for good, as the online detectors remember earlier samples.
        learnable = np.bitwise_count(positions) % 2 == 0
        learnable = learnable if 0.25 < learnable.mean() < 0.75 else np.arange(len(positions)) % 2 == 0
        view = self._voters_view(normal)
        distance = concentrate(
            view[:, :: -(-len(positions) // _TRAINING_ROWS)], _TRAINING_SHARE, _TRIMMING_RIDGE
        ).distance(view)
        inner = np.flatnonzero(learnable & (distance <= _quantile(distance[learnable], _TRAINING_SHARE)))
        training = inner[:: -(-len(inner) // _TRAINING_ROWS)]
        arrivals = inner[-np.clip((positions[inner] > self.learned_to).sum(), 1, _ONLINE_ROWS) :]
        for voter in self.voters.values():
            voter.learn(view.take(arrivals if voter.online else training, axis=1), random)
        self.learned_to = int(positions[-1])
        self.landmarks: Floats = normal[:, training[:: -(-len(training) // _LANDMARKS)]].T.copy()
        self._calibrate(normal.compress(~learnable, axis=1))
        if not self._scaling:  # Raw values are for reproducing a published method, which learns from every row.
            everything = self._voters_view(self.regression.fill(self.scaler.scale(sample)))
            for voter in self.voters.values():
                if not voter.online:
                    voter.learn(everything, random)

    def judge(self, rows: Floats) -> Judgement:
        scaled = self.scaler.scale(rows)
        filled = self.regression.fill(scaled)
        raw = self._raw_scores(scaled, filled)
        rarity = self.vote.rarity(self._tally(raw)) if self.voters else np.zeros(rows.shape[1], np.float32)
        if filled is not scaled:
            ceiling = np.maximum(raw["iqr"] if "iqr" in raw else self.iqr.score(scaled), _INCOMPLETE_RARITY)
            rarity = np.where(np.isnan(scaled).any(0), np.minimum(rarity, ceiling), rarity)
        guards = [name for name in self.guards if name in raw]
        if not self.voters:
            return Judgement(np.max([self.own_rarity(name, raw[name]) for name in guards], axis=0), raw)
        alarmed = np.flatnonzero(np.any([raw[name] > _GUARD_ONSET for name in guards], axis=0))
        doubt = np.clip(_SECONDED - rarity[alarmed], 0, 1)
        for name in guards:
            alarm = raw[name][alarmed] - _DOUBT[name] * doubt
            rarity[alarmed] = np.maximum(rarity[alarmed], alarm * np.clip((alarm - _GUARD_ONSET) / 0.7, 0, 1))
        return Judgement(rarity, raw)

    def own_rarity(self, name: str, raw_scores: Floats) -> Floats:
        """Return what one detector alone makes of its raw scores."""
        if name in self.voters:
            return self.calibrations[name].rarity(raw_scores)
        # A guard's allowance for its many tails takes ordinary rows below zero. This bends them into 0 to 1.
        return np.where(raw_scores > 1, raw_scores, np.exp(np.minimum(raw_scores, 1) - 1))

    def _screen(self, scaled: Floats, positions: Ints, random: np.random.Generator) -> tuple[Floats, Ints]:
        """Fit the guards. Return the rows in which they find no fault, with missing values filled in."""
        self.iqr.learn(scaled, random)
        kept = _unless_most(self.iqr.fences.faults(scaled))
        scaled, positions = scaled.compress(kept, axis=1), positions[kept]
        self.regression.learn(scaled, random)
        filled = self.regression.fill(scaled)
        kept = _unless_most(self.regression.fences.faults(self.regression.misses(filled)))
        return filled.compress(kept, axis=1), positions[kept]

    def _calibrate(self, held_out: Floats) -> None:
        raw = self._raw_scores(held_out, held_out)
        self.norms: dict[str, list[float]] = {}
        for name, scores in raw.items():
            low, middle, high = (_quantile(scores, share) for share in (0.1, 0.5, 0.9))
            spread = max(high - low, float(scores.std()), 0.05 * abs(middle)) or 1.0
            self.norms[name] = [middle, self.weights[name] / spread]
        for name, calibration in self.calibrations.items():
            calibration.fit(raw[name])
        self.vote.fit(self._tally(raw))

    def _raw_scores(self, scaled: Floats, filled: Floats) -> dict[str, Floats]:
        view = self._voters_view(filled)
        inputs = {"iqr": scaled, "regression": filled}
        detectors = self.guards | self.voters
        return {name: detectors[name].score(inputs.get(name, view)) for name in self.weights}

    def _tally(self, raw: dict[str, Floats]) -> Floats:
        total = np.zeros_like(next(iter(raw.values())))
        for name, scores in raw.items():
            middle, weight = self.norms[name]
            total += (scores - np.float32(middle)) * np.float32(weight)
        return total

    def _voters_view(self, filled: Floats) -> Floats:
        if not self._scaling:
            return filled * self.scaler.spreads + self.scaler.centres
        softened = soften(filled)
        return softened if self._folding is None else project(self._folding, softened)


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
