"""Kills `watch` at random moments while its input grows and rotates. The benchmark runs the same at length."""

import itertools
import json
import random
import time
from typing import NamedTuple

from jobs.watch.receiving import receiving
from jobs.watch.rotation import RotatedLog
from jobs.watch.watching import FEEDS, line_count, records, sensor_readings
from support import run

from oddflow.state.requests import Request, leave_request


def orders():
    """A feed with faults of the stream: now and then the amount stays empty, or most payments are declined."""
    for number, line in enumerate(sensor_readings(10**9)):
        reading, stretch = json.loads(line), number % 6000 // 400
        is_declined = random.Random(-number).random() < (0.6 if stretch == 13 else 0.03)
        order = {"time": reading["time"], "shop": reading["device"], "status": "declined" if is_declined else "paid"}
        yield json.dumps(order | {"amount": None if stretch == 8 else reading["volts"]}) + "\n"


def job_lines():
    """A log of jobs that overlap. Some never finish, and some fail."""
    steps = ["INFO job_{} accepted", "INFO job_{} fetched its input", "INFO job_{} finished"]
    moments = (time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(1_700_000_000 + second)) for second in itertools.count())
    for newest in itertools.count(100_000):
        for step, message in enumerate(steps):
            job = newest - 2 * step
            if step == 1 and job % 300 == 230:
                message = "ERROR job_{} lost its disk"
            if step < 2 or job % 500 != 470:
                yield f"{next(moments)} {message.format(job)}\n"


KILLED_FEEDS = {
    "tables": ("feed.jsonl", lambda: FEEDS["tables"][1](10**9), []),
    "sensors": ("feed.jsonl", orders, ["--key", "shop"]),
    "logs": ("feed.log", job_lines, ["--session", r"job_\d+"]),
}


class Outcome(NamedTuple):
    """What the killed runs gave, and what runs that were never killed give."""

    lines: list[str]
    expected_lines: list[str]
    events: list[dict]
    expected_events: list[dict]
    dismissals: int
    repeated_posts: int


def kill_and_compare(start, folder, kind, kills, seed):
    """`start` begins a watcher in `folder`, with the given arguments."""
    name, lines, options = KILLED_FEEDS[kind]
    options = "--silence-seconds", 0, *options
    with receiving() as server, receiving() as reference:
        arguments = name, "-o", "out.jsonl", "--state", "state", "--checkpoint-seconds", 0.1, "--webhook", server.url
        log = RotatedLog(folder / name, lines(), chance := random.Random(seed))
        storm = _Storm(log, folder, server, chance)
        for number in range(kills):
            storm.kill(start(*arguments, *options), is_first=not number)
        log.write(1)
        (watcher := start(*arguments, *options)).wait_for_lines(storm.output, len(log.written))

        expected, ends = "", [0, *storm.requests, len(log.written)]
        for first, end in itertools.pairwise(ends):
            if first:
                leave_request(folder / "unbroken", storm.requests[first])
            given = "".join(log.written[first:end])
            arguments = "-", "--state", folder / "unbroken", "--webhook", reference.url, *options
            expected += run("watch", *arguments, input=given).stdout
        expected_events = list(map(_without_place, reference.accepted))
        watcher.wait_for(lambda: list(map(_without_place, server.accepted[-1:])) == expected_events[-1:])
        watcher.stop()
    # A post that was accepted at the moment of a kill comes again.
    events = [event for event, _ in itertools.groupby(map(_without_place, server.accepted))]
    found, repeats = storm.output.read_text().splitlines(), len(server.accepted) - len(events)
    return Outcome(found, expected.splitlines(), events, expected_events, len(storm.requests), repeats)


def _without_place(event):
    return event | {"source": None, "line": None}


class _Storm:
    def __init__(self, log, folder, server, chance):
        self._log, self._folder, self._server, self._chance = log, folder, server, chance
        self.output = folder / "out.jsonl"
        self.requests = {}
        """By the number of lines before each."""
        self._dismissed = None
        log.write(700)

    def kill(self, watcher, *, is_first):
        chance, before = self._chance, line_count(self.output)
        self._server.statuses = [503] * chance.choice([0, 0, 1, 9])
        if not is_first and chance.random() < 0.2:  # While it starts, or replays its journal.
            time.sleep(chance.random())
        else:
            self._log.write(2)
            watcher.wait_for_lines(self.output, before + 1)
            for _ in range(chance.randrange(20)):
                self._stir(watcher)
                time.sleep(chance.random() * 0.02)
            if is_first or chance.random() < 0.2:
                self._dismiss(watcher)
        watcher.kill()
        self._server.statuses = []
        for _ in range(chance.randrange(6)):
            self._stir(None)

    def _stir(self, watcher):
        log, step = self._log, self._chance.choice(["write"] * 12 + ["rename", "copy", "compress", "delete"])
        if step == "write":
            log.write(self._chance.choice([1, 5, 50, 300]), may_stop_within_a_line=True)
        elif step == "compress":
            log.compress()
        elif step != "delete":
            log.rotate(step)
        elif watcher:  # What is deleted must have been read, though no checkpoint need hold it.
            self._settle(watcher)
            log.rotate(step)

    def _dismiss(self, watcher):
        """Dismiss the latest incident, or undo that. The kill may come before the request is taken, or just after."""
        self._settle(watcher)
        latest = max(record["anomaly_incident"] or 0 for record in records(self.output))
        if number := self._dismissed or latest:
            request = self.requests[len(self._log.written)] = Request([number], undo=bool(self._dismissed))
            self._dismissed = None if self._dismissed else number
            leave_request(self._folder / "state", request)
            time.sleep(self._chance.random() * 0.5)

    def _settle(self, watcher):
        self._log.write(1)
        watcher.wait_for_lines(self.output, len(self._log.written))
