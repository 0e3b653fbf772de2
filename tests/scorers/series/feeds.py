"""Made-up sensor feeds, and what the default model says about them."""

import io
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.signal import lfilter
from support import started_model

from oddflow.model.model import Model
from oddflow.state.archive import read_archive, write_archive

MONDAY = np.datetime64("2024-03-04T00:00:00")
HOUR, DAY = 3600, 86_400
ROWS = 6000


def feed(values, step=60, seconds=None, **others):
    """Return a table of one column of values, or of a dict of them, `step` seconds apart."""
    columns = values if isinstance(values, dict) else {"value": values}
    seconds = np.arange(len(next(iter(columns.values())))) * step if seconds is None else np.asarray(seconds)
    return pa.table({"time": MONDAY + seconds.astype("timedelta64[s]"), **others, **columns})


def fleet(values, step=60):
    """Return the records of (rounds, devices) values, leaving out those that are NaN."""
    rounds, devices = np.nonzero(~np.isnan(values))
    return feed(values[rounds, devices], seconds=rounds * step, device=np.char.add("d", devices.astype(str)))


def noise(seed, rows=ROWS):
    return np.random.default_rng(seed).normal(size=rows)


def wander(seed, pull, rows=ROWS):
    return lfilter([1], [1, -pull], noise(seed, rows))


def daily(step=300, rows=ROWS):
    return 10 * np.sin(2 * np.pi * np.arange(rows) * step / DAY)


def changed(values, where, *, by=0, to=None):
    values = np.array(values, float)
    values[where] = values[where] + by if to is None else to
    return values


@dataclass
class Outcome:
    verdicts: pa.Table
    events: list[dict]
    summary: str

    @property
    def flags(self):
        return self.verdicts["is_anomaly"].to_numpy()

    @property
    def incidents(self):
        return sorted(
            (event for event in self.events if event["event"] == "close"), key=lambda event: event["incident"]
        )

    def between(self, first, last):
        """Return the incidents that open in these rows."""
        return [incident for incident in self.incidents if first < incident["first_record"] <= last]

    def reason(self, row):
        return self.verdicts["anomaly_reason"][row].as_py()


def judge(table, rows=None, *, model=None, between=lambda model: model, **settings):
    """Score `rows` at a time, letting `between` replace the model after each step."""
    model, rows, parts, events = model or started_model(table, **settings), rows or len(table), [], []
    for start in range(0, len(table), rows):
        parts.append(model.score(table.slice(start, rows)))
        events += [event.as_dict() for event in model.incidents.events()]
        model = between(model)
    events += [event.as_dict() for event in model.incidents.finish()]
    return Outcome(pa.concat_tables(parts), events, "\n".join(model.describe()))


def restarted(model):
    write_archive(file := io.BytesIO(), "test", model.state())
    fresh = Model(model.settings)
    fresh.restore(read_archive(file, "test", "state"))
    return fresh


def press(seed, rows=3000):
    """The force of a machine whose stroke takes 24 readings."""
    steps = np.arange(rows)
    return 20 + 5 * (steps % 24 < 8) + 3 * np.sin(steps * np.pi / 6) + noise(seed, rows) / 10
