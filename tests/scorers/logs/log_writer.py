"""Write a service's log in each common layout, and score it in memory."""

import json
import random
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pyarrow as pa

from oddflow.core.settings import Settings
from oddflow.model.model import Model

USERS = ["alice", "bob", "carol", "dave", "erin", "frank", "grace", "heidi", "ivan", "judy", "oscar", "root", "trent"]
PRIORITIES = {"INFO": 6, "WARN": 4, "ERROR": 3}


@dataclass
class Event:
    time: datetime
    level: str
    message: str
    pid: int = 4321

    @property
    def iso(self):
        return self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    @property
    def priority(self):
        return 24 + PRIORITIES[self.level]


def java(e):
    return (
        f"{e.time:%Y-%m-%d %H:%M:%S},{e.time.microsecond // 1000:03} {e.level:5} [pool-1 worker] a.b.Api - {e.message}"
    )


LAYOUTS = {
    "bare": lambda e: e.message,
    "simple": lambda e: f"{e.iso} {e.level} api {e.message}",
    "java": java,
    "spring": lambda e: f"{e.iso} {e.level:>5} {e.pid} --- [nio-8080-exec-1] c.example.Api    : {e.message}",
    "python": lambda e: f"{e.time:%Y-%m-%d %H:%M:%S},123 - api - {e.level} - {e.message}",
    "python-default": lambda e: f"{e.level}:root:{e.message}",
    "rfc3164": lambda e: f"{e.time:%b} {e.time.day:2} {e.time:%H:%M:%S} gateway api[{e.pid}]: {e.message}",
    "rsyslog": lambda e: f"{e.time.isoformat(timespec='microseconds')} gateway api: {e.message}",
    "rfc5424": lambda e: f'<{e.priority}>1 {e.iso} gateway api {e.pid} AUDIT [origin@1 zone="a b"] {e.message}',
    "nginx-error": lambda e: f"{e.time:%Y/%m/%d %H:%M:%S} [{e.level.lower()}] {e.pid}#0: *77 {e.message}",
    "apache-error": lambda e: f"[{e.time:%a %b %d %H:%M:%S.%f %Y}] [core:{e.level.lower()}] [pid {e.pid}] {e.message}",
    "logfmt": lambda e: f'ts={e.iso} level={e.level.lower()} msg="{e.message}" pid={e.pid}',
    "cri": lambda e: f"{e.iso} stdout F {e.level} {e.message}",
    "cri-java": lambda e: re.sub("(?m)^", f"{e.iso} stderr F ", java(e)),
    "cri-json": lambda e: f"{e.iso} stdout F " + json.dumps({"level": e.level, "ts": e.iso, "msg": e.message}),
    "glog": lambda e: f"{e.level[0]}{e.time:%m%d %H:%M:%S.%f} {e.pid:7} api.go:42] {e.message}",
    "pipes": lambda e: f"{e.time:%Y%m%d-%H:%M:%S}:{e.time.microsecond // 1000}|Api_Main|{e.pid}|{e.message}",
    "columns": lambda e: f"{e.time:%Y-%m-%d %H:%M:%S}, {e.level.title():20}  CBS    {e.message}",
    "colour": lambda e: f"\x1b[2m{e.iso}\x1b[0m \x1b[32m{e.level}\x1b[0m {e.message}",
    "json": lambda e: {"time": e.iso, "level": e.level.lower(), "msg": e.message, "pid": e.pid},
    "pino": lambda e: {
        "level": 80 - 10 * PRIORITIES[e.level] + 10 * (e.level == "INFO"),
        "time": int(e.time.timestamp() * 1000),
        "msg": e.message,
    },
    "docker": lambda e: {"log": java(e) + "\n", "stream": "stdout", "time": e.iso},
    "journald": lambda e: {
        "__REALTIME_TIMESTAMP": str(int(e.time.timestamp() * 1e6)),
        "PRIORITY": str(PRIORITIES[e.level]),
        "_PID": str(e.pid),
        "MESSAGE": e.message,
    },
}


def size(rng):
    return int(300 * rng.paretovariate(1.3))


def address(rng):
    return ".".join(str(rng.randrange(1, 255)) for _ in range(4))


ROUTINE = [
    lambda rng: "backup finished status OK",
    lambda rng: f"Accepted password for {rng.choice(USERS)} from {address(rng)} port {rng.randrange(1024, 65535)} ssh2",
    lambda rng: f"instance {rng.getrandbits(64):016x} VM Started",
    lambda rng: f"request {rng.getrandbits(32):08x} took {rng.randint(20, 28)} ms",
    lambda rng: f"served /files/{rng.choice(USERS)} in {rng.lognormvariate(3, 1):.1f}ms size={size(rng)}",
]


class Service:
    """Logs about ten lines a second."""

    def __init__(self, seed=0, start=datetime(2024, 3, 5, 10, tzinfo=UTC)):
        self.rng = random.Random(seed)
        self.now = start
        self.pid = 4321
        self.events = []

    def log(self, message, level="INFO", rate=10):
        self.now += timedelta(seconds=self.rng.expovariate(rate))
        self.events.append(Event(self.now, level, message, self.pid))
        return len(self.events) - 1

    def run(self, lines, kinds=ROUTINE, weights=None, rate=10):
        for kind in self.rng.choices(kinds, weights, k=lines):
            self.log(kind(self.rng), rate=rate)
        return self

    def table(self, layout="simple"):
        return as_table([LAYOUTS[layout](event) for event in self.events])

    def write(self, path, layout="simple"):
        records = map(LAYOUTS[layout], self.events)
        path.write_text("".join((json.dumps(r) if isinstance(r, dict) else r) + "\n" for r in records))
        return path


def as_table(records):
    if isinstance(records[0], str):
        return pa.table({"log_line": records})
    return pa.Table.from_struct_array(pa.array(records))


def start_model(table, settings=None):
    model = Model(settings or Settings())
    model.warm_up.add(table.slice(0, 256))
    model.start()
    return model


def score(records, settings=None):
    table = records if isinstance(records, pa.Table) else as_table(records)
    return start_model(table, settings).score(table)


def reasons(scored):
    return {row: reason for row, reason in enumerate(scored["anomaly_reason"].to_pylist()) if reason}


def incidents(scored):
    return len(scored["anomaly_incident"].drop_null().unique())
