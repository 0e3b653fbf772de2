"""The detectors as they stand between two updates: frozen, so any run of rows can be scored at vector speed."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Doubles, Floats, Ints
from oddflow.core.settings import Settings
from oddflow.detectors.base import Detector, Form, FormDetector
from oddflow.detectors.ellipsoids import concentrate
from oddflow.detectors.iqr import Iqr
from oddflow.detectors.registry import Member, chosen_detectors
from oddflow.detectors.regression import Regression
from oddflow.detectors.sampling import one_half, thinned
from oddflow.features.scaling import Scaler, soften
from oddflow.scorers.tables.calibration import Calibration
from oddflow.scorers.tables.folding import fold, folding_of
from oddflow.scorers.tables.group import Group
from oddflow.scorers.tables.screening import fit_guards
from oddflow.scorers.tables.vote import Vote
from oddflow.state.stateful import State, Stateful

_TRAINING_ROWS = 2048
_ONLINE_ROWS = 1024
_EXAMPLES = 64
# Detectors are trained without the outermost rows, so that they do not learn the outliers that no guard found.
_TRAINING_SHARE = 0.9
_TRIMMING_RIDGE = 0.1
_COMMON_FLAG = 0.03
# Filled-in values can land between clusters, so the vote alone never flags a row that has some.
_INCOMPLETE_RARITY = 3.0
_NO_CEILINGS = np.empty(0, np.float32)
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
        *("folding", "scaler", "guards", "voters", "calibrations", "vote", "group"),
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
        self.vote, self.group = Vote(members, heaviest), Group()
        self.learned_to = -1
        self.folding: Ints | None = None

    @classmethod
    def chosen(cls, settings: Settings, columns: int) -> Self:
        """Return the ensemble that the settings ask for, which has learned nothing yet."""
        ensemble = cls(settings, chosen_detectors(settings))
        ensemble.folding = folding_of(columns, settings.seed)
        return ensemble

    @classmethod
    def stored(cls, settings: Settings, state: State) -> Self:
        """Return one with the detectors of a `state()`, ready to `restore` it."""
        return cls(settings, [Member(**member) for member in state["members"]])

    def state(self) -> State:
        return super().state() | {"members": [member._asdict() for member in self.members]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._join_voters()

    @property
    def wants_raw_values(self) -> bool:
        """Whether rows must come as they were read, and not as deviations from a running level."""
        return not self._scaling or any(voter.wants_raw_values for voter in self.voters.values())

    def learn(self, sample: Floats, positions: Ints) -> None:
        """Refit on a (columns, rows) sample in order of arrival, given each row's position in the stream."""
        random = np.random.default_rng([self.seed, int(positions[-1])])
        self.scaler.fit(sample)
        scaled = self.scaler.scale(sample)
        kept = fit_guards(self.iqr, self.regression, scaled, random)
        everything = self.regression.draw(scaled, random)
        if self.voters and self.guards.keys() <= set(self.names):
            kept &= ~self.group.learn(everything, kept)
        normal, positions = everything.compress(kept, axis=1), positions[kept]
        ordered = np.sort(normal if everything is scaled else scaled.compress(kept, axis=1), axis=1)
        last = np.maximum(np.count_nonzero(ordered == ordered, axis=1, keepdims=True) - 1, 0)
        self.usual: Floats = np.nan_to_num(np.take_along_axis(ordered, last * [0, 1] + last // 200 * [1, -1], axis=1))
        self.extremes: Floats = np.nan_to_num(np.take_along_axis(ordered, last * [0, 1], axis=1))

        # A row is either learned from or held out for good, as the online detectors remember earlier samples.
        learnable = one_half(positions)
        learnable = learnable if 0.25 < learnable.mean() < 0.75 else one_half(np.arange(len(positions)))
        # Trimming by a common flag would drop every row that has it, and leave the detectors no picture of those.
        is_flag = _are_common_flags(ordered, self.extremes)
        inner = self._inner_rows(normal * ~is_flag[:, None] if is_flag.any() else normal, learnable)
        training = normal.take(inner[thinned(len(inner), _TRAINING_ROWS)], axis=1)
        arrivals = normal.take(inner[-np.clip((positions[inner] > self.learned_to).sum(), 1, _ONLINE_ROWS) :], axis=1)
        for voter in self.voters.values():
            rows = arrivals if voter.online else everything if voter.learns_outliers else training
            voter.learn(self._view(rows, voter.wants_raw_values), random)
        self.learned_to = int(positions[-1])
        self.examples: Floats = training.T[thinned(training.shape[1], _EXAMPLES)].copy()
        self._join_voters()
        held_out = normal.compress(~learnable, axis=1)
        raw_scores = self._raw_scores(held_out, held_out)
        self.vote.fit(raw_scores)
        for name, calibration in self.calibrations.items():
            calibration.fit(raw_scores[self.names.index(name)])
        if not self._scaling:  # Raw values are for reproducing a published method, which learns from every row.
            for voter in self.voters.values():
                if not voter.online:
                    voter.learn(self._view(everything, voter.wants_raw_values), random)
            self._join_voters()

    def score(self, rows: Floats) -> Scores:
        missing = self.scaler.scale_into(rows, scaled := np.empty(rows.shape, np.float32))
        filled = self.regression.fill(scaled) if missing else scaled
        raw_scores = self._raw_scores(scaled, filled)
        if not self.voters:
            return Scores(np.stack([self.own_rarity(*pair) for pair in enumerate(raw_scores)]).max(0), raw_scores)
        ceilings = _NO_CEILINGS
        if missing:
            alone = raw_scores[self.names.index("iqr")] if "iqr" in self.names else self.iqr.score(scaled)
            ceilings = np.where(np.isnan(scaled).any(0), np.maximum(alone, _INCOMPLETE_RARITY), np.inf)
        self.group.raise_rarity(filled, rarity := self.vote.rarity(raw_scores, ceilings))
        return Scores(rarity, raw_scores)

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

    def _inner_rows(self, normal: Floats, learnable: Bools) -> Ints:
        view = self._shaped(normal)
        some = view.take(thinned(view.shape[1], _TRAINING_ROWS), axis=1)
        distance = concentrate(some, _TRAINING_SHARE, _TRIMMING_RIDGE).distance(view)
        return np.flatnonzero(
            learnable & (distance <= np.quantile(distance[learnable], _TRAINING_SHARE, method="lower"))
        )

    def _join_voters(self) -> None:
        """Voters of one form are scored in one call, which for few rows costs more than their arithmetic."""
        forms: dict[type[Form], dict[int, Form]] = {}
        self._others: list[tuple[int, Detector]] = []
        for line, name in enumerate(self.names):
            if isinstance(voter := self.voters.get(name), FormDetector):
                form = voter.form()
                forms.setdefault(type(form), {})[line] = form
            elif voter:
                self._others.append((line, voter))
        self._forms = [kind.joined(by_line) for kind, by_line in forms.items()]

    def _raw_scores(self, scaled: Floats, filled: Floats) -> Floats:
        lines, view = np.empty((len(self.names), filled.shape[1]), np.float32), self._view(filled, raw=False)
        for form in self._forms:
            form.score_into(view, lines)
        for line, voter in self._others:
            lines[line] = voter.score(self._view(filled, raw=True) if voter.wants_raw_values else view)
        if "iqr" in self.names:
            self.iqr.fences.rarest(scaled, lines[self.names.index("iqr")])
        if "regression" in self.names:
            self.regression.fences.rarest(self.regression.misses(filled), lines[self.names.index("regression")])
        return lines

    def _view(self, filled: Floats, raw: bool) -> Floats:
        """Return rows as a voter sees them."""
        if raw:
            return filled * self.scaler.spreads + self.scaler.centres
        return self._shaped(filled) if self._scaling else filled * self.scaler.spreads

    def _shaped(self, filled: Floats) -> Floats:
        return soften(filled) if self.folding is None else fold(self.folding, soften(filled))


def _are_common_flags(rows: Floats, extremes: Floats) -> Bools:
    """Return which columns have just one value besides their centre, and not rarely. NaN is a missing value."""
    counts = np.count_nonzero(np.abs(rows) > 0, axis=1)
    is_one_value = np.count_nonzero(rows == extremes.sum(1, keepdims=True), axis=1) == counts
    return np.asarray(is_one_value & (counts > _COMMON_FLAG * np.count_nonzero(rows == rows, axis=1)))
