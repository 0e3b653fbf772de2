"""Against librdkafka's mock cluster, which has neither TLS nor SASL."""

import json

import pytest
from jobs.watch.brokers import MockKafka
from jobs.watch.watching import append, line_count, readings, records, sensor_readings

# With this protocol the mock cluster rebalances at once. With the classic one it takes about a session.
NEW_PROTOCOL = ("--kafka-option", "group.protocol=consumer")
BRISK = ("--kafka-option", "session.timeout.ms=3000", "--kafka-option", "heartbeat.interval.ms=200")


@pytest.fixture
def kafka():
    yield (kafka := MockKafka())
    kafka.close()


def ids(*paths):
    return sorted(record["id"] for path in paths for record in records(path))


def test_with_state_a_kill_neither_loses_nor_repeats(watch, kafka, tmp_path):
    out = tmp_path / "out.jsonl"
    arguments = kafka.url("plant"), "-o", out, "--state", "state", *BRISK
    kafka.publish("plant", readings(3000))
    watcher = watch(*arguments)
    watcher.wait_for_lines(out, 1)
    watcher.kill()
    kafka.publish("plant", readings(1000, 3000))
    watcher = watch(*arguments)
    watcher.wait_for(lambda: len(set(ids(out))) == 4000)
    watcher.stop()
    assert ids(out) == list(range(4000))


def test_instances_share_the_partitions_and_hand_them_over(watch, kafka, tmp_path):
    one, two = tmp_path / "one.jsonl", tmp_path / "two.jsonl"
    kafka.publish("plant", readings(400))
    first = watch(kafka.url("plant"), "-o", one, *BRISK)
    first.wait_for_lines(one, 400)
    second = watch(kafka.url("plant"), "-o", two, *BRISK)
    for watcher in (first, second):
        watcher.wait_for_log("reading 2 partitions")
    kafka.publish("plant", readings(400, 400))
    first.wait_for(lambda: len(set(ids(one, two))) == 800)
    first.stop()
    kafka.publish("plant", readings(400, 800))
    second.wait_for(lambda: len(set(ids(one, two))) == 1200)
    second.stop()
    assert min(line_count(one), line_count(two)) >= 600


def test_from_end_skips_only_what_was_there_at_first(watch, kafka, tmp_path):
    arguments = kafka.url("plant"), "--from-end", "-o", (out := tmp_path / "out.jsonl"), *NEW_PROTOCOL
    kafka.publish("plant", readings(100))
    (watcher := watch(*arguments)).wait_for_log("reading 4 partitions")
    watcher.stop()
    kafka.publish("plant", readings(8, 100))
    (watcher := watch(*arguments)).wait_for_lines(out, 8)
    watcher.stop()
    assert ids(out) == list(range(100, 108))


def test_records_go_to_a_topic(watch, kafka, tmp_path):
    append(tmp_path / "feed.jsonl", readings(1000))
    kafka.publish("scored", [json.dumps({"id": -1})])
    writer = watch("feed.jsonl", "-o", kafka.url("scored"), "--only-anomalies", "--sensitivity", 0.01)
    reader = watch(kafka.url("scored"), "-o", out := tmp_path / "out.jsonl")
    reader.wait_for_lines(out, 2)
    writer.stop()
    reader.stop()
    assert ids(out) == [-1, 700]


def test_neither_a_backlog_nor_a_rebalance_makes_a_key_silent(watch, kafka, tmp_path):
    """Each device has a partition of its own. One of them does stop, at the end."""

    def publish(count, first, silent=None):
        for number, line in enumerate(sensor_readings(count, first), first):
            if number % 4 != silent:
                kafka.producer.produce("plant", line, partition=number % 4, timestamp=1_700_000_000_000 + 1000 * number)
        kafka.producer.flush()

    def start(name):
        options = "--key", "device", "--incidents", "--state", name, "--checkpoint-seconds", 0.1
        return watch(kafka.url("plant"), "-o", f"{name}.jsonl", *options, *NEW_PROTOCOL)

    def absences():
        events = (event for name in ("one", "two") for event in records(tmp_path / f"{name}.jsonl"))
        return [(each["kind"], each["key"]) for each in events if each["kind"] in ("silent", "volume")]

    publish(8000, 0)
    (first := start("one")).wait_for(lambda: kafka.committed("plant") == 8000)
    second = start("two")
    for watcher in (first, second):
        watcher.wait_for_log("reading 2 partitions")
    publish(4000, 8000)
    first.wait_for(lambda: kafka.committed("plant") == 12_000)
    assert absences() == []
    publish(1000, 12_000, silent=3)
    first.wait_for(absences)
    assert absences()[0] == ("silent", "pump-3")
