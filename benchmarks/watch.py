"""`oddflow watch`: latency, catching up, MQTT throughput, idle cost, and what kills and a long run do to it.

It drives the processes with the helpers of the tests. CPU time and memory are read from Linux's /proc.
"""

import contextlib
import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from harness import ODDFLOW, Bench, main, print_table, python

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from jobs.watch.brokers import Mosquitto
from jobs.watch.kills import kill_and_compare
from jobs.watch.watching import FEEDS, Watcher, append, readings, records, unbroken

STATE = ("--state", "state")


@contextlib.contextmanager
def workplace(bench):
    """Yields an empty folder, and a function that starts `watch` there."""
    started = []
    with tempfile.TemporaryDirectory(dir=bench.folder) as name:

        def start(*arguments, **options):
            started.append(Watcher(Path(name), "watch", arguments, options))
            return started[-1]

        try:
            yield Path(name), start
        finally:
            for watcher in started:
                watcher.process.kill()
                watcher.process.wait()


def latency(bench, kind):
    """From the write of each line to the read of its record, at 1,000 a second, beginning with the warm-up."""
    (name, make, options), count = FEEDS[kind], bench.size(20_000)
    lines, written = list(make(count)), []

    def write(path):
        began = time.perf_counter()
        with path.open("a", buffering=1) as file:
            for number, line in enumerate(lines):
                time.sleep(max(0, began + number / 1000 - time.perf_counter()))
                written.append(time.perf_counter())
                file.write(line)

    with workplace(bench) as (folder, start):
        (watcher := start(name, *STATE, *options, stdout=subprocess.PIPE)).wait_for_log("waiting for")
        output = watcher.process.stdout
        threading.Thread(target=write, args=[folder / name]).start()
        arrivals = [(b'"is_anomaly":true' in output.readline(), time.perf_counter()) for _ in lines]
    flagged, read = map(np.array, zip(*arrivals, strict=True))
    delays = 1000 * (read - written)
    return kind, *(f"{ms:.0f}" for ms in (*np.percentile(delays, [50, 99, 100]), delays[flagged].max(initial=0)))


def table_file(path, rows):
    values = np.random.default_rng(0).normal(50, 5, (10, rows)).round(3)
    pyarrow.csv.write_csv(pa.table({f"c{index}": column for index, column in enumerate(values)}), path)


def catching_up(bench, kind):
    """Whole processes, from their start until the last record is in the output."""
    rows = bench.size(1_500_000)
    name, make, options = FEEDS[kind]
    if kind == "tables":
        path = bench.input(f"watch-{rows}.csv", lambda path: table_file(path, rows))
    else:
        path = bench.input(f"watch-{kind}-{rows}-{name}", lambda path: append(path, make(rows)))
    batch, live = [], []
    for _ in range(bench.repeats):
        with workplace(bench) as (folder, start):
            batch.append(bench.time([ODDFLOW, "score", path, "-o", folder / "all.jsonl", *options], 1).seconds)
            with (folder / "all.jsonl").open("rb") as file:
                file.seek(-100, 2)
                ending, size = file.read(), file.tell()
            (folder / "all.jsonl").unlink()
            began, out = time.perf_counter(), folder / "out.jsonl"
            watcher = start(path, "-o", out, *STATE, *options)
            watcher.wait_for(lambda out=out, ending=ending, size=size: ends_with(out, ending, size))
            live.append(time.perf_counter() - began)
    score, watch = statistics.median(batch), statistics.median(live)
    return kind, f"{rows:,}", f"{score:.2f}", f"{watch:.2f}", f"{score / watch:.2f}x"


def ends_with(path, ending, size):
    """The unscored warm-up makes the output of `watch` differ from that of `score` by a few kilobytes."""
    if not path.exists() or path.stat().st_size < size - 50_000:
        return False
    with path.open("rb") as file:
        file.seek(-len(ending), 2)
        return file.read() == ending


