"""Hard limits: the `min` and `max` of `[series.columns.NAME]`. They need no model."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Doubles, Ints
from oddflow.core.evidence import LITERAL_SCORE, Evidence, Findings, Observation, findings
from oddflow.core.numerals import number_texts
from oddflow.core.settings import Settings
from oddflow.features.cells import to_numbers


def limit_evidence(settings: Settings, fields: pa.Table, observation: Observation) -> list[Evidence]:
    limited = {
        name: rule
        for name, rule in settings.series.columns.items()
        if (math.isfinite(rule.min) or math.isfinite(rule.max)) and name in fields.column_names
    }
    if not limited:
        return []
    names = np.array(list(limited), object)
    lows, highs = np.array([(rule.min, rule.max) for rule in limited.values()]).T
    values: Doubles = np.column_stack([to_numbers(fields[name], infinite=True) for name in limited])
    outside = (values < lows) | (values > highs)
    if not outside.any():
        return []

    def explain(rows: Ints) -> Findings:
        records, columns = np.nonzero(outside[rows])
        cells = values[rows[records], columns]
        is_high = cells > highs[columns]
        limits = number_texts(np.where(is_high, highs[columns], lows[columns]))
        words = pc.if_else(is_high, " (above the limit of ", " (below the limit of ")
        parts = pc.binary_join_element_wise(pa.array(names[columns]), "=", number_texts(cells), words, limits, ")", "")
        starts = records.searchsorted(np.arange(len(rows) + 1))
        reasons = pc.binary_join(pa.ListArray.from_arrays(starts.astype(np.int32), parts), "; ").to_pylist()
        first = columns[starts[:-1]]
        found = findings(
            "limit", reasons, column=names[first], value=cells[starts[:-1]], low=lows[first], high=highs[first]
        )
        for index in np.flatnonzero(np.diff(starts) > 1):
            found["others"][index] = tuple(names[columns[starts[index] + 1 : starts[index + 1]]])
        return found

    # Above all other evidence, so that the limit gives the reason.
    rarity = np.maximum(observation.highest_rarity(len(fields)) * 1.001 + 1, LITERAL_SCORE) * outside.any(axis=1)
    return [Evidence(np.minimum(rarity, 1e38).astype(np.float32), explain, certain=True)]
