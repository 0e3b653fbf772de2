"""Against librdkafka's mock cluster, which has neither TLS nor SASL."""

import json

import pytest
from jobs.watch.brokers import MockKafka
from jobs.watch.watching import append, line_count, readings, records

from oddflow.connectors.brokers.address import parse_address
from oddflow.connectors.brokers.kafka import new_client
from oddflow.core.errors import UsageError
from oddflow.core.settings.watch import BrokerOptions

# The mock cluster takes about a session for each rebalance. It takes 3 s for the first, which a session must outlast.
BRISK = ("--kafka-option", "session.timeout.ms=6000", "--kafka-option", "heartbeat.interval.ms=200")


@pytest.fixture
def kafka():
    return MockKafka()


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
    arguments = kafka.url("plant"), "--from-end", "-o", (out := tmp_path / "out.jsonl"), *BRISK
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


def test_settings_are_passed_through(monkeypatch):
    monkeypatch.setenv("ODDFLOW_KAFKA_SASL_PASSWORD", "hunter2")
    options = BrokerOptions(kafka={"sasl": {"mechanism": "PLAIN"}, "linger.ms": 5}, kafka_option=["linger.ms=7"])
    settings = new_client(dict, parse_address("kafka://one,two:9093/plant"), options, {})
    expected = {
        "sasl.password": "hunter2",
        "sasl.mechanism": "PLAIN",
        "linger.ms": "7",
        "security.protocol": "SASL_SSL",
    }
    assert settings.items() >= (expected | {"bootstrap.servers": "one:9092,two:9093"}).items()


@pytest.mark.parametrize("option", ["enable.auto.commit=true", "no.such.setting=1"])
def test_a_wrong_setting_is_named(kafka, option):
    from confluent_kafka import Consumer

    with pytest.raises(UsageError, match=option.partition("=")[0]):
        new_client(Consumer, parse_address(kafka.url("plant")), BrokerOptions(kafka_option=[option]), {"group.id": "g"})