def mqtt_throughput(bench):
    """Each drains the same backlog of its own session, timed from its connection or first message to its last."""
    count = bench.size(100_000)
    with workplace(bench) as (folder, start):
        broker = Mosquitto(folder)
        try:
            arguments = broker.url("plant/#"), *STATE
            (watcher := start(*arguments)).wait_for_log("subscribed")
            watcher.stop()
            subprocess.run(python("paho_subscriber.py", str(broker.port), "0"), check=True)
            broker.publish("plant/a", readings(count))
            peer = subprocess.Popen(python("paho_subscriber.py", str(broker.port), str(count)), stdout=subprocess.PIPE)
            peer.stdout.readline()
            theirs = count / seconds_to_read(peer.stdout, 1)
            (watcher := start(*arguments, stdout=subprocess.PIPE)).wait_for_log("subscribed")  # It reads ahead.
            ours = count / seconds_to_read(watcher.process.stdout, count)
        finally:
            broker.stop()
    return [(f"{count:,}", f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:.2f}x")]


def seconds_to_read(stream, lines):
    began = time.perf_counter()
    for _ in itertools.islice(stream, lines):
        pass
    return time.perf_counter() - began


def cpu_seconds(process):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def resident_megabytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def idle(bench):
    seconds = bench.size(30)
    with workplace(bench) as (folder, start):
        broker = Mosquitto(folder)
        for number in range(100):
            append(folder / f"{number}.jsonl", readings(1000 if number == 0 else 10))
        sources = {"one file": "0.jsonl", "100 files": "*.jsonl", "MQTT": broker.url("a")}
        processes = {name: start(source, "--state", f".{name}").process for name, source in sources.items()}
        time.sleep(15)
        before = {name: cpu_seconds(process) for name, process in processes.items()}
        time.sleep(seconds)
        rows = [(name, f"{(cpu_seconds(each) - before[name]) / seconds:.2%}") for name, each in processes.items()]
        broker.stop()
    return rows


def soak(bench):
    """A thousand devices report at a time, and every 100 records one of them is replaced for good."""
    total, step, noise, rows = bench.size(50_000_000), 100_000, np.random.default_rng(0), []
    with workplace(bench) as (_, start):
        watcher = start("-", "--key", "device", "--only-anomalies", *STATE, stdin=subprocess.PIPE)
        for first in range(0, total, step):
            numbers = np.arange(first, first + step)
            slots = numbers % 1000
            table = {
                "time": pa.array(1_700_000_000 + numbers // 1000, pa.timestamp("s")),
                "device": slots + 1000 * ((numbers + 100 * slots) // 100_000),
                "volts": noise.normal(230, 3, step).round(2),
            }
            options = pyarrow.csv.WriteOptions(include_header=not first)
            pyarrow.csv.write_csv(pa.table(table), text := pa.BufferOutputStream(), options)
            watcher.process.stdin.write(text.getvalue())
            rows.append(resident_megabytes(watcher.process))
        watcher.process.stdin.close()
        watcher.ended()
    return [[f"{max(tenth):.0f}" for tenth in np.array_split(rows, 10)]]


def file_kills(bench, kind, kills):
    """With dismissals, and a webhook that often fails."""
    with workplace(bench) as (folder, start):
        found = kill_and_compare(start, folder, kind, kills, seed=kills)

    def differing(ours, expected):
        return sum(one != other for one, other in itertools.zip_longest(ours, expected))

    kinds = ", ".join(sorted({event["kind"] for event in found.events}))
    records = f"{len(found.expected_lines):,}", differing(found.lines, found.expected_lines)
    events = len(found.expected_events), differing(found.events, found.expected_events), found.repeated_posts
    return kind, kills, found.dismissals, *records, *events, kinds


def mqtt_kills(bench):
    count, chance = bench.size(100_000), random.Random(0)
    with workplace(bench) as (folder, start):
        broker, out = Mosquitto(folder), folder / "out.jsonl"
        try:
            (watcher := start(broker.url("a"), "-o", out, *STATE)).wait_for_log("subscribed")
            for first in range(0, count, step := count // 10):
                feeding = threading.Thread(target=broker.publish, args=("a", readings(step, first)))
                feeding.start()
                watcher.wait_for_lines(out, first + chance.randrange(1, step))
                watcher.kill()
                watcher = start(broker.url("a"), "-o", out, *STATE)
                feeding.join()
            watcher.wait_for(lambda: f'"id":{count - 1},' in out.read_text())
            watcher.stop()
        finally:
            broker.stop()
        ids = [record["id"] for record in records(out)]
    return [(f"{count:,}", 10, count - len(set(ids)), len(ids) - len(set(ids)))]


def run(bench: Bench) -> None:
    for kind in FEEDS:  # Compile the kernels.
        unbroken(FEEDS[kind][1](2000), *FEEDS[kind][2])

    def by_kind(case, measure):
        return [measure(kind) for kind in FEEDS if bench.wants(f"watch {case} {kind}")]

    kills = dict(zip(FEEDS, map(bench.size, (100, 50, 50)), strict=True))
    if rows := by_kind("latency", lambda kind: latency(bench, kind)):
        print_table("watch latency, ms", ("Feed", "Median", "p99", "Slowest", "Slowest alert"), rows)
    if rows := by_kind("catch-up", lambda kind: catching_up(bench, kind)):
        print_table("watch catch-up", ("Feed", "Records", "score, s", "watch --state, s", "Speed of watch"), rows)
    if rows := by_kind("file kills", lambda kind: file_kills(bench, kind, kills[kind])):
        of_records, of_events = ("Records", "Lost, repeated or different"), ("Events", "Lost or different", "Repeated")
        print_table("watch file kills", ("Feed", "Kills", "Dismissals", *of_records, *of_events, "Kinds"), rows)
    for case, header, measure in (
        ("watch mqtt throughput", ("Messages", "paho, a second", "watch --state", "Speed of watch"), mqtt_throughput),
        ("watch mqtt kills", ("Messages", "Kills", "Lost", "Repeated"), mqtt_kills),
        ("watch idle", ("Source", "CPU"), idle),
        ("watch soak, peak MB in each tenth", [str(tenth) for tenth in range(1, 11)], soak),
    ):
        if bench.wants(case):
            print_table(case, header, measure(bench))


if __name__ == "__main__":
    main(run)
