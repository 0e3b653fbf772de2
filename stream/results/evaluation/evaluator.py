"""Compare the ensemble, and each detector whose scores are present, with the labels."""

from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Doubles, Hashes, Ints
from oddflow.core.errors import OddflowError
from oddflow.core.evidence import NO_TIME
from oddflow.core.settings import DEFAULT_THRESHOLD, Settings, require_known
from oddflow.features.cells import column_or_nulls, to_numbers
from oddflow.features.feed import key_hashes
from oddflow.results.evaluation.curves import Curves, Quality, ScoresByClass
from oddflow.results.evaluation.episodes import Episodes, summarised
from oddflow.results.evaluation.labels import NORMAL, UNLABELLED, Labels
from oddflow.results.evaluation.results import BestThreshold, Evaluation, Measures
from oddflow.results.report.blame import name_finder
from oddflow.results.report.scored import REASON, SCORE, Coverage, Scored, text_of
from oddflow.results.report.subject import Subject

_DETECTOR_PREFIX = f"{SCORE}_"
_MOST_DETECTORS = 64
_SENSITIVITY_POWERS = (-8, 3)


class _Contender:
    """One column of scores and its flags."""

    def __init__(self) -> None:
        self.scores, self.episodes = ScoresByClass(), Episodes()
        self.flagged = self.hits = self.anomalies = 0

    def add(self, scores: Doubles, flagged: Bools, labels: Ints, keys: Hashes, times: Ints) -> None:
        anomalous = labels != NORMAL
        self.scores.add(scores, anomalous)
        self.episodes.add(keys, labels, times, flagged)
        self.flagged += int(np.count_nonzero(flagged))
        self.hits += int(np.count_nonzero(flagged & anomalous))
        self.anomalies += int(np.count_nonzero(anomalous & ~np.isnan(scores)))

    def measures(self, coverage: Coverage) -> Measures:
        curves, episodes = self.scores.curves(), self.episodes
        measures = Measures(
            roc_auc=curves.roc_auc if curves else None,
            average_precision=curves.average_precision if curves else None,
            **asdict(Quality.of(self.flagged, self.hits, self.anomalies)),
            incidents_caught=episodes.caught,
            delay_records=summarised(episodes.delays_in_records),
            delay_seconds=summarised(episodes.delays_in_seconds),
            best=BestThreshold(curves.best_threshold, _sensitivity(curves), **asdict(curves.best)) if curves else None,
        )
        if coverage.only_flagged or coverage.ranked:
            measures = replace(measures, incidents_caught=None, delay_records=None, delay_seconds=None)
        if coverage.only_flagged:
            measures = replace(measures, roc_auc=None, average_precision=None, recall=None, f1=None, best=None)
        return measures


class Evaluator:
    """Without a `threshold`, the ensemble is judged by its verdicts, and detectors at the threshold of the settings."""

    def __init__(self, settings: Settings, labels: Labels, threshold: float | None = None) -> None:
        self._settings, self._labels, self._threshold = settings, labels, threshold
        self._subject: Subject | None = None
        self._coverage = Coverage()
        self._ensemble = _Contender()
        self._detectors: dict[str, _Contender] = {}
        self._label_is_blamed = False
        self._unlabelled = self._unscored = self._unscored_anomalies = 0

    def add(self, table: pa.Table) -> None:
        """Take the next records of a scored file."""
        scored, label = Scored.of(table, table), self._settings.label or ""
        if self._subject is None:
            require_known("column", [label], table.column_names)
            self._subject = Subject(scored, self._settings)
        self._coverage.add(scored.scores, scored.flagged)
        reasons = text_of(table, REASON).filter(scored.flagged)
        self._label_is_blamed |= any(map(name_finder([label]), reasons[:100].drop_null().to_pylist()))
        labels = self._labels.read(pa.chunked_array(column_or_nulls(table, label)))
        unscored = np.isnan(scored.scores) & (labels != UNLABELLED)
        self._unlabelled += int(np.count_nonzero(labels == UNLABELLED))
        self._unscored += int(np.count_nonzero(unscored))
        self._unscored_anomalies += int(np.count_nonzero(unscored & (labels != NORMAL)))

        times = np.full(len(table), NO_TIME)
        if self._subject.is_timed and (anomalous := labels > NORMAL).any():
            times[anomalous] = self._subject.times(scored.fields.filter(anomalous))
        used = (labels != UNLABELLED) & ~unscored
        truth = labels[used], key_hashes(scored.fields, self._subject.keys)[used], times[used]
        flagged = scored.flagged if self._threshold is None else scored.scores >= self._threshold
        self._ensemble.add(scored.scores[used], flagged[used], *truth)
        for name in table.column_names:
            if name.startswith(_DETECTOR_PREFIX):
                scores = to_numbers(table[name])[used]
                self._detector(name).add(scores, scores >= self._detector_threshold, *truth)

    def result(self) -> Evaluation:
        coverage, ensemble = self._coverage, self._ensemble
        if not coverage.scored:
            raise OddflowError("no record has a score")
        self._labels.check()
        return Evaluation(
            records=coverage.records - self._unlabelled - self._unscored,
            anomalies=ensemble.anomalies,
            incidents=None if coverage.only_flagged or coverage.ranked else ensemble.episodes.count,
            keys=self._subject.keys if self._subject else [],
            unlabelled=self._unlabelled,
            unscored=self._unscored,
            anomalous_labels=self._labels.anomalous[:100],
            ensemble=ensemble.measures(coverage),
            detectors={name: detector.measures(coverage) for name, detector in self._detectors.items()},
            notes=self._notes(),
        )

    @property
    def _detector_threshold(self) -> float:
        return self._settings.least_score if self._threshold is None else self._threshold

    def _detector(self, column: str) -> _Contender:
        name = column.removeprefix(_DETECTOR_PREFIX).replace("_", "-")
        if name not in self._detectors:
            if len(self._detectors) == _MOST_DETECTORS:
                raise OddflowError(f"more detectors than the limit of {_MOST_DETECTORS}")
            self._detectors[name] = _Contender()
        return self._detectors[name]

    def _notes(self) -> list[str]:
        coverage = self._coverage
        notes = {
            "the labels were modelled, which flatters these figures; score again with --label": self._label_is_blamed,
            "the file holds only flagged records, so only precision can be told": coverage.only_flagged,
            "the records are ranked by score, as by --top: the figures cover these records alone, and incidents "
            "cannot be told": coverage.ranked and not coverage.only_flagged,
            "ranking needs both anomalies and normal records": self._ensemble.scores.curves() is None
            and not coverage.only_flagged,
            f"records without a label are left out: {self._unlabelled:,}": self._unlabelled,
            f"records without a score are left out: {self._unscored:,}, of which anomalies: "
            f"{self._unscored_anomalies:,}": self._unscored,
            f"each detector flags from a score of {self._detector_threshold:g}": self._detectors,
            "there are so many distinct scores that the closest count as ties": not all(
                contender.scores.is_exact for contender in (self._ensemble, *self._detectors.values())
            ),
        }
        return [note for note, applies in notes.items() if applies]


def _sensitivity(curves: Curves) -> float | None:
    """Return the plainest --sensitivity that flags the same records as the best threshold, if one is in range."""
    low, high = curves.next_lower, curves.best_threshold
    middle = 10 ** np.clip(DEFAULT_THRESHOLD - (low + high) / 2, *_SENSITIVITY_POWERS)
    candidates = (1.0, *(float(f"{middle:.{digits}g}") for digits in range(1, 6)))
    return next((value for value in candidates if low < Settings(sensitivity=value).least_score <= high), None)
