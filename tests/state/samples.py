"""The records behind the stored states and models. They depend only on their number, and must never change."""

import json
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

STORED = Path(__file__).with_name("stored")

SAVED, JOURNALED, ALL = 1200, 1300, 1600
"""The records up to the checkpoint, up to the kill, and up to the end of a test."""
FAULTS = (700, 1250, 1305)
"""Before the checkpoint, in the journal, and just after the restart."""
BATCH_RECORDS = 30_000


def _time(seconds, layout="%Y-%m-%dT%H:%M:%SZ"):
    return time.strftime(layout, time.gmtime(1_700_006_400 + seconds))  # From a midnight.


def _table(number, is_fault, chance):
    """At a fault each column is ordinary, and the two disagree."""
    load = 2 if is_fault else chance.gauss(0, 1)
    amps = 5 + (-load if is_fault else load) + chance.gauss(0, 0.05)
    return {"id": number, "watts": round(900 + 50 * load, 1), "amps": round(amps, 3), "line": chance.choice("abc")}


def _sensors(number, is_fault, chance):
    """Two pumps report each half hour, and flush at two in the night. A fault is a flush at another time."""
    flushes = is_fault or number // 2 % 48 == 4
    flow = 20 + 30 * (number % 2) + 60 * flushes + chance.gauss(0, 1)
    return {"time": _time(number // 2 * 1800), "device": f"pump-{number % 2}", "flow": round(flow, 1)}


def _late(number, is_fault, chance):
    record = {"time": _time(number * 30), "device": f"room-{number % 2}", "lux": round(chance.gauss(300, 5), 1)}
    return record | ({"celsius": round(chance.gauss(85 if is_fault else 21, 0.5), 2)} if number >= 300 else {})


def _spikes(number, is_fault, chance):
    volts = chance.gauss(900 if is_fault else 230, 3)
    return {"id": number, "volts": round(volts, 2), "amps": round(chance.gauss(5, 0.2), 3)}


def _log(number, is_fault, chance):
    usual = chance.choice(["INFO served request {} in {} ms", "INFO cache hit for item {} after {} tries"])
    faults = ("ERROR disk failure on volume {} sector {}", "FATAL out of memory", "ERROR cannot reach the database")
    message = faults[FAULTS.index(number)] if is_fault else usual
    return f"{_time(number, '%Y-%m-%d %H:%M:%S')} {message.format(number, chance.randint(10, 30))}"


class Sample(NamedTuple):
    record: Callable
    options: tuple[str, ...] = ()
    file: str = "feed.jsonl"

    def records(self, stop, start=0, faults=FAULTS):
        return [self.record(number, number in faults, random.Random(number)) for number in range(start, stop)]

    def text(self, stop, start=0, faults=FAULTS):
        records = self.records(stop, start, faults)
        return "".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in records)

    @property
    def watch_arguments(self):
        return self.file, "--state", "state", "-o", "out.jsonl", *self.options


SAMPLES = {
    "tables": Sample(_table),
    "sensors": Sample(_sensors, ("--key", "device")),
    "logs": Sample(_log, file="feed.log"),
    "late-columns": Sample(_late, ("--key", "device")),
    "detector": Sample(_spikes, ("--detector", "kmeans")),
}
PIPELINES = {"contamination": ("tables", 0.01), "alerts": ("sensors", "1/week")}
"""By setting: the sample, and the setting's value."""
BATCH_ARGUMENTS = ("score", "feed.jsonl", "--state", "state", "-o", "out.csv")


def batch_text():
    """Padded, so that the job has several checkpoints to be killed between."""
    records = SAMPLES["tables"].records(1000, faults=[700])
    return "".join(
        json.dumps(records[number % 1000] | {"id": number, "note": "no remark " * 90}) + "\n"
        for number in range(BATCH_RECORDS)
    )
